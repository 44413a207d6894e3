//! DescribeTopicPartitions: topics in the order of their names, a page of partitions at a time.

use std::collections::BTreeSet;

use carril_metadata::{Partition, Topic, is_internal};
use carril_wire::ErrorCode;
use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as DescribedPartition,
    DescribeTopicPartitionsResponseTopic as DescribedTopic,
};
use kafka_protocol::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};

use super::{described_topic, leader, offline_replicas, visible_topics};
use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::fields::{broker_id, broker_ids, text};
use crate::call::{Answer, Call, Handler};

/// Kafka's default for `max.request.partition.size.limit`.
const MAX_PAGE_PARTITIONS: i32 = 2000;

impl Handler for DescribeTopicPartitionsRequest {
    const NAME: &str = "DescribeTopicPartitions";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let access = call.access();
        let mut names: BTreeSet<_> = self.topics.iter().map(|topic| topic.name.as_str()).collect();
        let cursor = self.cursor.as_ref().map(|at| (at.topic_name.as_str(), at.partition_index));
        if cursor
            .is_some_and(|(name, index)| index < 0 || !(names.is_empty() || names.contains(name)))
        {
            let named = self.topics.iter().filter(|topic| names.remove(topic.name.as_str()));
            let topics = named.map(|topic| refused(&topic.name, ErrorCode::InvalidRequest));
            return Answer::Now(
                DescribeTopicPartitionsResponse::default().with_topics(topics.collect()),
            );
        }
        let is_denied =
            |name: &&str| access.require(Operation::Describe, Resource::Topic(name)).is_err();
        let denied: Vec<_> = names.extract_if(.., is_denied).collect();
        if self.topics.is_empty() {
            names.extend(visible_topics(&access).map(|topic| &*topic.name));
        }
        let room = self.response_partition_limit.clamp(1, MAX_PAGE_PARTITIONS) as usize;
        let cursor = cursor.unwrap_or_default();
        let mut response = page(&access, &names, cursor, room);
        let denied = denied.into_iter().filter(|name| *name >= cursor.0);
        response
            .topics
            .extend(denied.map(|name| refused(name, ErrorCode::TopicAuthorizationFailed)));
        Answer::Now(response)
    }

    fn codes(response: &DescribeTopicPartitionsResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().map(|topic| topic.error_code)
    }
}

fn page(
    access: &Access,
    names: &BTreeSet<&str>,
    (first_name, first_index): (&str, i32),
    mut room: usize,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    for &name in names.range(first_name..) {
        let from = if name == first_name { first_index as usize } else { 0 };
        let found = described_topic(&access.view, name);
        let left = found.map_or(0, |topic| topic.partitions.len().saturating_sub(from));
        if room > 0 {
            let described = found.map(|found| topic(access, found, from, room));
            let described = described.unwrap_or_else(|code| refused(name, code));
            let operations = access.operations(Resource::Topic(name));
            response.topics.push(described.with_topic_authorized_operations(operations));
        }
        if left > room || room == 0 {
            let next = Cursor::default().with_topic_name(text(name));
            return response
                .with_next_cursor(Some(next.with_partition_index((from + room) as i32)));
        }
        room -= left;
    }
    response
}

fn refused(name: &str, code: ErrorCode) -> DescribedTopic {
    DescribedTopic::default().with_name(Some(text(name))).with_error_code(code.code())
}

fn topic(access: &Access, topic: &Topic, from: usize, count: usize) -> DescribedTopic {
    let partitions = topic.each_partition().skip(from).take(count);
    DescribedTopic::default()
        .with_name(Some(text(&*topic.name)))
        .with_topic_id(topic.id.0)
        .with_is_internal(is_internal(&topic.name))
        .with_partitions(partitions.map(|(id, each)| partition(access, id.index, each)).collect())
}

fn partition(access: &Access, index: i32, partition: &Partition) -> DescribedPartition {
    DescribedPartition::default()
        .with_partition_index(index)
        .with_leader_id(broker_id(leader(access, partition).ok()))
        .with_leader_epoch(partition.leader_epoch.0)
        .with_replica_nodes(broker_ids(&partition.replicas))
        .with_isr_nodes(broker_ids(&partition.isr))
        .with_eligible_leader_replicas(Some(broker_ids(&partition.eligible)))
        .with_last_known_elr(Some(broker_ids(&partition.last_known)))
        .with_offline_replicas(offline_replicas(access, partition))
}
