//! The last batches of each idempotent producer, by which a retry is told from a new batch.

use std::collections::BTreeMap;

use carril_wire::batch::{Header, Sequenced, TimestampType};
use carril_wire::{Offset, ProducerId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{AppendError, Appended};

/// The most producers that one partition remembers. Those that wrote longest ago make room.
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
    pub(crate) fn admit(&self, header: &Header) -> Result<Option<Appended>, AppendError> {
        let known = header.producer().and_then(|batch| Some((self.0.get(&batch.id)?, batch)));
        known.map_or(Ok(None), |(producer, batch)| producer.admit(batch))
    }

    pub(crate) fn record(&mut self, header: &Header, now: Timestamp) {
        let Some(batch) = header.producer() else { return };
        let producer = self.0.entry(batch.id).or_default();
        if producer.epoch != batch.epoch {
            *producer = Producer { epoch: batch.epoch, ..Producer::default() };
        }
        producer.last_seen = now;
        if !header.is_control() {
            producer.newest_first.rotate_right(1);
            producer.newest_first[0] = Some(Written::new(header, batch));
        }
        if self.0.len() > MAX_PRODUCERS {
            self.evict();
        }
    }

    /// Goes by offsets, so that all replicas drop the same producers.
    fn evict(&mut self) {
        let mut ends: Vec<_> = self.0.values().map(Producer::end).collect();
        let (_, &mut last_evicted, _) = ends.select_nth_unstable(EVICTED_AT_ONCE);
        self.0.retain(|_, producer| producer.end() > last_evicted);
    }

    pub(crate) fn expire(&mut self, seen_by: Timestamp) {
        self.0.retain(|_, producer| producer.last_seen > seen_by);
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

impl Producer {
    fn admit(&self, batch: Sequenced) -> Result<Option<Appended>, AppendError> {
        if batch.epoch < self.epoch {
            return Err(AppendError::StaleProducerEpoch {
                current: self.epoch,
                found: batch.epoch,
            });
        }
        let history = if batch.epoch == self.epoch { &self.newest_first[..] } else { &[] };
        if let Some(first_time) = history.iter().flatten().find(|written| written.is(batch)) {
            return Ok(Some(first_time.again()));
        }
        let newest = history.iter().flatten().next();
        let expected = newest.map_or(0, |written| written.last_sequence.wrapping_add(1) & i32::MAX);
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
