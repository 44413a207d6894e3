//! ElectLeaders: returns partitions to their preferred leaders, or gives leaderless ones any.

use carril_broker::View;
use carril_controller::{ElectLeader, Election};
use carril_metadata::Partition;
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};

use super::commands;
use crate::apis::decisions::{decide, timeout};
use crate::apis::fields::{code, message, text};
use crate::apis::walk::Walk;
use crate::call::{Answer, Call, Handler};

impl Handler for ElectLeadersRequest {
    const NAME: &str = "ElectLeaders";

    async fn serve(self, call: Call) -> Answer<Self> {
        let response = ElectLeadersResponse::default();
        let election = match self.election_type {
            0 => Election::Preferred,
            1 => Election::Unclean,
            _ => return Answer::Now(response.with_error_code(ErrorCode::InvalidRequest.code())),
        };
        let view = call.view();
        let asked =
            match self.topic_partitions {
                Some(named) => Walk::new(named.into_iter().map(|topic| {
                    (topic.topic, topic.partitions.into_iter().map(|index| (index, ())))
                })),
                None => in_need(&view, election),
            };
        let commands =
            commands(&view, asked, |topic, index, ()| ElectLeader { topic, index, election });
        let outcomes = commands.through(|all| decide(&call, timeout(self.timeout_ms), all)).await;
        Answer::Now(response.with_replica_election_results(outcomes.reply(
            partition,
            |name, all| {
                ReplicaElectionResult::default().with_topic(name).with_partition_result(all)
            },
        )))
    }

    fn codes(response: &ElectLeadersResponse) -> impl Iterator<Item = i16> {
        let topics = response.replica_election_results.iter();
        let partitions = topics.flat_map(|topic| &topic.partition_result);
        partitions.map(|each| each.error_code).chain([response.error_code])
    }
}

/// An election for all partitions says nothing of those that need none.
fn in_need(view: &View, election: Election) -> Walk<()> {
    let needs = |partition: &Partition| match election {
        Election::Preferred => partition.leader != partition.replicas.first().copied(),
        Election::Unclean => partition.leader.is_none(),
    };
    Walk::new(view.image.topics().map(|topic| {
        let partitions = topic.each_partition().filter(|(_, partition)| needs(partition));
        (text(&*topic.name), partitions.map(|(id, _)| (id.index, ())))
    }))
}

fn partition(index: i32, outcome: Result<(), Refusal>) -> PartitionResult {
    PartitionResult::default()
        .with_partition_id(index)
        .with_error_code(code(&outcome))
        .with_error_message(message(&outcome))
}
