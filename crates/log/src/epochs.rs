//! Where each leader epoch's records begin.

use std::sync::Arc;

use carril_wire::{EpochEnd, LeaderEpoch, Offset};
use serde::{Deserialize, Serialize};

/// Rising in both epoch and offset. Every reader takes a copy, so the table is shared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Epochs(Arc<Vec<(LeaderEpoch, Offset)>>);

impl Epochs {
    pub(crate) fn last(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|&(epoch, _)| epoch)
    }

    pub(crate) fn record(&mut self, epoch: LeaderEpoch, base: Offset) {
        if Some(epoch) > self.last() {
            Arc::make_mut(&mut self.0).push((epoch, base));
        }
    }

    pub(crate) fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        let begun = self.0.partition_point(|&(_, base)| base <= offset);
        self.0[..begun].last().map(|&(epoch, _)| epoch)
    }

    pub(crate) fn end_of(&self, wanted: LeaderEpoch, log_end: Offset) -> EpochEnd {
        let (up_to, later) = self.0.split_at(self.0.partition_point(|&(epoch, _)| epoch <= wanted));
        EpochEnd {
            epoch: up_to.last().map(|&(epoch, _)| epoch),
            end: later.first().map_or(log_end, |&(_, base)| base),
        }
    }

    pub(crate) fn forget_from(&mut self, offset: Offset) {
        Arc::make_mut(&mut self.0).retain(|&(_, base)| base < offset);
    }

    /// Keeps the epoch of the record just before `offset`, which a log that is empty still reports.
    pub(crate) fn forget_before(&mut self, offset: Offset) {
        let earlier = self.0.partition_point(|&(_, base)| base < offset);
        if earlier > 1 {
            Arc::make_mut(&mut self.0).drain(..earlier - 1);
        }
    }
}
