//! How far a log has been compacted, and since when its tombstones have been waiting.

use carril_wire::{Offset, Timestamp};
use serde::{Deserialize, Serialize};

use super::Swapped;

/// Beyond this, some tombstones share a later grave and so wait a little longer.
const MAX_GRAVES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Below it each key has one record at most, and no record belongs to a transaction.
    pub(crate) cleaned: Offset,
    /// Below it tombstones and markers may go. Never above `cleaned`.
    pub(crate) horizon: Offset,
    /// In the order of their offsets, which lie between the two above.
    pub(crate) graves: Vec<Grave>,
    pub(crate) last_swap: Option<Swapped>,
}

/// The tombstones and markers below `until` had all been compacted at the time `at`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grave {
    pub(crate) until: Offset,
    pub(crate) at: Timestamp,
}

impl Progress {
    pub(crate) fn next_serial(&self) -> u64 {
        self.last_swap.map_or(0, |last| last.serial + 1)
    }

    pub(crate) fn note_pass(&mut self, until: Offset, horizon: Offset) {
        self.cleaned = self.cleaned.max(until);
        self.horizon = self.horizon.max(horizon);
        self.graves.retain(|grave| grave.until > horizon);
    }

    pub(crate) fn add_grave(&mut self, until: Offset, at: Timestamp) {
        self.graves.push(Grave { until, at });
        let gaps = self.graves.windows(3).map(|three| three[2].at - three[0].at).enumerate();
        if self.graves.len() > MAX_GRAVES
            && let Some((before, _)) = gaps.min_by_key(|(_, gap)| *gap)
        {
            self.graves.remove(before + 1);
        }
    }

    pub(crate) fn forget_from(&mut self, end: Offset) {
        self.cleaned = self.cleaned.min(end);
        self.horizon = self.horizon.min(end);
        self.graves.truncate(self.graves.partition_point(|grave| grave.until < end) + 1);
        self.graves.iter_mut().for_each(|grave| grave.until = grave.until.min(end));
        self.graves.retain(|grave| grave.until > self.horizon);
    }
}
