//! What a log knows of producers and their transactions, and reads that stop at undecided ones.

use std::ops::Range;

use carril_wire::{Offset, Producer, ProducerId, Timestamp};

use super::Log;
use crate::aborts::{Aborts, Sources};
use crate::state::{History, State};
use crate::{FirstBatch, LogError, Open, Reader};

/// What a partition remembers of one producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerState {
    pub producer: Producer,
    pub last_sequence: Option<i32>,
    /// By this node's clock.
    pub last_seen: Timestamp,
    /// That of its last marker.
    pub coordinator_epoch: Option<i32>,
    pub open: Option<Open>,
}

impl Log {
    /// The last stable offset, given the high watermark: no record below it belongs to a
    /// transaction whose marker is missing or not committed.
    pub fn stable(&self, committed: Offset) -> Offset {
        let undecided = self.state.annex.transactions.first_undecided(committed);
        undecided.map_or(committed, |first| first.max(self.start).min(committed))
    }

    /// Like [`Self::reader`], up to the last stable offset, and with the aborted transactions.
    pub fn stable_reader(
        &self,
        from: Offset,
        committed: Offset,
        max_bytes: usize,
        first: FirstBatch,
    ) -> Result<Reader, LogError> {
        let mut reader = self.reader(from, self.stable(committed), max_bytes, first)?;
        if let Some(span) = &reader.span {
            reader.aborts = self.abort_sources(reader.from..span.end.min(reader.until));
        }
        Ok(reader)
    }

    pub fn producer(&self, id: ProducerId) -> Option<ProducerState> {
        self.state.producers.describe(id, &self.state.annex.transactions)
    }

    pub fn producers(&self) -> impl Iterator<Item = ProducerState> {
        self.state.producers.ids().filter_map(|id| self.producer(id))
    }

    /// How many transactions are open, and the oldest of them.
    pub fn open_transactions(&self) -> (usize, Option<Open>) {
        let transactions = &self.state.annex.transactions;
        (transactions.open_count(), transactions.oldest())
    }

    /// The offset of a route's source partition below which this log has all that is meant for it.
    pub fn routed(&self, source: i32) -> Option<Offset> {
        self.state.annex.routed.get(&source).copied()
    }

    pub(super) fn abort_sources(&self, offsets: Range<Offset>) -> Sources {
        let (live, mut held, mut indexes) = (self.live(), Vec::new(), Vec::new());
        let skipped = live.partition_point(|segment| segment.extent.end <= offsets.start);
        for (index, segment) in live.iter().enumerate().skip(skipped) {
            match &segment.aborts {
                Aborts::Held(list) => {
                    let later = &list[list.partition_point(|each| each.marker < offsets.start)..];
                    held.extend(later.iter().filter(|each| each.overlaps(&offsets)));
                }
                Aborts::Filed(earliest) if *earliest < offsets.end => indexes.push(index),
                Aborts::Filed(_) => {}
            }
        }
        let filed = indexes.last().copied().map(|last| {
            let spans = live[..=last].iter().map(|segment| self.span(segment)).collect();
            let latest = State { epochs: self.state.epochs.clone(), ..State::default() };
            Box::new((
                History { spans, latest, cleaned: self.compaction.cleaned, now: self.now },
                indexes,
            ))
        });
        Sources { held, filed }
    }
}
