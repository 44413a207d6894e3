//! Hands a pass of compaction its segments, and takes the new ones in.

use std::sync::Arc;

use carril_wire::{Offset, Timestamp};

use super::{CompactionPolicy, Log};
use crate::compaction::{Draft, Keys, Merging, Sieve, Source, Stage};
use crate::folder::Folder;
use crate::segment::Segment;
use crate::{Compaction, LogError, Turn};

/// Merging may keep a record beyond its retention by this fraction of that.
const MERGES_PER_RETENTION: i64 = 8;

/// What one pass of compaction is given.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub policy: CompactionPolicy,
    /// The high watermark.
    pub committed: Offset,
    /// Every replica has compacted past this offset, so expired tombstones below it may go.
    pub agreed: Offset,
    /// The most that keys may take.
    pub memory_bytes: usize,
    /// Random, for the hash of keys.
    pub secret: [u64; 2],
}

/// A log for as long as none of its records are taken back.
pub(crate) struct Identity {
    folder: Arc<Folder>,
    generation: u64,
}

impl Log {
    /// Begins a pass over the segments that the last checkpoint found closed, if there are any.
    /// Keep one under way at a time.
    pub fn begin_compaction(&mut self, pass: &Pass, now: Timestamp) -> Option<Compaction> {
        self.tell_time(now);
        let limit = self.compaction_limit(&pass.policy, pass.committed, now);
        let (limit, first) = (limit.min(self.saved.active.base), self.live()[0].extent.base);
        if limit <= first || !self.can_sync() {
            return None;
        }
        let expired = self.backlog(&pass.policy, pass.committed, now).expired;
        let agreed = expired.map_or(Offset(0), |expired| expired.until.end.min(pass.agreed));
        let from = self.cleaned().min(limit);
        let horizon = agreed.max(self.compaction.horizon).min(from);
        self.wanted_clean = self.wanted_clean.max(limit);
        Some(Compaction {
            sieve: Sieve::new(Keys::new(pass.memory_bytes, pass.secret), from..limit, horizon),
            stage: Stage::Surveying,
            history: Some(self.history()),
            log: Identity { folder: self.folder.clone(), generation: self.folder.generation() },
            source: None,
            next: self.segments[self.index_of(from)].extent.base,
            draft: None,
            removed_bytes: 0,
        })
    }

    /// Takes what the pass has done, and says what to do before this is called again. After an
    /// error, abandon the pass.
    pub fn advance_compaction(
        &mut self,
        pass: &mut Compaction,
        now: Timestamp,
    ) -> Result<Turn, LogError> {
        if pass.stage == Stage::Surveying
            && pass.source.is_none()
            && pass.next >= pass.sieve.until()
        {
            pass.stage = Stage::Rewriting;
            pass.next = self.live()[0].extent.base.min(pass.sieve.from());
        }
        self.check_pass(pass)?;
        if let Some(draft) = pass.draft.take_if(|draft| draft.is_sealed()) {
            pass.removed_bytes += draft.saved_bytes() as u64;
            self.install(draft);
        }
        if self.swap.is_some() {
            return Ok(Turn::Checkpoint);
        }
        if pass.source.is_none() {
            self.hand_out(pass);
        }
        if pass.source.is_some() || pass.draft.is_some() || pass.stage == Stage::Surveying {
            return Ok(Turn::Run);
        }
        self.conclude(&pass.sieve, now);
        Ok(Turn::Done)
    }

    /// A pass ends when records are cut off, found damaged, or trimmed before it is done with them.
    fn check_pass(&self, pass: &Compaction) -> Result<(), LogError> {
        self.folder.check_writable()?;
        let needed = pass.draft.as_ref().map_or(pass.next, |draft| draft.extent().base);
        let is_current = Arc::ptr_eq(&pass.log.folder, &self.folder)
            && pass.log.generation == self.folder.generation()
            && self.damaged_from().is_none()
            && self.live()[0].extent.base <= needed;
        if is_current { Ok(()) } else { Err(LogError::Stale) }
    }

    /// Gives the pass its next segment, unless there is none or its draft must be sealed first.
    fn hand_out(&self, pass: &mut Compaction) {
        let (merging, until) = (self.merging(), pass.sieve.until());
        let mut later = (self.segments[self.index_of(pass.next)..].iter())
            .filter(|segment| segment.extent.size > 0)
            .take_while(|segment| segment.extent.base < until);
        let Some(Segment { extent, .. }) = later.clone().next() else {
            pass.next = pass.next.max(until);
            return;
        };
        if pass.draft.as_ref().is_some_and(|draft| !merging.allows(&draft.extent(), extent)) {
            return;
        }
        let mut source = self.source(&self.segments[self.index_of(extent.base)]);
        source.has_company = later.nth(1).is_some_and(|next| merging.allows(extent, &next.extent));
        pass.sieve.begin_segment();
        (pass.source, pass.next) = (Some(source), extent.end);
    }

    fn source(&self, segment: &Segment) -> Source {
        let aborts = self.abort_sources(segment.extent.base..segment.extent.end);
        Source::new(self.span(segment), segment.extent, aborts, self.compaction.next_serial())
    }

    fn merging(&self) -> Merging {
        let retention = self.config.retention_ms;
        let max_age_gap_ms = retention.map_or(i64::MAX, |ms| ms / MERGES_PER_RETENTION);
        Merging { max_bytes: self.segment_bytes(), max_age_gap_ms }
    }

    /// The new segment aborts nothing, as no aborted record is left in it or before it.
    fn install(&mut self, draft: Draft) {
        let (segment, swap) = draft.into_swap();
        let first = self.index_of(segment.extent.base);
        let end = self.segments.partition_point(|it| it.extent.base < segment.extent.end);
        self.segments.splice(first..end, [segment]);
        self.compaction.last_swap = Some(swap.name);
        self.swap = Some(Arc::new(swap));
        self.owed_ticket = self.tickets + 1;
    }

    fn conclude(&mut self, sieve: &Sieve, now: Timestamp) {
        self.compaction.note_pass(sieve.until(), sieve.horizon());
        if let Some(until) = sieve.grave() {
            self.compaction.add_grave(until, now);
        }
        self.owed_ticket = self.tickets + 1;
    }

    /// Whatever takes records back needs the files as the log lists them. Blocks.
    pub(super) fn finish_swap(&mut self) -> Result<(), LogError> {
        if self.swap.is_some() { self.checkpoint_now() } else { Ok(()) }
    }
}
