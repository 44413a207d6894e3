//! Lets old records go. Their files are deleted by the next checkpoint.

use carril_wire::{Offset, Timestamp};

use super::Log;
use crate::checkpoint::Extent;

impl Log {
    /// Moves the start up to `offset`, or to the end. The next checkpoint makes that durable (see
    /// [`Self::durable_start`]) and deletes the segments that lie wholly below it.
    pub fn trim_before(&mut self, offset: Offset) {
        self.start = offset.clamp(self.start, self.end());
        if self.start == self.end() && self.active().extent.size > 0 {
            self.roll_to(self.end());
        }
    }

    /// The offset to trim before, if whole segments below `committed` are past the limits.
    pub fn retention_due(&self, now: Timestamp, committed: Offset) -> Option<Offset> {
        let mut left = self.size();
        let extents = self.live().iter().map(|segment| &segment.extent);
        let due = extents.take_while(|extent| {
            left -= extent.size as u64;
            let is_surplus = self.config.retention_bytes.is_some_and(|limit| left >= limit);
            let is_expired = self.expiry(extent).is_some_and(|expiry| expiry <= now);
            extent.end <= committed && (is_surplus || is_expired || extent.size == 0)
        });
        due.filter(|extent| extent.size > 0).last().map(|extent| extent.end)
    }

    /// When the oldest segment expires. Until then only appends, commits and new settings can make
    /// retention due. It lies in the past while an expired segment is not yet committed.
    pub fn retention_deadline(&self) -> Option<Timestamp> {
        self.expiry(&self.live().iter().find(|segment| segment.extent.size > 0)?.extent)
    }

    fn expiry(&self, extent: &Extent) -> Option<Timestamp> {
        let dated = extent.dated();
        Some(Timestamp(dated.0.saturating_add(self.config.retention_ms?).saturating_add(1)))
    }
}
