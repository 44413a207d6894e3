//! Requests about several topics, or one group or transactional id, in any version.

use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::stage::Scene;
use crate::client::text;
use crate::requests::{Topic, batch};

pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;
pub const GROUP: i8 = 32;

pub fn produce(topics: &[&Topic]) -> ProduceRequest {
    let data = topics.iter().flat_map(|topic| topic.produce(0, batch(b"next")).topic_data);
    topics[0].produce(0, batch(b"")).with_topic_data(data.collect())
}

pub fn fetch(topics: &[&Topic]) -> FetchRequest {
    let named = topics.iter().flat_map(|topic| topic.fetch(&[(0, 0)]).topics);
    FetchRequest::default().with_topics(named.collect())
}

pub fn find(key: &str, kind: i8, version: i16) -> FindCoordinatorRequest {
    let request = FindCoordinatorRequest::default().with_key_type(kind);
    match version {
        ..4 => request.with_key(text(key)),
        4.. => request.with_coordinator_keys(vec![text(key)]),
    }
}

pub fn commit(group: &str, topics: &[&Topic], offset: i64) -> OffsetCommitRequest {
    use offset_commit_request::*;
    let partition = OffsetCommitRequestPartition::default().with_committed_offset(offset);
    let topics = topics.iter().map(|topic| {
        let named = OffsetCommitRequestTopic::default().with_name(topic.name.clone());
        named.with_partitions(vec![partition.clone()])
    });
    OffsetCommitRequest::default().with_group_id(text(group)).with_topics(topics.collect())
}

pub fn offsets(group: &str, topics: Option<&[&Topic]>, version: i16) -> OffsetFetchRequest {
    use offset_fetch_request::*;
    let older = |topic: &&Topic| {
        let named = OffsetFetchRequestTopic::default().with_name(topic.name.clone());
        named.with_partition_indexes(vec![0])
    };
    let newer = |topic: &&Topic| {
        let named = OffsetFetchRequestTopics::default().with_name(topic.name.clone());
        named.with_partition_indexes(vec![0])
    };
    if version < 8 {
        let request = OffsetFetchRequest::default().with_group_id(text(group));
        return request.with_topics(topics.map(|all| all.iter().map(older).collect()));
    }
    let group = OffsetFetchRequestGroup::default().with_group_id(text(group));
    let group = group.with_topics(topics.map(|all| all.iter().map(newer).collect()));
    OffsetFetchRequest::default().with_groups(vec![group])
}

pub fn delete_offsets(group: &str, topics: &[&Topic]) -> OffsetDeleteRequest {
    let topics = topics.iter().map(|topic| {
        let named = offset_delete_request::OffsetDeleteRequestTopic::default();
        named.with_name(topic.name.clone()).with_partitions(vec![Default::default()])
    });
    OffsetDeleteRequest::default().with_group_id(text(group)).with_topics(topics.collect())
}

/// The first heartbeat of a member with the consumer protocol.
pub fn enrol(group: &str, topics: &[&Topic]) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest::default()
        .with_group_id(text(group))
        .with_member_id(text("member"))
        .with_rebalance_timeout_ms(60_000)
        .with_subscribed_topic_names(Some(topics.iter().map(|it| it.name.clone()).collect()))
        .with_topic_partitions(Some(Vec::new()))
}

pub fn init(transactional_id: Option<&str>) -> InitProducerIdRequest {
    let request = InitProducerIdRequest::default().with_transaction_timeout_ms(300_000);
    request.with_transactional_id(transactional_id.map(text))
}

pub fn add_partitions(scene: &Scene, topics: &[&Topic]) -> AddPartitionsToTxnRequest {
    let topics = topics.iter().map(|topic| {
        let named = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default();
        named.with_name(topic.name.clone()).with_partitions(vec![0])
    });
    AddPartitionsToTxnRequest::default()
        .with_v3_and_below_transactional_id(text(&scene.own.name))
        .with_v3_and_below_producer_id(scene.producer.0)
        .with_v3_and_below_producer_epoch(scene.producer.1)
        .with_v3_and_below_topics(topics.collect())
}

pub fn commit_in_transaction(scene: &Scene, topics: &[&Topic]) -> TxnOffsetCommitRequest {
    let topics = topics.iter().map(|topic| {
        let named = txn_offset_commit_request::TxnOffsetCommitRequestTopic::default();
        named.with_name(topic.name.clone()).with_partitions(vec![Default::default()])
    });
    TxnOffsetCommitRequest::default()
        .with_transactional_id(text(&scene.own.name))
        .with_group_id(text(&scene.own.name))
        .with_producer_id(scene.producer.0)
        .with_producer_epoch(scene.producer.1)
        .with_topics(topics.collect())
}

pub fn describe_topics(names: &[&str]) -> DescribeTopicPartitionsRequest {
    let topic = describe_topic_partitions_request::TopicRequest::default();
    let topics = names.iter().map(|name| topic.clone().with_name(text(name)));
    DescribeTopicPartitionsRequest::default().with_topics(topics.collect())
}

pub fn create(names: &[&str]) -> CreateTopicsRequest {
    let topics = names.iter().map(|name| crate::requests::creatable(name, 1));
    CreateTopicsRequest::default().with_topics(topics.collect())
}

pub fn delete(name: &str, version: i16) -> DeleteTopicsRequest {
    let request = DeleteTopicsRequest::default().with_timeout_ms(30_000);
    let named = delete_topics_request::DeleteTopicState::default().with_name(Some(text(name)));
    match version {
        ..6 => request.with_topic_names(vec![text(name)]),
        6.. => request.with_topics(vec![named]),
    }
}

pub fn describe_configs(resources: &[(i8, &str)]) -> DescribeConfigsRequest {
    let resources = resources.iter().map(|&(kind, name)| {
        let resource = describe_configs_request::DescribeConfigsResource::default();
        resource.with_resource_type(kind).with_resource_name(text(name))
    });
    DescribeConfigsRequest::default().with_resources(resources.collect())
}

/// Sets a setting that each kind of resource has.
pub fn edit_configs(resources: &[(i8, &str)]) -> IncrementalAlterConfigsRequest {
    use incremental_alter_configs_request::*;
    let resources = resources.iter().map(|&(kind, name)| {
        let setting: StrBytes = text(match kind {
            TOPIC => "max.message.bytes",
            GROUP => "consumer.session.timeout.ms",
            _ => "message.max.bytes",
        });
        let config = AlterableConfig::default().with_name(setting).with_value(Some(text("50000")));
        let resource = AlterConfigsResource::default().with_resource_type(kind);
        resource.with_resource_name(text(name)).with_configs(vec![config])
    });
    IncrementalAlterConfigsRequest::default().with_resources(resources.collect())
}
