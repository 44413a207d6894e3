//! AlterPartitionReassignments: starts or cancels moves of replicas.

use carril_controller::Reassign;
use carril_wire::Refusal;
use kafka_protocol::messages::alter_partition_reassignments_request::ReassignableTopic;
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse, BrokerId,
};

use super::commands;
use crate::access::{Operation, Rule};
use crate::apis::decisions::{decide, timeout};
use crate::apis::fields::{code, message, node_ids};
use crate::apis::walk::Walk;
use crate::call::{Answer, Call, Handler};

impl Handler for AlterPartitionReassignmentsRequest {
    const NAME: &str = "AlterPartitionReassignments";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |request, code, _| {
        let outcomes = targets(request.topics).map(|_| (), |(), _, _| Err(code.into()));
        response(outcomes).with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let allow_replication_factor_change = self.allow_replication_factor_change;
        let commands = commands(&call.view(), targets(self.topics), |topic, index, replicas| {
            let target = replicas.as_deref().map(node_ids);
            Reassign { topic, index, target, allow_replication_factor_change }
        });
        let outcomes = commands.through(|all| decide(&call, timeout(self.timeout_ms), all)).await;
        Answer::Now(
            response(outcomes)
                .with_allow_replication_factor_change(allow_replication_factor_change),
        )
    }

    fn codes(response: &AlterPartitionReassignmentsResponse) -> impl Iterator<Item = i16> {
        let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        partitions.map(|each| each.error_code).chain([response.error_code])
    }
}

fn targets(topics: Vec<ReassignableTopic>) -> Walk<Option<Vec<BrokerId>>> {
    Walk::new(topics.into_iter().map(|topic| {
        (topic.name, topic.partitions.into_iter().map(|each| (each.partition_index, each.replicas)))
    }))
}

fn response(outcomes: Walk<Result<(), Refusal>>) -> AlterPartitionReassignmentsResponse {
    let topics = outcomes.reply(partition, |name, all| {
        ReassignableTopicResponse::default().with_name(name).with_partitions(all)
    });
    AlterPartitionReassignmentsResponse::default().with_error_message(None).with_responses(topics)
}

fn partition(index: i32, outcome: Result<(), Refusal>) -> ReassignablePartitionResponse {
    ReassignablePartitionResponse::default()
        .with_partition_index(index)
        .with_error_code(code(&outcome))
        .with_error_message(message(&outcome))
}
