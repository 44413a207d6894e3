//! Hands out syncs and checkpoints, and takes their results back.

use std::sync::atomic::Ordering::SeqCst;

use carril_wire::Offset;

use super::Log;
use crate::aborts::{Aborts, AbortsFile};
use crate::checkpoint::{Annex, Beyond, Checkpoint, Extent};
use crate::segment::Segment;
use crate::sync::{Kept, Plan, Saved};
use crate::{LogError, SyncJob, Synced};

/// The active segment's index file is rewritten whole, so marks gather in memory for a while.
const MIN_UNSAVED_MARKS: usize = 256;

impl Log {
    /// A job that makes all records so far durable, unless they are. Keep one under way at a time:
    /// the batches that arrive meanwhile then share the next.
    pub fn begin_sync(&self) -> Option<SyncJob> {
        (self.can_sync() && self.synced < self.end()).then(|| self.sync_job(None))
    }

    /// Whether [`Self::begin_checkpoint`] has work to do.
    pub fn is_dirty(&self, committed: Offset) -> bool {
        let has_chores = |segment: &Segment| {
            segment.file.has_overhang.load(SeqCst) || self.should_save_index(segment)
        };
        let has_changed = self.saved.start != self.start
            || self.saved.ticket < self.owed_ticket
            || self.saved.active != self.active().extent
            || self.committed() != committed.clamp(self.start, self.end());
        self.can_sync() && (has_changed || self.segments.iter().any(has_chores))
    }

    /// A job that syncs the records, moves the recovery point past them, saves the log's start, its
    /// state, its indexes and the watermark `committed`, and deletes trimmed segments.
    pub fn begin_checkpoint(&mut self, committed: Offset) -> Option<SyncJob> {
        self.is_dirty(committed).then(|| self.checkpoint_job(committed))
    }

    /// Whether the active segment's file has zeros or reserved blocks behind its last batch, which
    /// make appends cheaper.
    pub fn has_slack(&self) -> bool {
        self.can_sync() && self.active().has_slack()
    }

    /// Whether nothing has been appended since the last checkpoint began.
    pub fn is_resting(&self) -> bool {
        self.saved.active == self.active().extent
    }

    /// Lets the file end with its last batch, as other programs expect. Blocks.
    pub fn shed_slack(&mut self) -> Result<(), LogError> {
        if !self.has_slack() {
            return Ok(());
        }
        let folder = self.folder.clone();
        let _inside = folder.enter()?;
        self.active_mut().shed_slack()
    }

    /// After [`LogError::Failed`] the log takes no more writes; anything else may be tried again.
    /// Even with an error [`Self::synced`] may have risen.
    pub fn finish_sync(&mut self, synced: Synced) -> Result<(), LogError> {
        if synced.generation == self.folder.generation() {
            self.synced = self.synced.max(synced.durable.unwrap_or_default());
            if let Some(saved) = synced.saved.filter(|saved| saved.ticket > self.saved.ticket) {
                self.note_checkpoint(saved);
            }
        }
        synced.outcome
    }

    fn note_checkpoint(&mut self, saved: Saved) {
        self.saved = saved;
        self.swap.take_if(|_| saved.ticket >= self.owed_ticket);
        let deleted = self.segments.iter().take_while(|segment| segment.file.is_retired()).count();
        self.segments.drain(..deleted);
        self.state.epochs.forget_before(self.segments[0].extent.base);
        self.folder.forget_damage_before(self.segments[0].extent.base);
        for segment in &mut self.segments {
            if segment.extent.base < saved.active.base {
                segment.fresh_from = segment.extent.size;
                segment.aborts = segment.aborts.filed();
            } else if segment.extent.base == saved.active.base {
                segment.fresh_from = saved.active.size;
            }
        }
    }

    pub(super) fn can_sync(&self) -> bool {
        self.unsettled.is_none() && self.folder.check_writable().is_ok()
    }

    /// Blocks.
    pub(super) fn checkpoint_now(&mut self) -> Result<(), LogError> {
        let job = self.checkpoint_job(self.committed());
        self.finish_sync(job.run())
    }

    fn checkpoint_job(&mut self, committed: Offset) -> SyncJob {
        self.tickets += 1;
        self.state.annex.transactions.forget_decided(committed);
        let (doomed, live) = self.segments.split_at(self.index_of(self.start));
        let plan = Plan {
            ticket: self.tickets,
            checkpoint: self.checkpoint(committed, Beyond::Appends),
            kept: live.iter().map(|segment| self.kept(segment)).collect(),
            doomed: doomed.iter().map(|segment| segment.file.clone()).collect(),
            swap: self.swap.clone(),
        };
        self.sync_job(Some(plan))
    }

    pub(super) fn checkpoint(&self, committed: Offset, beyond: Beyond) -> Checkpoint {
        Checkpoint {
            sequence: 0,
            beyond,
            start: self.start,
            committed: committed.clamp(self.start, self.end()),
            segments: self.live().iter().map(|segment| segment.extent).collect(),
            state: self.state.clone(),
            annex: Annex {
                aborts: self.live().iter().filter_map(|s| self.listed_aborts(s)).collect(),
                compaction: self.compaction.clone(),
            },
        }
    }

    fn listed_aborts(&self, segment: &Segment) -> Option<(Offset, Aborts)> {
        let aborts =
            if self.is_active(segment) { segment.aborts.clone() } else { segment.aborts.filed() };
        (aborts != Aborts::default()).then_some((segment.extent.base, aborts))
    }

    fn kept(&self, segment: &Segment) -> Kept {
        let can_shave = segment.can_shave();
        let should_save_index = self.should_save_index(segment);
        let (Extent { end, size, .. }, held) = (segment.extent, segment.aborts.held());
        let should_file = !held.is_empty() && !self.is_active(segment);
        let aborts = should_file.then(|| AbortsFile { end, size, list: held.to_vec() });
        Kept { file: segment.file.clone(), size, can_shave, should_save_index, aborts }
    }

    fn should_save_index(&self, segment: &Segment) -> bool {
        let worthwhile = if self.is_active(segment) { MIN_UNSAVED_MARKS } else { 1 };
        segment.file.index.unsaved(segment.extent.size) >= worthwhile
    }

    pub(super) fn sync_job(&self, plan: Option<Plan>) -> SyncJob {
        let unsynced = self.segments[self.index_of(self.synced)..]
            .iter()
            .filter(|segment| segment.extent.size > 0 && segment.extent.end > self.synced);
        SyncJob {
            folder: self.folder.clone(),
            generation: self.folder.generation(),
            unsynced: unsynced.map(|segment| segment.file.clone()).collect(),
            end: self.end(),
            plan,
        }
    }
}
