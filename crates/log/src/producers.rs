//! The last batches of each idempotent producer, by which a retry is told from a new batch.

use std::collections::BTreeMap;

use carril_wire::batch::{Header, Sequenced, TimestampType, sequence_plus};
use carril_wire::{Offset, ProducerId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::transactions::Transactions;
use crate::{AppendError, Appended, ProducerState};

/// The most producers that one partition remembers, besides those with an open transaction. Those
/// that wrote longest ago make room.
pub const MAX_PRODUCERS: usize = 10_000;
/// Finding the oldest takes a pass over all, so many go at once.
const EVICTED_AT_ONCE: usize = MAX_PRODUCERS / 10;
/// As many as a client may have in flight.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Producers(BTreeMap<ProducerId, Producer>);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Producer {
    epoch: i16,
    /// By this node's clock: records may carry any date, and old ones must not expire their writer.
    last_seen: Timestamp,
    newest_first: [Option<Written>; REMEMBERED_BATCHES],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Written {
    first_sequence: i32,
    last_sequence: i32,
    base: Offset,
    next: Offset,
    log_append_time: Option<Timestamp>,
}

impl Producers {
    /// What the batch was given the first time, if it is a retry.
    pub(crate) fn admit(
        &self,
        header: &Header,
        transactions: &Transactions,
    ) -> Result<Option<Appended>, AppendError> {
        let known = header.producer().and_then(|batch| Some((self.0.get(&batch.id)?, batch)));
        let Some((producer, batch)) = known else { return Ok(None) };
        let first_time = producer.admit(batch)?;
        let is_outside = !header.is_transactional() && transactions.open_of(batch.id).is_some();
        if is_outside && first_time.is_none() {
            return Err(AppendError::OutsideTransaction);
        }
        Ok(first_time)
    }

    pub(crate) fn record(
        &mut self,
        header: &Header,
        now: Timestamp,
        transactions: &mut Transactions,
    ) {
        let Some(batch) = header.producer() else { return };
        let producer = self.0.entry(batch.id).or_default();
        if producer.epoch != batch.epoch {
            *producer = Producer { epoch: batch.epoch, ..Producer::default() };
        }
        producer.last_seen = now;
        if is_sequenced(batch) {
            producer.newest_first.rotate_right(1);
            producer.newest_first[0] = Some(Written::new(header, batch));
        }
        if self.0.len() > MAX_PRODUCERS + transactions.open_count() {
            self.evict(transactions);
        }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = ProducerId> {
        self.0.keys().copied()
    }

    /// Whether a retry of the producer's batch at `base` would be known as one.
    pub(crate) fn remembers(&self, id: ProducerId, base: Offset) -> bool {
        let batches = self.0.get(&id).into_iter().flat_map(|producer| &producer.newest_first);
        batches.flatten().any(|written| written.base == base)
    }

    pub(crate) fn keep_those_of(&mut self, others: &Self, transactions: &mut Transactions) {
        self.0.retain(|id, _| others.0.contains_key(id));
        transactions.keep_producers(|id| self.0.contains_key(&id));
    }

    pub(crate) fn describe(
        &self,
        id: ProducerId,
        transactions: &Transactions,
    ) -> Option<ProducerState> {
        let Producer { epoch, last_seen, newest_first } = *self.0.get(&id)?;
        Some(ProducerState {
            producer: carril_wire::Producer { id, epoch },
            last_sequence: newest_first[0].map(|written| written.last_sequence),
            last_seen,
            coordinator_epoch: transactions.coordinator_epoch(id),
            open: transactions.open_of(id),
        })
    }

    /// Goes by offsets, so that all replicas drop the same producers.
    fn evict(&mut self, transactions: &mut Transactions) {
        let idle = self.0.iter().filter(|(id, _)| transactions.open_of(**id).is_none());
        let mut ends: Vec<_> = idle.map(|(_, producer)| producer.end()).collect();
        let (_, &mut last_evicted, _) = ends.select_nth_unstable(EVICTED_AT_ONCE);
        self.retain(transactions, |producer| producer.end() > last_evicted);
    }

    pub(crate) fn expire(&mut self, seen_by: Timestamp, transactions: &mut Transactions) {
        self.retain(transactions, |producer| producer.last_seen > seen_by);
    }

    /// A producer with an open transaction always stays.
    fn retain(&mut self, transactions: &mut Transactions, stays: impl Fn(&Producer) -> bool) {
        self.0.retain(|id, producer| stays(producer) || transactions.open_of(*id).is_some());
        transactions.keep_producers(|id| self.0.contains_key(&id));
    }

    /// Only approaches the state at `offset`: batches that later ones pushed out stay forgotten.
    pub(crate) fn forget_from(&mut self, offset: Offset) {
        self.0.retain(|_, producer| {
            let before = producer.newest_first;
            let mut kept = before.into_iter().flatten().filter(|written| written.next <= offset);
            producer.newest_first.fill_with(|| kept.next());
            producer.end().is_some()
        });
    }
}

/// Markers, and a coordinator's records in a transaction, are not.
fn is_sequenced(batch: Sequenced) -> bool {
    batch.first_sequence >= 0
}

impl Producer {
    fn admit(&self, batch: Sequenced) -> Result<Option<Appended>, AppendError> {
        if batch.epoch < self.epoch {
            return Err(AppendError::StaleProducerEpoch {
                current: self.epoch,
                found: batch.epoch,
            });
        }
        if !is_sequenced(batch) {
            return Ok(None);
        }
        let history = if batch.epoch == self.epoch { &self.newest_first[..] } else { &[] };
        if let Some(first_time) = history.iter().flatten().find(|written| written.is(batch)) {
            return Ok(Some(first_time.again()));
        }
        let newest = history.iter().flatten().next();
        let expected = newest.map_or(0, |written| sequence_plus(written.last_sequence, 1));
        if batch.first_sequence != expected {
            return Err(AppendError::OutOfOrderSequence { expected, found: batch.first_sequence });
        }
        Ok(None)
    }

    fn end(&self) -> Option<Offset> {
        self.newest_first[0].map(|written| written.next)
    }
}

impl Written {
    fn new(header: &Header, batch: Sequenced) -> Self {
        let is_broker_time = header.timestamp_type() == TimestampType::LogAppend;
        Self {
            first_sequence: batch.first_sequence,
            last_sequence: batch.last_sequence,
            base: header.base_offset(),
            next: header.next_offset(),
            log_append_time: is_broker_time.then(|| header.max_timestamp()),
        }
    }

    fn is(&self, batch: Sequenced) -> bool {
        (self.first_sequence, self.last_sequence) == (batch.first_sequence, batch.last_sequence)
    }

    fn again(&self) -> Appended {
        let Self { base, next, log_append_time, .. } = *self;
        Appended { base, next, log_append_time, duplicate: true }
    }
}
