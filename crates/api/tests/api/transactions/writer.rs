//! A transactional producer's requests.

use carril_wire::batch::BatchBuilder;
use carril_wire::{ErrorCode, Timestamp};
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::*;

use crate::client::{Client, error, text};
use crate::groups::{await_coordinators, find};
use crate::node::eventually;
use crate::requests::{TIME, Topic, only};

/// It writes to partition 0 of one topic, and its group has the name of its transactional id.
#[derive(Clone)]
pub struct Writer {
    pub name: TransactionalId,
    pub id: ProducerId,
    pub epoch: i16,
    sequence: i32,
}

impl Writer {
    pub fn start(client: &mut Client, name: &str) -> Self {
        await_coordinators(client);
        let mut writer = Self { name: text(name), id: ProducerId(-1), epoch: -1, sequence: 0 };
        eventually(|| find(client, 1, 1).0.is_none() && writer.init(client, 5).is_none());
        writer
    }

    pub fn init(&mut self, client: &mut Client, version: i16) -> Option<ErrorCode> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.name.clone()))
            .with_transaction_timeout_ms(300_000)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch);
        let reply = client.call(version, &request);
        if reply.error_code == 0 {
            (self.id, self.epoch, self.sequence) = (reply.producer_id, reply.producer_epoch, 0);
        }
        error(reply.error_code)
    }

    pub fn add(&self, client: &mut Client, version: i16, topic: &Topic) -> Option<ErrorCode> {
        let named = AddPartitionsToTxnTopic::default().with_name(topic.name.clone());
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.name.clone())
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(vec![named.with_partitions(vec![0, 0])]);
        let reply = client.call(version, &request).results_by_topic_v3_and_below.remove(0);
        assert_eq!(reply.results_by_partition.len(), 1);
        error(reply.results_by_partition[0].partition_error_code)
    }

    pub fn request(&self, topic: &Topic, index: i32) -> ProduceRequest {
        let mut builder = BatchBuilder::new();
        builder.producer(carril_wire::ProducerId(self.id.0), self.epoch, self.sequence);
        builder.transactional();
        builder.push(Timestamp(*TIME), None, Some(b"t"));
        let request = topic.produce(index, builder.finish().to_bytes());
        request.with_transactional_id(Some(self.name.clone()))
    }

    pub fn write(&mut self, client: &mut Client, version: i16, topic: &Topic) -> Option<ErrorCode> {
        let code = only(client.call(version, &self.request(topic, 0))).error_code;
        self.sequence += i32::from(code == 0);
        error(code)
    }

    pub fn add_offsets(&self, client: &mut Client, version: i16) -> Option<ErrorCode> {
        let request = AddOffsetsToTxnRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_group_id(text(&self.name));
        error(client.call(version, &request).error_code)
    }

    pub fn send_offset(
        &self,
        client: &mut Client,
        version: i16,
        topic: &Topic,
    ) -> Option<ErrorCode> {
        let position = TxnOffsetCommitRequestPartition::default().with_committed_offset(7);
        let named = TxnOffsetCommitRequestTopic::default().with_name(topic.name.clone());
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(self.name.clone())
            .with_group_id(text(&self.name))
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_topics(vec![named.with_partitions(vec![position])]);
        error(client.call(version, &request).topics[0].partitions[0].error_code)
    }

    pub fn commit(&mut self, client: &mut Client, version: i16) -> Option<ErrorCode> {
        self.end(client, version, EndTxnRequest::default().with_committed(true))
    }

    pub fn abort(&mut self, client: &mut Client, version: i16) -> Option<ErrorCode> {
        self.end(client, version, EndTxnRequest::default())
    }

    /// Waits for the markers too.
    fn end(&mut self, client: &mut Client, version: i16, end: EndTxnRequest) -> Option<ErrorCode> {
        let end = end.with_transactional_id(self.name.clone()).with_producer_id(self.id);
        let reply = client.call(version, &end.with_producer_epoch(self.epoch));
        if reply.error_code == 0 {
            eventually(|| self.describe(client).transaction_state.starts_with("Complete"));
        }
        if reply.producer_epoch >= 0 {
            (self.epoch, self.sequence) = (reply.producer_epoch, 0);
        }
        error(reply.error_code)
    }

    pub fn describe(
        &self,
        client: &mut Client,
    ) -> describe_transactions_response::TransactionState {
        let twice = vec![self.name.clone(); 2];
        let mut reply =
            client.ask(&DescribeTransactionsRequest::default().with_transactional_ids(twice));
        assert_eq!(reply.transaction_states.len(), 1);
        reply.transaction_states.remove(0)
    }
}
