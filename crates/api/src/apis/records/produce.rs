//! Produce: appends each partition's batch, then waits for replication apart from later requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use carril_broker::{Acks, Pending, Permit, Receipt, Replica, View};
use carril_metadata::is_internal;
use carril_wire::batch::{Compression, Header, Invalid, Sequenced};
use carril_wire::{ErrorCode, Offset, PartitionId, Refusal, Timestamp};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse,
    TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use parking_lot::Mutex;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout_at};

use super::Gaps;
use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::fields::{message, millis, text};
use crate::apis::lookup::{self, Found};
use crate::apis::transactions::{dialect, older_code};
use crate::call::{Answer, Call, Client, Handler};

const STORAGE_ERROR_SINCE: i16 = 4;
const ZSTD_SINCE: i16 = 7;
const RECORD_ERRORS_SINCE: i16 = 8;
const HINTS_SINCE: i16 = 10;
const ABORTABLE_SINCE: i16 = 11;
const TRANSACTIONS_V2_SINCE: i16 = 12;
const TOPIC_IDS_SINCE: i16 = 13;
/// The most records that one reply blames, since a few compressed bytes can hold millions.
const MAX_RECORD_ERRORS: usize = 1000;

impl Handler for ProduceRequest {
    const NAME: &str = "Produce";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let mut appends = Appends::new(&self, call.version);
        let access = call.access();
        let mut found = Vec::new().into_iter();
        if let Some(id) = self.transactional_id.filter(|id| !id.is_empty()) {
            // Boxed, so that the future of a plain request does not grow by it.
            found = Box::pin(appends.enlist(&access, &id, &self.topic_data)).await.into_iter();
        }
        for data in self.topic_data {
            let topic = found.next().unwrap_or_else(|| appends.find(&access, &data));
            appends.topic(&access.view, &call.client.gaps, topic, data).await;
        }
        if self.acks == 0 {
            Answer::Never(appends.failure.map_or(Ok(()), Err))
        } else if appends.pending.is_empty() {
            Answer::Now(appends.finish(&access.view, call.listener()))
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

/// Where a batch's topic is in the request, and its partition in that topic.
type Place = (usize, usize);

/// One request's outcome so far. It shares no memory with the request.
struct Appends {
    version: i16,
    acks: Result<Acks, Refusal>,
    /// The coordinator's word on each transactional batch. `None` without a transactional id.
    enlisted: Option<BTreeMap<Place, Result<Option<Permit>, Refusal>>>,
    topics: Vec<TopicProduceResponse>,
    /// Batches that are not yet committed.
    pending: Vec<(Place, Pending)>,
    failure: Option<Refusal>,
    /// The records that have been blamed.
    blamed: usize,
}

impl Appends {
    fn new(request: &ProduceRequest, version: i16) -> Self {
        let acks = match request.acks {
            -1 => Ok(Acks::All),
            0 | 1 => Ok(Acks::Leader),
            _ => Err(ErrorCode::InvalidRequiredAcks.into()),
        };
        let topics = Vec::with_capacity(request.topic_data.len());
        Self {
            version,
            acks,
            enlisted: None,
            topics,
            pending: Vec::new(),
            failure: None,
            blamed: 0,
        }
    }

    /// Asks the coordinator once about all the batches, so that none opens a transaction that it
    /// does not know of. Returns what it has found for each topic.
    async fn enlist<'a>(
        &mut self,
        access: &'a Access<'_>,
        id: &str,
        topics: &[TopicProduceData],
    ) -> Vec<Found<'a>> {
        if let Err(denial) = check_transactional_id(access, id, topics) {
            return vec![Err(denial); topics.len()];
        }
        let found: Vec<_> = topics.iter().map(|data| self.find(access, data)).collect();
        let (mut places, mut batches) = (Vec::new(), Vec::new());
        for (at, data) in topics.iter().enumerate().filter(|_| self.acks.is_ok()) {
            for (place, partition) in data.partition_data.iter().enumerate() {
                if let Some(batch) = transactional(&access.view, found[at], partition) {
                    places.push((at, place));
                    batches.push(batch);
                }
            }
        }
        let dialect = dialect(self.version, TRANSACTIONS_V2_SINCE);
        let verdicts = access.call.broker().enlist(id, dialect, &batches).await;
        self.enlisted = Some(places.into_iter().zip(verdicts).collect());
        found
    }

