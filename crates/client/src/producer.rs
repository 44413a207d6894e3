//! Writes one topic, idempotently and with acks=all.
//!
//! A partition has one batch under way, and sends those very bytes again until it has an answer.
//! So a retry or a new leader can neither lose, double nor reorder a record.

use std::collections::{BTreeMap, VecDeque};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use carril_metadata::Address;
use carril_wire::batch::{BatchBuilder, sequence_plus};
use carril_wire::{ErrorCode, ProducerId, Refusal, Timestamp};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{InitProducerIdRequest, ProduceRequest, ProduceResponse};

use crate::client::{Layout, REQUEST_WAIT};
use crate::{Client, Error};

const BATCH_BYTES: usize = 256 << 10;
/// A request takes no further batch beyond this.
const REQUEST_BYTES: usize = 4 << 20;
/// Records without a key stay with one partition for this long, so that batches fill.
const STICKY_BYTES: usize = 64 << 10;
const REPLICATION_WAIT_MS: i32 = 10_000;
const ALL_REPLICAS: i16 = -1;
/// At least what the format adds to a record, or to one of its headers.
const OVERHEAD_BYTES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// Unless given, it follows from the key.
    pub partition: Option<i32>,
    /// Unless given, the time of writing.
    pub timestamp: Option<Timestamp>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

/// What has become of the records so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    pub written: usize,
    /// Sent, and neither acknowledged nor refused.
    pub in_doubt: usize,
}

pub struct Producer {
    client: Client,
    layout: Layout,
    identity: carril_wire::Producer,
    queues: BTreeMap<i32, Queue>,
    batch_bytes: usize,
    /// Counts the bytes of records without a key, from a random start.
    keyless_bytes: usize,
    written: usize,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    /// Of the first message.
    sequence: i32,
    /// The first messages, as they were sent.
    sent: Option<Sent>,
}

struct Sent {
    batch: Bytes,
    count: usize,
    /// The attempts that may have reached the log.
    doubts: usize,
}

/// Where Java's producer puts a key.
pub fn partition_of(key: &[u8], partitions: i32) -> i32 {
    (carril_router::murmur2(key) & 0x7fff_ffff).cast_signed() % partitions
}

impl Producer {
    pub async fn open(client: &Client, topic: &str) -> Result<Self, Error> {
        let (layout, mut retry) = (client.find(topic).await?, client.retry());
        let identity = loop {
            match identify(client).await {
                Ok(identity) => break identity,
                Err(error) => retry.after(error).await?,
            }
        };
        Ok(Self {
            client: client.clone(),
            layout,
            identity,
            queues: BTreeMap::new(),
            batch_bytes: BATCH_BYTES,
            keyless_bytes: fastrand::usize(..1 << 14) * STICKY_BYTES,
            written: 0,
        })
    }

    /// Nothing is sent, and so nothing is let go of, until [`Self::flush`].
    pub fn push(&mut self, message: Message) -> Result<(), Error> {
        let count = self.layout.count();
        let partition = match (message.partition, &message.key) {
            (Some(partition), _) => self.layout.check(partition)?,
            (None, Some(key)) => partition_of(key, count),
            (None, None) => {
                let partition = self.keyless_bytes / STICKY_BYTES % count as usize;
                self.keyless_bytes = self.keyless_bytes.wrapping_add(message.size());
                partition as i32
            }
        };
        self.queues.entry(partition).or_default().messages.push_back(message);
        Ok(())
    }

    /// Returns once every record is acknowledged. After an error, each partition holds the first
    /// so many of its records.
    pub async fn flush(&mut self) -> Result<(), Error> {
        let mut retry = self.client.retry();
        while self.queues.values().any(|queue| !queue.messages.is_empty()) {
            let before = self.written;
            let outcome = self.send_round().await;
            if self.written > before {
                retry.reset();
            }
            if let Err(error) = outcome {
                self.layout.distrust();
                retry.after(error).await?;
            }
        }
        Ok(())
    }

    pub fn tally(&self) -> Tally {
        let sent = self.queues.values().filter_map(|queue| queue.sent.as_ref());
        let in_doubt = sent.filter(|sent| sent.doubts > 0).map(|sent| sent.count).sum();
        Tally { written: self.written, in_doubt }
    }

    /// One request to each leader. Of several errors, one that will not pass is returned.
    async fn send_round(&mut self) -> Result<(), Error> {
        self.layout.refresh(&self.client).await?;
        let (mut errors, client) = (Vec::new(), self.client.clone());
        let send = async |(address, request): (Address, ProduceRequest)| {
            (client.call(&address, &request, REQUEST_WAIT).await, request)
        };
        let mut calls =
            FuturesUnordered::from_iter(self.requests(&mut errors).into_iter().map(send));
        while let Some((reply, request)) = calls.next().await {
            match reply {
                Ok(reply) => self.settle_all(&request, reply, &mut errors),
                Err(error) => errors.push(error),
            }
        }
        errors.into_iter().min_by_key(Error::is_passing).map_or(Ok(()), Err)
    }

