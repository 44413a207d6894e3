//! DescribeTopicPartitions: topics in the order of their names, a page of partitions at a time.

use std::collections::BTreeSet;

use carril_broker::View;
use carril_metadata::{Partition, Topic, is_internal};
use carril_wire::ErrorCode;
use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as DescribedPartition,
    DescribeTopicPartitionsResponseTopic as DescribedTopic,
};
use kafka_protocol::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};

use super::{described_topic, leader, offline_replicas};
use crate::apis::fields::{TOPIC_OPERATIONS, broker_id, broker_ids, text};
use crate::call::{Answer, Call, Handler};

/// Kafka's default for `max.request.partition.size.limit`.
const MAX_PAGE_PARTITIONS: i32 = 2000;

impl Handler for DescribeTopicPartitionsRequest {
    const NAME: &str = "DescribeTopicPartitions";

    async fn serve(self, call: Call) -> Answer<Self> {
        let view = call.view();
        let mut names: BTreeSet<_> = self.topics.iter().map(|topic| topic.name.as_str()).collect();
        let cursor = self.cursor.as_ref().map(|at| (at.topic_name.as_str(), at.partition_index));
        if cursor
            .is_some_and(|(name, index)| index < 0 || !(names.is_empty() || names.contains(name)))
        {
            let topics = names.into_iter().map(|name| refused(name, ErrorCode::InvalidRequest));
            return Answer::Now(
                DescribeTopicPartitionsResponse::default().with_topics(topics.collect()),
            );
        }
        if names.is_empty() {
            names.extend(view.image.topics().map(|topic| &*topic.name));
        }
        let room = self.response_partition_limit.clamp(1, MAX_PAGE_PARTITIONS) as usize;
        Answer::Now(page(&view, &names, cursor.unwrap_or_default(), room))
    }

    fn codes(response: &DescribeTopicPartitionsResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().map(|topic| topic.error_code)
    }
}

fn page(
    view: &View,
    names: &BTreeSet<&str>,
    (first_name, first_index): (&str, i32),
    mut room: usize,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    for &name in names.range(first_name..) {
        let from = if name == first_name { first_index as usize } else { 0 };
        let found = described_topic(view, name);
        let left = found.map_or(0, |topic| topic.partitions.len().saturating_sub(from));
        if room > 0 || left == 0 {
            let described = found.map(|found| topic(view, found, from, room));
            response.topics.push(described.unwrap_or_else(|code| refused(name, code)));
        }
        if left > room {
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

fn topic(view: &View, topic: &Topic, from: usize, count: usize) -> DescribedTopic {
    let partitions = topic.each_partition().skip(from).take(count);
    DescribedTopic::default()
        .with_name(Some(text(&*topic.name)))
        .with_topic_id(topic.id.0)
        .with_is_internal(is_internal(&topic.name))
        .with_topic_authorized_operations(TOPIC_OPERATIONS)
        .with_partitions(partitions.map(|(id, each)| partition(view, id.index, each)).collect())
}

fn partition(view: &View, index: i32, partition: &Partition) -> DescribedPartition {
    DescribedPartition::default()
        .with_partition_index(index)
        .with_leader_id(broker_id(leader(view, partition).ok()))
        .with_leader_epoch(partition.leader_epoch.0)
        .with_replica_nodes(broker_ids(&partition.replicas))
        .with_isr_nodes(broker_ids(&partition.isr))
        .with_eligible_leader_replicas(Some(broker_ids(&partition.eligible)))
        .with_last_known_elr(Some(broker_ids(&partition.last_known)))
        .with_offline_replicas(offline_replicas(view, partition))
}