    async fn topic(
        &mut self,
        view: &View,
        gaps: &Mutex<Gaps>,
        topic: Found<'_>,
        data: TopicProduceData,
    ) {
        let mut reply = TopicProduceResponse::default()
            .with_name(text(data.name.as_str()))
            .with_topic_id(data.topic_id)
            .with_partition_responses(Vec::with_capacity(data.partition_data.len()));
        for PartitionProduceData { index, records, .. } in data.partition_data {
            consume_budget().await;
            let place = (self.topics.len(), reply.partition_responses.len());
            let records = records.unwrap_or_default();
            let outcome = self.append(view, gaps, topic, index, records.clone(), place).await;
            reply.partition_responses.push(match outcome {
                Ok(receipt) => self.accepted(place, index, receipt),
                Err(refusal) => {
                    if let Ok(topic) = topic {
                        let partition = PartitionId { topic: topic.id, index };
                        gaps.lock().note_refusal(partition, &records, refusal.code);
                    }
                    let replica = lookup::replica(view, topic, index).ok();
                    Box::pin(self.blame(replica, index, records, refusal)).await
                }
            });
        }
        self.topics.push(reply);
    }

    /// Refuses a batch, and names the records that are at fault if it is for their sake (KIP-467).
    async fn blame(
        &mut self,
        replica: Option<&Arc<Replica>>,
        index: i32,
        records: Bytes,
        mut refusal: Refusal,
    ) -> PartitionProduceResponse {
        let room = MAX_RECORD_ERRORS - self.blamed;
        let flaws = match (refusal.code, replica) {
            (ErrorCode::InvalidRecord | ErrorCode::InvalidTimestamp, Some(replica)) if room > 0 => {
                replica.flawed_records(records, room).await
            }
            _ => Vec::new(),
        };
        self.blamed += flaws.len();
        // As in Kafka, a timestamp decides the code wherever in the batch it is.
        if let Some((_, flaw)) = flaws.iter().find(|(_, f)| matches!(f, Invalid::Timestamp { .. }))
        {
            refusal = Refusal::new(ErrorCode::InvalidTimestamp, flaw.to_string());
        }
        // By this a producer tells a gap in its sequence from records that retention has taken.
        let log_start = Offset::to_wire(replica.map(|replica| replica.log_start()));
        let mut reply = self.refused(index, refusal).with_log_start_offset(log_start);
        if self.version >= RECORD_ERRORS_SINCE {
            reply.record_errors = flaws.into_iter().map(record_error).collect();
        }
        reply
    }

    async fn append(
        &self,
        view: &View,
        gaps: &Mutex<Gaps>,
        topic: Found<'_>,
        index: i32,
        records: Bytes,
        place: Place,
    ) -> Result<Receipt, Refusal> {
        let replica = writable(view, topic, index)?;
        let acks = self.acks.clone()?;
        let is_zstd = |header: Header| header.compression() == Compression::Zstd;
        if self.version < ZSTD_SINCE && Header::parse(&records).is_ok_and(is_zstd) {
            return Err(ErrorCode::UnsupportedCompressionType.into());
        }
        let permit = self.permit(place, &records)?;
        gaps.lock().admit(replica.id(), &records)?;
        replica.produce_with(records, acks, permit).await
    }

    fn permit(&self, place: Place, records: &[u8]) -> Result<Option<Permit>, Refusal> {
        match &self.enlisted {
            Some(verdicts) => verdicts.get(&place).map_or(Ok(None), Clone::clone),
            None if in_transaction(records).is_some() => Err(Refusal::new(
                ErrorCode::TransactionalIdAuthorizationFailed,
                "a transactional batch needs a transactional id",
            )),
            None => Ok(None),
        }
    }

