//! Which transactions are open in a partition, and so how far its records are decided.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use carril_wire::batch::{Ending, Header, Marker};
use carril_wire::{Offset, ProducerId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::aborts::Aborted;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Transactions {
    open: BTreeMap<ProducerId, Open>,
    /// Where those of `open` begin.
    firsts: BTreeSet<Offset>,
    /// A transaction is decided only once its marker is committed. Both offsets rise along these.
    ended: VecDeque<Ended>,
    last_markers: BTreeMap<ProducerId, LastMarker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct LastMarker {
    offset: Offset,
    coordinator_epoch: i32,
}

/// A transaction that has records in the log, and no marker yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Open {
    pub first: Offset,
    /// By this node's clock.
    pub began: Timestamp,
}

/// A transaction that was the oldest open one when it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Ended {
    first: Offset,
    marker: Offset,
}

impl Transactions {
    pub(crate) fn open_of(&self, producer: ProducerId) -> Option<Open> {
        self.open.get(&producer).copied()
    }

    pub(crate) fn open_count(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn oldest(&self) -> Option<Open> {
        self.open.values().min_by_key(|open| open.first).copied()
    }

    pub(crate) fn coordinator_epoch(&self, producer: ProducerId) -> Option<i32> {
        self.last_markers.get(&producer).map(|last| last.coordinator_epoch)
    }

    pub(crate) fn last_marker(&self, producer: ProducerId) -> Option<Offset> {
        self.last_markers.get(&producer).map(|last| last.offset)
    }

    /// Where the first transaction begins that is undecided while `committed` is the watermark.
    pub(crate) fn first_undecided(&self, committed: Offset) -> Option<Offset> {
        let decided = self.ended.partition_point(|ended| ended.marker < committed);
        self.ended.get(decided).map(|ended| ended.first).or(self.firsts.first().copied())
    }

    /// Takes note of a transactional batch. Returns the transaction that it aborts.
    pub(crate) fn record(
        &mut self,
        header: &Header,
        marker: Option<Marker>,
        now: Timestamp,
    ) -> Option<Aborted> {
        let (producer, offset) = (header.producer()?.id, header.base_offset());
        if !header.is_control() {
            if self.open_of(producer).is_none() {
                self.open.insert(producer, Open { first: offset, began: now });
                self.firsts.insert(offset);
            }
            return None;
        }
        if let Some(Marker { coordinator_epoch, .. }) = marker {
            self.last_markers.insert(producer, LastMarker { offset, coordinator_epoch });
        }
        let first = self.end(producer, offset)?;
        (marker?.ending == Ending::Abort).then_some(Aborted { producer, first, marker: offset })
    }

    fn end(&mut self, producer: ProducerId, marker: Offset) -> Option<Offset> {
        let Open { first, .. } = self.open.remove(&producer)?;
        if self.firsts.first() == Some(&first) {
            self.ended.push_back(Ended { first, marker });
        }
        self.firsts.remove(&first);
        Some(first)
    }

    pub(crate) fn forget_decided(&mut self, committed: Offset) {
        self.ended.drain(..self.ended.partition_point(|ended| ended.marker < committed));
        self.ended.shrink_to(2 * self.ended.len());
    }

    pub(crate) fn keep_producers(&mut self, is_known: impl Fn(ProducerId) -> bool) {
        self.last_markers.retain(|producer, _| is_known(*producer));
    }

    /// Where a log is read again from its first batch, each transaction with records shows itself.
    pub(crate) fn forget_open(&mut self) {
        *self = Self { last_markers: std::mem::take(&mut self.last_markers), ..Self::default() };
    }
}
