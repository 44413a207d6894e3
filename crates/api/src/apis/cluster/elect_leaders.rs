//! ElectLeaders: returns partitions to their preferred leaders, or gives leaderless ones any.

use carril_broker::View;
use carril_controller::{ElectLeader, Election};
use carril_metadata::Partition;
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};

use super::commands;
use crate::access::{Operation, Rule};
use crate::apis::decisions::{decide, timeout};
use crate::apis::fields::{code, message, text};
use crate::apis::walk::Walk;
use crate::call::{Answer, Call, Handler};

const OWN_CODE_SINCE: i16 = 1;

impl Handler for ElectLeadersRequest {
    const NAME: &str = "ElectLeaders";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |request, code, version| {
        let asked = named(request.topic_partitions.unwrap_or_default());
        let response = response(asked.map(|_| (), |(), _, ()| Err(code.into())));
        response.with_error_code(if version >= OWN_CODE_SINCE { code.code() } else { 0 })
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let election = match self.election_type {
            0 => Election::Preferred,
            1 => Election::Unclean,
            _ => {
                let code = ErrorCode::InvalidRequest.code();
                return Answer::Now(ElectLeadersResponse::default().with_error_code(code));
            }
        };
        let view = call.view();
        let asked = self.topic_partitions.map_or_else(|| in_need(&view, election), named);
        let commands =
            commands(&view, asked, |topic, index, ()| ElectLeader { topic, index, election });
        let outcomes = commands.through(|all| decide(&call, timeout(self.timeout_ms), all)).await;
        Answer::Now(response(outcomes))
    }

    fn codes(response: &ElectLeadersResponse) -> impl Iterator<Item = i16> {
        let topics = response.replica_election_results.iter();
        let partitions = topics.flat_map(|topic| &topic.partition_result);
        partitions.map(|each| each.error_code).chain([response.error_code])
    }
}

fn named(topics: Vec<TopicPartitions>) -> Walk<()> {
    Walk::new(
        topics
            .into_iter()
            .map(|topic| (topic.topic, topic.partitions.into_iter().map(|index| (index, ())))),
    )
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

fn response(outcomes: Walk<Result<(), Refusal>>) -> ElectLeadersResponse {
    let topic =
        |name, all| ReplicaElectionResult::default().with_topic(name).with_partition_result(all);
    ElectLeadersResponse::default().with_replica_election_results(outcomes.reply(partition, topic))
}

fn partition(index: i32, outcome: Result<(), Refusal>) -> PartitionResult {
    PartitionResult::default()
        .with_partition_id(index)
        .with_error_code(code(&outcome))
        .with_error_message(message(&outcome))
}
