//! OffsetForLeaderEpoch: where an epoch ends, so that a consumer can detect truncation.

use carril_broker::Replica;
use carril_wire::{ErrorCode, LeaderEpoch, Offset};
use kafka_protocol::messages::offset_for_leader_epoch_request::OffsetForLeaderPartition;
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::code;
use crate::apis::lookup;
use crate::apis::walk::Walk;
use crate::call::{Answer, Call, Handler};

type Outcome = Result<Option<(LeaderEpoch, Offset)>, ErrorCode>;

impl Handler for OffsetForLeaderEpochRequest {
    const NAME: &str = "OffsetForLeaderEpoch";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let access = call.access();
        let is_replica = access.allows(Operation::ClusterAction, Resource::Cluster);
        let asked = Walk::new(self.topics.into_iter().map(|topic| {
            (topic.topic, topic.partitions.into_iter().map(|each| (each.partition, each)))
        }));
        let ends = asked.map(
            |name| match is_replica {
                true => lookup::cleared_topic(&access.view, name),
                false => lookup::topic(&access, Operation::Describe, name),
            },
            |topic, index, asked| end(lookup::replica(&access.view, *topic, index)?, &asked),
        );
        Answer::Now(OffsetForLeaderEpochResponse::default().with_topics(
            ends.reply(partition, |name, all| {
                OffsetForLeaderTopicResult::default().with_topic(name).with_partitions(all)
            }),
        ))
    }

    fn codes(response: &OffsetForLeaderEpochResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

fn end(replica: &Replica, asked: &OffsetForLeaderPartition) -> Outcome {
    let current = LeaderEpoch::from_wire(asked.current_leader_epoch);
    let end = replica.epoch_end(LeaderEpoch(asked.leader_epoch), current)?;
    Ok(end.filter(|_| asked.leader_epoch >= 0))
}

fn partition(index: i32, outcome: Outcome) -> EpochEndOffset {
    let (epoch, end) = outcome.ok().flatten().unzip();
    EpochEndOffset::default()
        .with_partition(index)
        .with_error_code(code(&outcome))
        .with_leader_epoch(LeaderEpoch::to_wire(epoch))
        .with_end_offset(Offset::to_wire(end))
}
