//! OffsetDelete: forgets a group's positions in topics that it no longer reads.

use carril_groups::{ByPartition, DeleteOffsets, Outcome};
use carril_wire::ErrorCode;
use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::{refuse_each, take_denied, walk};
use crate::access::{Operation, Resource, Rule};
use crate::apis::deeds::witnessed_as;
use crate::apis::fields::code;
use crate::apis::walk::merged;
use crate::call::{Answer, Call, Handler};

impl Handler for OffsetDeleteRequest {
    const NAME: &str = "OffsetDelete";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| access.require(Operation::Delete, Resource::Group(&request.group_id)),
        |_, code, _| OffsetDeleteResponse::default().with_error_code(code.code()),
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        if self.group_id.is_empty() {
            let code = ErrorCode::InvalidGroupId.code();
            return Answer::Now(OffsetDeleteResponse::default().with_error_code(code));
        }
        let mut partitions = merged(self.topics.into_iter().map(|topic| {
            (topic.name, topic.partitions.into_iter().map(|each| each.partition_index))
        }));
        let denied = take_denied(&call.access(), Operation::Read, &mut partitions);
        let delete = DeleteOffsets { group_id: self.group_id.to_string(), partitions };
        let group = delete.group_id.clone();
        let asked = format!("deleted offsets of group {group:?} in {:?}", delete.partitions.keys());
        let deleted = call.broker().group(delete);
        let mut outcomes = witnessed_as(&call, asked, deleted, move |all| deeds(&group, all)).await;
        if let Ok(outcomes) = &mut outcomes {
            outcomes.extend(refuse_each(denied, ErrorCode::TopicAuthorizationFailed));
        }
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

fn deeds(group: &str, outcomes: &ByPartition<Outcome>) -> Vec<String> {
    let changed = outcomes.iter().filter(|(_, all)| all.values().any(Result::is_ok));
    changed
        .map(|(topic, _)| format!("deleted offsets of group {group:?} in topic {topic:?}"))
        .collect()
}

fn partition(index: i32, outcome: Outcome) -> OffsetDeleteResponsePartition {
    OffsetDeleteResponsePartition::default()
        .with_partition_index(index)
        .with_error_code(code(&outcome))
}