    fn requests(&mut self, errors: &mut Vec<Error>) -> Vec<(Address, ProduceRequest)> {
        let mut loads = BTreeMap::<&Address, (usize, Vec<_>)>::new();
        for (&index, queue) in self.queues.iter_mut().filter(|(_, it)| !it.messages.is_empty()) {
            let (bytes, batches) = match self.layout.leader(index) {
                Ok(leader) => loads.entry(&leader.address).or_default(),
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            if *bytes < REQUEST_BYTES {
                let batch = queue.attempt(self.identity, self.batch_bytes);
                *bytes += batch.len();
                let data = PartitionProduceData::default().with_index(index);
                batches.push(data.with_records(Some(batch)));
            }
        }
        let request = |batches| {
            let topic = TopicProduceData::default().with_name(self.layout.topic.clone());
            ProduceRequest::default()
                .with_acks(ALL_REPLICAS)
                .with_timeout_ms(REPLICATION_WAIT_MS)
                .with_topic_data(vec![topic.with_partition_data(batches)])
        };
        loads
            .into_iter()
            .map(|(address, (_, batches))| (address.clone(), request(batches)))
            .collect()
    }

    fn settle_all(
        &mut self,
        request: &ProduceRequest,
        reply: ProduceResponse,
        errors: &mut Vec<Error>,
    ) {
        let answers = reply.responses.into_iter().flat_map(|topic| topic.partition_responses);
        let mut answers: BTreeMap<_, _> = answers.map(|answer| (answer.index, answer)).collect();
        for asked in request.topic_data.iter().flat_map(|topic| &topic.partition_data) {
            let answer = answers.remove(&asked.index);
            let answer = answer.ok_or(Error::Nonsense("lacks a partition that was written to"));
            errors.extend(answer.and_then(|answer| self.settle(answer)).err());
        }
    }

    fn settle(&mut self, answer: PartitionProduceResponse) -> Result<(), Error> {
        let queue = self.queues.get_mut(&answer.index).expect("it was sent from there");
        let sent = queue.sent.as_mut().expect("it is answered once");
        match ErrorCode::try_from_code(answer.error_code) {
            None | Some(ErrorCode::DuplicateSequenceNumber) => self.written += queue.acknowledge(),
            Some(ErrorCode::MessageTooLarge) if sent.count > 1 && sent.doubts == 1 => {
                self.batch_bytes = self.batch_bytes.min(sent.batch.len() / 2);
                queue.sent = None;
            }
            Some(code) => {
                sent.doubts -= usize::from(is_definite(code));
                let message = answer.error_message.unwrap_or_default().to_string();
                return Err(Error::refused(Refusal::new(code, message), "write to the topic"));
            }
        }
        Ok(())
    }
}

/// Whether the batch is surely in no log because of this attempt.
fn is_definite(code: ErrorCode) -> bool {
    code == ErrorCode::NotEnoughReplicas
        || !code.is_retriable() && code != ErrorCode::UnknownServerError
}

async fn identify(client: &Client) -> Result<carril_wire::Producer, Error> {
    let request = InitProducerIdRequest::default().with_transactional_id(None);
    let reply = client.call_any(&request).await?;
    Error::check(reply.error_code, "begin writing")?;
    let id = ProducerId::from_wire(reply.producer_id.0);
    let id = id.ok_or(Error::Nonsense("has no producer id"))?;
    Ok(carril_wire::Producer { id, epoch: reply.producer_epoch })
}

impl Queue {
    /// The batch to send now.
    fn attempt(&mut self, identity: carril_wire::Producer, max_bytes: usize) -> Bytes {
        let sent = self.sent.take().unwrap_or_else(|| self.seal(identity, max_bytes));
        self.sent.insert(Sent { doubts: sent.doubts + 1, ..sent }).batch.clone()
    }

    fn seal(&self, identity: carril_wire::Producer, max_bytes: usize) -> Sent {
        let now = Timestamp(0) + UNIX_EPOCH.elapsed().unwrap_or_default();
        let (mut builder, mut count) = (BatchBuilder::new(), 0);
        for message in &self.messages {
            if count > 0 && builder.size() + message.size() > max_bytes {
                break;
            }
            let Message { timestamp, key, value, headers, .. } = message;
            let headers = headers.iter().map(|(name, value)| (&name[..], value.as_deref()));
            builder.push_with(timestamp.unwrap_or(now), key.as_deref(), value.as_deref(), headers);
            count += 1;
        }
        builder.producer(identity.id, identity.epoch, self.sequence);
        Sent { batch: builder.finish().to_bytes(), count, doubts: 0 }
    }

    fn acknowledge(&mut self) -> usize {
        let count = self.sent.take().map_or(0, |sent| sent.count);
        self.messages.drain(..count);
        self.sequence = sequence_plus(self.sequence, count as i32);
        count
    }
}

impl Message {
    fn size(&self) -> usize {
        let size = |field: &Option<Vec<u8>>| field.as_ref().map_or(0, Vec::len);
        let headers = self.headers.iter().map(|(name, it)| OVERHEAD_BYTES + name.len() + size(it));
        OVERHEAD_BYTES + size(&self.key) + size(&self.value) + headers.sum::<usize>()
    }
}
