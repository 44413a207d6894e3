//! Produce: appends each partition's batch, then waits for replication apart from later requests.

use std::sync::Arc;

use bytes::Bytes;
use carril_broker::{Acks, Pending, Receipt, View};
use carril_wire::batch::{Compression, Header};
use carril_wire::{ErrorCode, Refusal, Timestamp};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{
    LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout_at};

use super::no_transactions;
use crate::apis::fields::{message, millis, text};
use crate::apis::lookup::{self, Found};
use crate::call::{Answer, Call, Client, Handler};

const STORAGE_ERROR_SINCE: i16 = 4;
const ZSTD_SINCE: i16 = 7;
const HINTS_SINCE: i16 = 10;
const TOPIC_IDS_SINCE: i16 = 13;

impl Handler for ProduceRequest {
    const NAME: &str = "Produce";

    async fn serve(self, call: Call) -> Answer<Self> {
        let mut appends = Appends::new(&self, call.version);
        let view = call.view();
        for topic in self.topic_data {
            appends.topic(&view, topic).await;
        }
        if self.acks == 0 {
            Answer::Never(appends.failure.map_or(Ok(()), Err))
        } else if appends.pending.is_empty() {
            Answer::Now(appends.finish(&view))
        } else {
            let deadline = Instant::now() + millis(self.timeout_ms).unwrap_or_default();
            Answer::Later(Box::pin(appends.replicated(call.client, deadline)))
        }
    }

    fn codes(response: &ProduceResponse) -> impl Iterator<Item = i16> {
        let partitions = response.responses.iter().flat_map(|topic| &topic.partition_responses);
        partitions.map(|partition| partition.error_code)
    }
}

/// One request's outcome so far. It shares no memory with the request.
struct Appends {
    version: i16,
    acks: Result<Acks, Refusal>,
    topics: Vec<TopicProduceResponse>,
    /// Batches that are not yet committed, with the places of their topic and partition.
    pending: Vec<(usize, usize, Pending)>,
    failure: Option<Refusal>,
}

impl Appends {
    fn new(request: &ProduceRequest, version: i16) -> Self {
        let acks = match request.acks {
            _ if request.transactional_id.as_ref().is_some_and(|id| !id.is_empty()) => {
                Err(no_transactions())
            }
            -1 => Ok(Acks::All),
            0 | 1 => Ok(Acks::Leader),
            _ => Err(ErrorCode::InvalidRequiredAcks.into()),
        };
        let topics = Vec::with_capacity(request.topic_data.len());
        Self { version, acks, topics, pending: Vec::new(), failure: None }
    }

    async fn topic(&mut self, view: &View, data: TopicProduceData) {
        let mut reply = TopicProduceResponse::default()
            .with_name(text(data.name.as_str()))
            .with_topic_id(data.topic_id)
            .with_partition_responses(Vec::with_capacity(data.partition_data.len()));
        let topic = self.find(view, &reply);
        for PartitionProduceData { index, records, .. } in data.partition_data {
            consume_budget().await;
            let outcome = self.append(view, topic, index, records.unwrap_or_default()).await;
            let place = reply.partition_responses.len();
            reply.partition_responses.push(match outcome {
                Ok(receipt) => self.accepted(place, index, receipt),
                Err(refusal) => self.refused(index, refusal),
            });
        }
        self.topics.push(reply);
    }

    async fn append(
        &self,
        view: &View,
        topic: Found<'_>,
        index: i32,
        records: Bytes,
    ) -> Result<Receipt, Refusal> {
        let acks = self.acks.clone()?;
        let replica = lookup::replica(view, topic, index)?;
        let is_zstd = |header: Header| header.compression() == Compression::Zstd;
        if self.version < ZSTD_SINCE && Header::parse(&records).is_ok_and(is_zstd) {
            return Err(ErrorCode::UnsupportedCompressionType.into());
        }
        replica.produce(records, acks).await
    }

    fn accepted(&mut self, place: usize, index: i32, receipt: Receipt) -> PartitionProduceResponse {
        self.pending.extend(receipt.pending.map(|pending| (self.topics.len(), place, pending)));
        PartitionProduceResponse::default()
            .with_index(index)
            .with_base_offset(receipt.base.0)
            .with_log_append_time_ms(Timestamp::to_wire(receipt.log_append_time))
            .with_log_start_offset(receipt.log_start.0)
    }

    fn refused(&mut self, index: i32, refusal: Refusal) -> PartitionProduceResponse {
        let code = match refusal.code {
            ErrorCode::KafkaStorageError if self.version < STORAGE_ERROR_SINCE => {
                ErrorCode::NotLeaderOrFollower
            }
            code => code,
        };
        self.failure.get_or_insert_with(|| refusal.clone());
        PartitionProduceResponse::default()
            .with_index(index)
            .with_error_code(code.code())
            .with_error_message(message::<()>(&Err(refusal)))
            .with_base_offset(-1)
    }

    async fn replicated(mut self, client: Arc<Client>, deadline: Instant) -> ProduceResponse {
        for (topic, place, pending) in std::mem::take(&mut self.pending) {
            let outcome = timeout_at(deadline, pending).await;
            if let Err(code) = outcome.unwrap_or(Err(ErrorCode::RequestTimedOut)) {
                let index = self.topics[topic].partition_responses[place].index;
                self.topics[topic].partition_responses[place] = self.refused(index, code.into());
            }
        }
        self.finish(&client.shared.broker.view())
    }

    fn finish(mut self, view: &View) -> ProduceResponse {
        let mut topics = std::mem::take(&mut self.topics);
        let mut response = ProduceResponse::default();
        if self.failure.is_some() && self.version >= HINTS_SINCE {
            topics.iter_mut().for_each(|topic| add_hints(self.find(view, topic), topic));
            response.node_endpoints = endpoints(view, &topics);
        }
        response.with_responses(topics)
    }

    fn find<'a>(&self, view: &'a View, topic: &TopicProduceResponse) -> Found<'a> {
        match self.version {
            TOPIC_IDS_SINCE.. => lookup::topic_by_id(view, topic.topic_id),
            _ => lookup::topic(view, &topic.name),
        }
    }
}

fn add_hints(topic: Found, reply: &mut TopicProduceResponse) {
    for partition in &mut reply.partition_responses {
        let error = ErrorCode::try_from_code(partition.error_code);
        let hint = error.and_then(|error| lookup::leader_hint(topic, partition.index, error));
        if let Some((leader, epoch)) = hint {
            partition.current_leader = LeaderIdAndEpoch::default()
                .with_leader_id(leader.0.into())
                .with_leader_epoch(epoch.0);
        }
    }
}

fn endpoints(view: &View, topics: &[TopicProduceResponse]) -> Vec<NodeEndpoint> {
    let partitions = topics.iter().flat_map(|topic| &topic.partition_responses);
    let leaders = lookup::hinted(view, partitions.map(|each| each.current_leader.leader_id));
    let endpoint = |lookup::Endpoint { id, host, port, rack }| {
        NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack)
    };
    leaders.into_iter().map(endpoint).collect()
}
