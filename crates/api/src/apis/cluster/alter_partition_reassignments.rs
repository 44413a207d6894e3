//! AlterPartitionReassignments: starts or cancels moves of replicas.

use carril_controller::Reassign;
use carril_wire::Refusal;
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
};

use super::commands;
use crate::apis::decisions::{decide, timeout};
use crate::apis::fields::{code, message, node_ids};
use crate::apis::walk::Walk;
use crate::call::{Answer, Call, Handler};

impl Handler for AlterPartitionReassignmentsRequest {
    const NAME: &str = "AlterPartitionReassignments";

    async fn serve(self, call: Call) -> Answer<Self> {
        let allow_replication_factor_change = self.allow_replication_factor_change;
        let asked = Walk::new(self.topics.into_iter().map(|topic| {
            (
                topic.name,
                topic.partitions.into_iter().map(|each| (each.partition_index, each.replicas)),
            )
        }));
        let commands = commands(&call.view(), asked, |topic, index, replicas| {
            let target = replicas.as_deref().map(node_ids);
            Reassign { topic, index, target, allow_replication_factor_change }
        });
        let outcomes = commands.through(|all| decide(&call, timeout(self.timeout_ms), all)).await;
        let topics = outcomes.reply(partition, |name, all| {
            ReassignableTopicResponse::default().with_name(name).with_partitions(all)
        });
        Answer::Now(
            AlterPartitionReassignmentsResponse::default()
                .with_allow_replication_factor_change(allow_replication_factor_change)
                .with_error_message(None)
                .with_responses(topics),
        )
    }

    fn codes(response: &AlterPartitionReassignmentsResponse) -> impl Iterator<Item = i16> {
        response.responses.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

fn partition(index: i32, outcome: Result<(), Refusal>) -> ReassignablePartitionResponse {
    ReassignablePartitionResponse::default()
        .with_partition_index(index)
        .with_error_code(code(&outcome))
        .with_error_message(message(&outcome))
}
