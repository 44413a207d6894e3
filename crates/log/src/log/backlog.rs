//! Tells when a log should be compacted, and how far it has been.

use carril_wire::{EpochEnd, Offset, Timestamp};

use super::Log;
use crate::checkpoint::Extent;

/// The settings of a compacted topic. The first four have the meaning of Kafka's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompactionPolicy {
    pub delete_retention_ms: i64,
    pub min_lag_ms: i64,
    pub max_lag_ms: i64,
    pub min_dirty_ratio: f64,
    /// The active segment is closed early once it has this many bytes and outweighs all others.
    pub max_tail_bytes: Option<u64>,
}

/// What compaction has to do in a log. Until `deadline`, only changes to the log, its watermark or
/// its settings can add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// Of the segments that may be compacted and have not been.
    pub bytes: u64,
    /// Whether those call for a pass.
    pub is_due: bool,
    pub expired: Option<Expired>,
    pub deadline: Option<Timestamp>,
}

/// Tombstones and markers that have stayed long enough. They may go as far as every replica has
/// compacted past them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expired {
    /// The lowest horizon that is worth a pass.
    pub least: Offset,
    /// Where they end.
    pub until: EpochEnd,
    pub since: Timestamp,
}

impl Log {
    pub fn backlog(&self, policy: &CompactionPolicy, committed: Offset, now: Timestamp) -> Backlog {
        let limit = self.compaction_limit(policy, committed, now);
        let bytes: u64 = self.dirty().filter(|it| it.end <= limit).map(size).sum();
        let all: u64 = self.extents().filter(|it| it.end <= limit).map(size).sum();
        let is_overdue = self.dirty().next().is_some_and(|it| policy.overdue_at(it) <= now);
        let is_worthwhile = bytes as f64 >= policy.min_dirty_ratio * all as f64;
        let is_wanted = self.cleaned() < self.wanted_clean;
        Backlog {
            bytes,
            is_due: bytes > 0 && (is_worthwhile || is_overdue || is_wanted),
            expired: self.expired(self.graves(policy, committed), limit, now),
            deadline: self.compaction_deadline(policy, committed, now),
        }
    }

    /// Closes the active segment if its records should not wait until it is full. Touches no file.
    pub fn roll_for_compaction(&mut self, policy: &CompactionPolicy, now: Timestamp) {
        let active = &self.active().extent;
        let is_due = policy.overdue_at(active) <= now
            || self.wanted_clean > active.base.max(self.start)
            || policy.max_tail_bytes.is_some_and(|bytes| self.has_tail_of(bytes));
        if is_due && active.size > 0 && self.can_sync() {
            self.roll_to(self.end());
        }
    }

    /// Whether the active segment has at least `bytes`, and more than all others together.
    pub fn has_tail_of(&self, bytes: u64) -> bool {
        let tail = size(&self.active().extent);
        tail >= bytes && 2 * tail >= self.size()
    }

    /// How far this log is compacted, of the records that another replica has up to `until`. What
    /// is missing becomes due, whatever the dirty ratio.
    pub fn compact_up_to(&mut self, until: EpochEnd) -> Offset {
        if until.end <= self.start {
            return until.end;
        } else if until.end > self.end() || self.epoch_before(until.end) != until {
            return Offset(0);
        }
        self.wanted_clean = self.wanted_clean.max(until.end);
        self.cleaned().clamp(self.start, until.end)
    }

    pub(super) fn cleaned(&self) -> Offset {
        self.compaction.cleaned.max(self.live()[0].extent.base)
    }

    /// Where the first segment begins that is active, undecided or too young.
    pub(super) fn compaction_limit(
        &self,
        policy: &CompactionPolicy,
        committed: Offset,
        now: Timestamp,
    ) -> Offset {
        let (stable, cleaned) = (self.stable(committed), self.cleaned());
        let is_young = |it: &Extent| it.base >= cleaned && policy.ripe_at(it) > Some(now);
        let barred = self.extents().find(|it| it.end > stable || is_young(it));
        barred.unwrap_or(&self.active().extent).base
    }

    fn expired(
        &self,
        graves: impl Iterator<Item = (Offset, Timestamp)>,
        limit: Offset,
        now: Timestamp,
    ) -> Option<Expired> {
        let mut expired = graves.take_while(|(until, expiry)| *until <= limit && *expiry <= now);
        let (least, since) = expired.next()?;
        let until = self.epoch_before(expired.last().map_or(least, |(until, _)| until));
        Some(Expired { least, until, since })
    }

    fn compaction_deadline(
        &self,
        policy: &CompactionPolicy,
        committed: Offset,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let lags = self.dirty().flat_map(|it| [Some(policy.overdue_at(it)), policy.ripe_at(it)]);
        let times = lags.flatten().chain(self.graves(policy, committed).map(|(_, expiry)| expiry));
        times.filter(|time| (now.0 + 1..i64::MAX).contains(&time.0)).min()
    }

    /// Where each ends, and when it expires. The last committed record is in none: some clients
    /// fail on an answer without a record, and at a log's end a fetch cannot skip ahead to one.
    fn graves(
        &self,
        policy: &CompactionPolicy,
        committed: Offset,
    ) -> impl Iterator<Item = (Offset, Timestamp)> {
        let (passed, last) = (self.start.max(self.compaction.horizon), Offset(committed.0 - 1));
        let graves = self.compaction.graves.iter();
        (graves.map(move |it| (it.until.min(last), later(it.at, policy.delete_retention_ms))))
            .filter(move |(until, _)| *until > passed)
    }

    fn epoch_before(&self, end: Offset) -> EpochEnd {
        EpochEnd { epoch: self.epoch_at(Offset(end.0 - 1)), end }
    }

    fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.live().iter().map(|segment| &segment.extent)
    }

    fn dirty(&self) -> impl Iterator<Item = &Extent> {
        let cleaned = self.cleaned();
        self.extents().filter(move |it| it.end > cleaned && it.size > 0)
    }
}

impl CompactionPolicy {
    fn overdue_at(&self, extent: &Extent) -> Timestamp {
        later(extent.begun, self.max_lag_ms)
    }

    /// Without a minimum lag, even records that are dated in the future do not wait.
    fn ripe_at(&self, extent: &Extent) -> Option<Timestamp> {
        (self.min_lag_ms > 0).then(|| later(extent.dated(), self.min_lag_ms))
    }
}

fn size(extent: &Extent) -> u64 {
    extent.size as u64
}

fn later(time: Timestamp, ms: i64) -> Timestamp {
    Timestamp(time.0.saturating_add(ms))
}
