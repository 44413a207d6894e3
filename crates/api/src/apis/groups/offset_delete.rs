//! OffsetDelete: forgets a group's positions in topics that it no longer reads.

use carril_groups::{DeleteOffsets, Outcome};
use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::walk;
use crate::apis::fields::code;
use crate::apis::walk::merged;
use crate::call::{Answer, Call, Handler};

impl Handler for OffsetDeleteRequest {
    const NAME: &str = "OffsetDelete";

    async fn serve(self, call: Call) -> Answer<Self> {
        let partitions = merged(self.topics.into_iter().map(|topic| {
            (topic.name, topic.partitions.into_iter().map(|each| each.partition_index))
        }));
        let delete = DeleteOffsets { group_id: self.group_id.to_string(), partitions };
        let outcomes = call.broker().group(delete).await;
        let response = OffsetDeleteResponse::default().with_error_code(code(&outcomes));
        Answer::Now(response.with_topics(
            walk(outcomes.unwrap_or_default()).reply(partition, |name, all| {
                OffsetDeleteResponseTopic::default().with_name(name).with_partitions(all)
            }),
        ))
    }

    fn codes(response: &OffsetDeleteResponse) -> impl Iterator<Item = i16> {
        let partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
        partitions.map(|each| each.error_code).chain([response.error_code])
    }
}

fn partition(index: i32, outcome: Outcome) -> OffsetDeleteResponsePartition {
    OffsetDeleteResponsePartition::default()
        .with_partition_index(index)
        .with_error_code(code(&outcome))
}
