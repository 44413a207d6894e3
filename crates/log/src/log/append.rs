//! Adds batches: a producer's on the leader, the leader's on a follower.

use carril_wire::batch::{Batch, CheckedBatch, Header, Invalid, Marker, batches};
use carril_wire::{LeaderEpoch, Offset, Timestamp};

use super::{Disposal, Log};
use crate::checkpoint::Extent;
use crate::folder::MAX_OFFSET;
use crate::{AppendError, LogError};

/// A producer may outlive its expiry by this fraction of it, so that few appends pay for a sweep.
const SWEEPS_PER_EXPIRY: i64 = 64;

/// Where a batch is in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base: Offset,
    pub next: Offset,
    pub log_append_time: Option<Timestamp>,
    /// The batch was there already, and nothing was written.
    pub duplicate: bool,
}

impl Log {
    /// Whether `size` bytes can be appended without opening or creating a file. If not, make the
    /// same call where blocking is allowed.
    pub fn is_ready_for(&self, size: usize, now: Timestamp) -> bool {
        self.unsettled.is_none()
            && self.fits(&self.active().extent, size, now)
            && self.active().file.is_open()
    }

    /// Stamps and writes a producer's batch, unless it is a retry. An error leaves the records as
    /// they were; only after [`LogError::Failed`] may the batch turn up when the log is reopened.
    pub fn append(
        &mut self,
        batch: &mut CheckedBatch,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Appended, AppendError> {
        self.prepare(now)?;
        check_epoch(self.state.epochs.last(), epoch)?;
        if let Some(first_time) =
            self.state.producers.admit(&batch.header(), &self.state.annex.transactions)?
        {
            return Ok(first_time);
        }
        let base = self.end();
        batch.stamp(base, epoch);
        self.make_room(batch.size());
        self.write(batch.parts(), batch.size())?;
        self.record(&batch.header(), batch.marker());
        self.reserve_ahead();
        let log_append_time = batch.log_append_time();
        Ok(Appended { base, next: self.end(), log_append_time, duplicate: false })
    }

    /// Writes whole batches from the leader as they are. Nothing is written if one is invalid; if
    /// the disk fails, [`Self::end`] tells how many were. Blocks where the leader's offsets have a
    /// gap, and for the first batch after a reset into the middle of it.
    pub fn append_copied(&mut self, bytes: &[u8], now: Timestamp) -> Result<(), AppendError> {
        self.prepare(now)?;
        if let Some(clipped) = self.clip_filler(bytes) {
            return self.append_copied(&clipped, now);
        }
        let start = self.start;
        self.check_copied(bytes)?;
        let mut rest = bytes;
        while let Ok(first) = Header::parse(rest) {
            if first.base_offset() != self.end() {
                self.continue_at(first.base_offset())?;
            }
            self.make_room(first.size());
            let (run, later) = rest.split_at(self.run_length(rest));
            self.write([run, &[]], first.size())?;
            batches(run).flatten().for_each(|batch| self.record(&batch.header(), batch.marker()));
            self.reserve_ahead();
            (self.start, rest) = (start, later);
        }
        Ok(())
    }

    /// This log may end among offsets whose batches the leader has removed, and then needs only the
    /// rest of the filler that spans them.
    fn clip_filler(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let first = Batch::parse(bytes).ok().filter(|first| first.header().is_filler())?;
        let (header, end) = (first.header(), self.end());
        let straddles = header.base_offset() < end && end < header.next_offset();
        let epoch = header.leader_epoch().filter(|_| straddles && first.has_valid_crc())?;
        let rest = Header::filler(end..header.next_offset(), epoch);
        Some([rest.bytes(), &bytes[header.size()..]].concat())
    }

    fn check_copied(&self, bytes: &[u8]) -> Result<(), AppendError> {
        let (mut end, mut epoch) = (self.end(), self.state.epochs.last());
        let mut may_straddle = self.start == end;
        for batch in batches(bytes) {
            let header =
                Some(batch?).filter(Batch::has_valid_crc).ok_or(Invalid::Checksum)?.header();
            let (base, next) = (header.base_offset(), header.next_offset());
            let lowest = if may_straddle { Offset(0) } else { end };
            if base < lowest || next <= base.max(end) || next > MAX_OFFSET {
                return Err(AppendError::Misplaced { base, end });
            }
            let found = LeaderEpoch(LeaderEpoch::to_wire(header.leader_epoch()));
            check_epoch(epoch, found)?;
            (end, epoch, may_straddle) = (next, Some(found), false);
        }
        Ok(())
    }

    /// Within a segment offsets are consecutive, and recovery believes in a gap between segments
    /// only if a checkpoint lists it.
    fn continue_at(&mut self, base: Offset) -> Result<(), LogError> {
        self.finish_swap()?;
        let kept = if base < self.end() { 0 } else { self.segments.len() };
        self.folder.next_generation(MAX_OFFSET);
        self.keep_segments(kept, base, Disposal::Delete)
    }

    /// How many of `bytes` go into the active segment in one write.
    fn run_length(&self, bytes: &[u8]) -> usize {
        let mut extent = self.active().extent;
        if extent.size == 0 {
            extent.begun = self.now;
        }
        for header in batches(bytes).flatten().map(|batch| batch.header()) {
            if header.base_offset() != extent.end || !self.fits(&extent, header.size(), self.now) {
                break;
            }
            extent.end_at(extent.tail().after(&header));
        }
        extent.size - self.active().extent.size
    }

    fn prepare(&mut self, now: Timestamp) -> Result<(), LogError> {
        self.folder.check_writable()?;
        self.tell_time(now);
        self.settle()
    }

    pub(super) fn tell_time(&mut self, now: Timestamp) {
        self.now = now;
        let expiry = self.config.producer_expiry_ms;
        if now.0.abs_diff(self.producers_swept.0) > (expiry / SWEEPS_PER_EXPIRY).unsigned_abs() {
            let seen_by = Timestamp(now.0.saturating_sub(expiry));
            self.state.producers.expire(seen_by, &mut self.state.annex.transactions);
            self.producers_swept = now;
        }
    }

    /// An empty segment takes a batch of any size.
    fn fits(&self, extent: &Extent, size: usize, now: Timestamp) -> bool {
        let is_young = now.0.saturating_sub(extent.begun.0) <= self.config.segment_ms;
        let has_room =
            extent.size + size <= self.segment_bytes() && !self.active().aborts.is_full();
        extent.size == 0 || (is_young && has_room)
    }

    fn make_room(&mut self, size: usize) {
        if !self.fits(&self.active().extent, size, self.now) {
            self.roll_to(self.end());
        }
    }

    fn write(&mut self, parts: [&[u8]; 2], first_batch: usize) -> Result<(), LogError> {
        let limit = self.segment_bytes();
        self.active_mut().write(parts, first_batch, limit)
    }

    fn reserve_ahead(&mut self) {
        let limit = self.segment_bytes();
        self.active_mut().reserve_ahead(limit);
    }

    pub(super) fn record(&mut self, header: &Header, marker: Option<Marker>) {
        let (interval, now) = (self.config.index_interval_bytes, self.now);
        self.active_mut().push(header, interval, now);
        if let Some(aborted) = self.state.record(header, marker, now) {
            self.active_mut().aborts.push(aborted);
        }
    }
}

pub(super) fn check_epoch(
    last: Option<LeaderEpoch>,
    found: LeaderEpoch,
) -> Result<(), AppendError> {
    let last = last.unwrap_or_default();
    if found < last { Err(AppendError::StaleLeaderEpoch { last, found }) } else { Ok(()) }
}
