//! The requests that most tests need.

use bytes::Bytes;
use carril_wire::Timestamp;
use carril_wire::batch::BatchBuilder;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::*;
use uuid::Uuid;

use crate::client::{Client, error, text};

/// The timestamp of every record that [`batch`] makes: in the future of none, and far from expiry.
pub static TIME: std::sync::LazyLock<i64> = std::sync::LazyLock::new(crate::node::now);

pub struct Topic {
    pub name: TopicName,
    pub id: Uuid,
}

impl Topic {
    pub fn create(client: &mut Client, name: &str, partitions: i32) -> Self {
        Self::create_from(client, creatable(name, partitions))
    }

    pub fn create_from(client: &mut Client, topic: CreatableTopic) -> Self {
        let created =
            client.ask(&CreateTopicsRequest::default().with_topics(vec![topic])).topics.remove(0);
        assert_eq!(error(created.error_code), None, "{:?}", created.error_message);
        Self { name: created.name, id: created.topic_id }
    }

    pub fn missing() -> Self {
        Self { name: text("missing"), id: Uuid::from_u128(7) }
    }

    pub fn delete(&self, client: &mut Client) {
        let delete = DeleteTopicsRequest::default().with_topic_names(vec![self.name.clone()]);
        assert_eq!(client.call(5, &delete).responses[0].error_code, 0);
    }

    pub fn produce(&self, index: i32, records: Bytes) -> ProduceRequest {
        let partition =
            PartitionProduceData::default().with_index(index).with_records(Some(records));
        let topic = TopicProduceData::default().with_name(self.name.clone()).with_topic_id(self.id);
        let topics = vec![topic.with_partition_data(vec![partition])];
        ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000).with_topic_data(topics)
    }

    pub fn append(&self, client: &mut Client, index: i32, value: &[u8]) -> i64 {
        let appended = only(client.ask(&self.produce(index, batch(value))));
        assert_eq!(error(appended.error_code), None);
        appended.base_offset
    }

    /// A fetch of these partitions and offsets that does not wait.
    pub fn fetch(&self, positions: &[(i32, i64)]) -> FetchRequest {
        let partition = |&(index, offset): &(i32, i64)| {
            let partition =
                FetchPartition::default().with_partition(index).with_fetch_offset(offset);
            partition.with_partition_max_bytes(i32::MAX)
        };
        let topic = FetchTopic::default().with_topic(self.name.clone()).with_topic_id(self.id);
        let topic = topic.with_partitions(positions.iter().map(partition).collect());
        FetchRequest::default().with_min_bytes(1).with_topics(vec![topic])
    }

    pub fn list_offsets(&self, searches: &[(i32, i64)]) -> ListOffsetsRequest {
        let partition = |&(index, time): &(i32, i64)| {
            ListOffsetsPartition::default().with_partition_index(index).with_timestamp(time)
        };
        let topic = ListOffsetsTopic::default().with_name(self.name.clone());
        let topic = topic.with_partitions(searches.iter().map(partition).collect());
        ListOffsetsRequest::default().with_topics(vec![topic])
    }

    pub fn end(&self, client: &mut Client, index: i32) -> i64 {
        client.ask(&self.list_offsets(&[(index, -1)])).topics[0].partitions[0].offset
    }
}

pub fn creatable(name: &str, partitions: i32) -> CreatableTopic {
    CreatableTopic::default()
        .with_name(text(name))
        .with_num_partitions(partitions)
        .with_replication_factor(-1)
}

pub fn configured(name: &str, setting: &str, value: &str) -> CreatableTopic {
    let config =
        CreatableTopicConfig::default().with_name(text(setting)).with_value(Some(text(value)));
    creatable(name, 1).with_configs(vec![config])
}

pub fn metadata(names: &[&str]) -> MetadataRequest {
    let topic = |name: &&str| MetadataRequestTopic::default().with_name(Some(text(name)));
    MetadataRequest::default().with_topics(Some(names.iter().map(topic).collect()))
}

/// A batch of one record.
pub fn batch(value: &[u8]) -> Bytes {
    let mut builder = BatchBuilder::new();
    builder.push(Timestamp(*TIME), None, Some(value));
    builder.finish().to_bytes()
}

pub fn only(mut response: ProduceResponse) -> PartitionProduceResponse {
    response.responses.remove(0).partition_responses.remove(0)
}

/// The values of the records in each partition of a reply.
pub fn values(response: &FetchResponse) -> Vec<(i32, Vec<Vec<u8>>)> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions.map(|each| (each.partition_index, decode(each.records.clone().unwrap()))).collect()
}

fn decode(mut records: Bytes) -> Vec<Vec<u8>> {
    let batches = kafka_protocol::records::RecordBatchDecoder::decode_all(&mut records).unwrap();
    batches
        .into_iter()
        .flat_map(|batch| batch.records)
        .map(|each| each.value.unwrap().to_vec())
        .collect()
}
