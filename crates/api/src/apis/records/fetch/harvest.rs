//! Reads a session's due partitions within one fetch's limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_broker::{Fetched, FirstBatch, Isolation, Read, Replica, Source, View};
use carril_metadata::Topic;
use carril_wire::{ErrorCode, NodeId};
use kafka_protocol::messages::FetchRequest;
use tokio::task::coop::consume_budget;

use super::session::{Entry, Session};
use crate::access::{Access, Operation, Resource};
use crate::apis::fields::isolation;
use crate::apis::lookup;

const STORAGE_ERROR_SINCE: i16 = 6;
const ZSTD_SINCE: i16 = 10;
const FOLLOWER_READS_SINCE: i16 = 11;

/// What one request asks of all its partitions.
pub(super) struct Terms {
    pub version: i16,
    pub isolation: Isolation,
    min_bytes: usize,
    max_bytes: usize,
    /// Empty if the client gave none.
    rack: String,
    /// The client poses as a follower. It is served as a consumer is, but needs another right.
    is_replica: bool,
}

/// What a fetch has read so far. A partition that changes during the wait is read anew.
#[derive(Default)]
pub(super) struct Harvest {
    /// Each partition's token and outcome, by its turn.
    pub outcomes: BTreeMap<u64, (u64, Outcome)>,
    bytes: usize,
    is_urgent: bool,
}

pub(super) type Outcome = Result<Crop, ErrorCode>;

pub(super) struct Crop {
    pub replica: Arc<Replica>,
    pub fetched: Fetched,
    /// The follower that the client should read from instead.
    pub preferred: Option<NodeId>,
}

impl Terms {
    pub fn new(request: &FetchRequest, version: i16, node_max_bytes: usize) -> Self {
        let max_bytes = usize::try_from(request.max_bytes).unwrap_or(0).min(node_max_bytes);
        Self {
            version,
            isolation: isolation(request.isolation_level),
            min_bytes: request.min_bytes.try_into().unwrap_or(0),
            max_bytes,
            rack: request.rack_id.to_string(),
            is_replica: request.replica_id.0 >= 0 || request.replica_state.replica_id.0 >= 0,
        }
    }

    /// `None` if each topic must be judged.
    fn verdict_on_all(&self, access: &Access) -> Option<Result<(), ErrorCode>> {
        if !access.is_enforced() {
            return Some(Ok(()));
        }
        let verdict = || access.require(Operation::ClusterAction, Resource::Cluster);
        self.is_replica.then(|| verdict().or(Err(ErrorCode::TopicAuthorizationFailed)))
    }
}

impl Harvest {
    pub fn is_enough(&self, terms: &Terms) -> bool {
        self.is_urgent || self.bytes >= terms.min_bytes
    }

    /// A reader begins to catch up when it meets cold records with more behind them, and has
    /// caught up once it is at the end of every partition.
    pub fn is_catching_up(&self, was_catching_up: bool, terms: &Terms) -> bool {
        let mut crops = self.outcomes.values().flat_map(|(_, outcome)| outcome);
        crops
            .any(|crop| (was_catching_up || crop.fetched.is_cold) && crop.has_more(terms.isolation))
    }

    pub async fn gather(&mut self, access: &Access<'_>, session: &mut Session, terms: &Terms) {
        session.follow_acls(access.view.authorizer.generation());
        let of_all = terms.verdict_on_all(access);
        for token in session.take_due() {
            consume_budget().await;
            let verdict = of_all.unwrap_or_else(|| session.judge(token, access));
            let entry = session.entry(token);
            if let Some((_, Ok(stale))) = self.outcomes.remove(&entry.turn) {
                self.bytes -= stale.fetched.records.len();
            }
            let outcome = match self.read(&access.view, entry, verdict, terms).await {
                Err(ErrorCode::KafkaStorageError) if terms.version < STORAGE_ERROR_SINCE => {
                    Err(ErrorCode::NotLeaderOrFollower)
                }
                outcome => outcome,
            };
            self.bytes += outcome.as_ref().map_or(0, |crop| crop.fetched.records.len());
            // Waiting cannot add to a partition that a limit or a segment's end has cut short.
            let is_final = |crop: &Crop| crop.preferred.is_some() || crop.has_more(terms.isolation);
            self.is_urgent |= outcome.as_ref().map_or(true, is_final);
            self.outcomes.insert(entry.turn, (token, outcome));
        }
    }

    async fn read(
        &self,
        view: &View,
        entry: &Entry,
        verdict: Result<(), ErrorCode>,
        terms: &Terms,
    ) -> Outcome {
        let topic = verdict.and_then(|()| entry.topic.find(view));
        let replica = lookup::replica(view, topic, entry.index)?;
        if terms.version < ZSTD_SINCE && topic.is_ok_and(|topic| asks_for_zstd(topic)) {
            return Err(ErrorCode::UnsupportedCompressionType);
        }
        let rack = Some(terms.rack.as_str()).filter(|rack| !rack.is_empty());
        let preferred =
            rack.and_then(|rack| view.closest_replica(replica, rack, entry.wish.offset));
        let room = terms.max_bytes.saturating_sub(self.bytes).min(entry.wish.max_bytes);
        let (max_bytes, first) = match (preferred, self.bytes) {
            (Some(_), _) => (0, FirstBatch::IfItFits),
            (None, 0) => (room, FirstBatch::Whole),
            (None, _) => (room, FirstBatch::IfItFits),
        };
        let from =
            if terms.version >= FOLLOWER_READS_SINCE { Source::AnyReplica } else { Source::Leader };
        let read = Read {
            offset: entry.wish.offset,
            epoch: entry.wish.epoch,
            max_bytes,
            first,
            from,
            isolation: terms.isolation,
        };
        let fetched = replica.read(read, &entry.watch).await?;
        Ok(Crop { replica: replica.clone(), fetched, preferred })
    }
}

impl Crop {
    /// What lies behind an open transaction does not count, or the fetch would never wait.
    pub fn has_more(&self, isolation: Isolation) -> bool {
        let Fetched { next, watermark, stable, .. } = self.fetched;
        match isolation {
            Isolation::Uncommitted => next < watermark,
            Isolation::Committed => next < stable,
        }
    }
}

/// As in Kafka, only the topic's setting counts: some clients read zstd with older versions.
fn asks_for_zstd(topic: &Topic) -> bool {
    topic.overrides.get("compression.type").is_some_and(|codec| codec == "zstd")
}