    fn accepted(&mut self, place: Place, index: i32, receipt: Receipt) -> PartitionProduceResponse {
        self.pending.extend(receipt.pending.map(|pending| (place, pending)));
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
            code if self.version < ABORTABLE_SINCE => older_code(code),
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
        for ((topic, place), pending) in std::mem::take(&mut self.pending) {
            let outcome = timeout_at(deadline, pending).await;
            if let Err(code) = outcome.unwrap_or(Err(ErrorCode::RequestTimedOut)) {
                let index = self.topics[topic].partition_responses[place].index;
                self.topics[topic].partition_responses[place] = self.refused(index, code.into());
            }
        }
        self.finish(&client.shared.broker.view(), client.listener())
    }

    fn finish(mut self, view: &View, listener: &str) -> ProduceResponse {
        let mut topics = std::mem::take(&mut self.topics);
        let mut response = ProduceResponse::default();
        if self.failure.is_some() && self.version >= HINTS_SINCE {
            for topic in &mut topics {
                let found = match self.version {
                    TOPIC_IDS_SINCE.. => lookup::cleared_topic_by_id(view, topic.topic_id),
                    _ => lookup::cleared_topic(view, &topic.name),
                };
                add_hints(found, topic);
            }
            response.node_endpoints = endpoints(view, listener, &topics);
        }
        response.with_responses(topics)
    }

    fn find<'a>(&self, access: &'a Access, data: &TopicProduceData) -> Found<'a> {
        let topic = match self.version {
            TOPIC_IDS_SINCE.. => lookup::cleared_topic_by_id(&access.view, data.topic_id)?,
            _ => match lookup::cleared_topic(&access.view, &data.name) {
                Ok(topic) => topic,
                Err(_) => return lookup::topic(access, Operation::Write, &data.name),
            },
        };
        access.require_write(topic).map(|()| topic)
    }
}

fn record_error((index, flaw): (i32, Invalid)) -> BatchIndexAndErrorMessage {
    BatchIndexAndErrorMessage::default()
        .with_batch_index(index)
        .with_batch_index_error_message(Some(text(flaw.to_string())))
}

/// As in Kafka, the id counts only if a batch is part of a transaction.
fn check_transactional_id(
    access: &Access,
    id: &str,
    topics: &[TopicProduceData],
) -> Result<(), ErrorCode> {
    let partitions = topics.iter().flat_map(|topic| &topic.partition_data);
    let mut batches = partitions.filter_map(|partition| partition.records.as_ref());
    if access.is_enforced() && batches.any(|records| in_transaction(records).is_some()) {
        access.require(Operation::Write, Resource::TransactionalId(id))?;
    }
    Ok(())
}

/// The replica, unless clients may not write to its topic.
fn writable<'a>(view: &'a View, topic: Found, index: i32) -> Result<&'a Arc<Replica>, Refusal> {
    if let Ok(topic) = topic
        && let Some(route) = view.image.route_into(topic.id)
    {
        let (target, route) = (&topic.name, &route.name);
        let cause = format!("only the route {route} may write to {target}: write to its source");
        return Err(Refusal::new(ErrorCode::InvalidTopicException, cause));
    }
    Ok(lookup::replica(view, topic, index)?)
}

/// `None` for a batch outside any transaction, and for one that is bound to be refused.
fn transactional(
    view: &View,
    topic: Found,
    partition: &PartitionProduceData,
) -> Option<(Arc<Replica>, Sequenced)> {
    let batch = in_transaction(partition.records.as_ref()?)?;
    let replica = writable(view, topic, partition.index).ok()?;
    (!is_internal(&topic.ok()?.name)).then(|| (replica.clone(), batch))
}

fn in_transaction(records: &[u8]) -> Option<Sequenced> {
    let header = Header::parse(records).ok()?;
    (header.is_transactional() && !header.is_control()).then(|| header.producer())?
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

fn endpoints(view: &View, listener: &str, topics: &[TopicProduceResponse]) -> Vec<NodeEndpoint> {
    let partitions = topics.iter().flat_map(|topic| &topic.partition_responses);
    let leaders =
        lookup::hinted(view, listener, partitions.map(|each| each.current_leader.leader_id));
    let endpoint = |lookup::Endpoint { id, host, port, rack }| {
        NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack)
    };
    leaders.into_iter().map(endpoint).collect()
}
