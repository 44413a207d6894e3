//! Makes a log durable while it goes on taking appends.

use std::path::Path;
use std::sync::Arc;

use carril_wire::Offset;

use crate::LogError;
use crate::aborts::AbortsFile;
use crate::checkpoint::{Checkpoint, Extent, Ledger};
use crate::compaction::Swap;
use crate::folder::{Folder, Kind};
use crate::segment::SegmentFile;

/// A sync or a checkpoint, of the log as it was when this was made. Jobs may run in any order, or
/// never; one that a truncation has overtaken does nothing.
pub struct SyncJob {
    pub(crate) folder: Arc<Folder>,
    pub(crate) generation: u64,
    pub(crate) unsynced: Vec<Arc<SegmentFile>>,
    pub(crate) end: Offset,
    pub(crate) plan: Option<Plan>,
}

/// What a checkpoint does beyond syncing the records.
pub(crate) struct Plan {
    pub(crate) ticket: u64,
    pub(crate) checkpoint: Checkpoint,
    /// One for each segment that the checkpoint lists.
    pub(crate) kept: Vec<Kept>,
    /// The segments below the log's start, oldest first.
    pub(crate) doomed: Vec<Arc<SegmentFile>>,
    pub(crate) swap: Option<Arc<Swap>>,
}

pub(crate) struct Kept {
    pub(crate) file: Arc<SegmentFile>,
    pub(crate) size: usize,
    pub(crate) can_shave: bool,
    pub(crate) should_save_index: bool,
    pub(crate) aborts: Option<AbortsFile>,
}

/// What a [`SyncJob`] achieved, for [`crate::Log::finish_sync`].
#[must_use]
pub struct Synced {
    pub(crate) generation: u64,
    pub(crate) durable: Option<Offset>,
    pub(crate) saved: Option<Saved>,
    pub(crate) outcome: Result<(), LogError>,
}

/// What the newest checkpoint says.
#[derive(Clone, Copy)]
pub(crate) struct Saved {
    pub(crate) ticket: u64,
    pub(crate) start: Offset,
    pub(crate) committed: Offset,
    pub(crate) active: Extent,
}

impl SyncJob {
    /// Blocks.
    pub fn run(mut self) -> Synced {
        let mut synced =
            Synced { generation: self.generation, durable: None, saved: None, outcome: Ok(()) };
        synced.outcome = self.run_into(&mut synced);
        synced
    }

    fn run_into(&mut self, synced: &mut Synced) -> Result<(), LogError> {
        let mut ledger = self.folder.ledger.lock();
        let _inside = self.folder.enter()?;
        if self.folder.generation() != self.generation {
            return Ok(());
        }
        self.sync_records(&mut ledger)?;
        synced.durable = Some(self.end);
        if let Some(mut plan) = self.plan.take().filter(|plan| plan.ticket > ledger.ticket) {
            ledger.ticket = plan.ticket;
            plan.carry_out(&self.folder, &mut ledger)?;
            synced.saved = Some(plan.saved());
        }
        Ok(())
    }

    pub(crate) fn sync_records(&self, ledger: &mut Ledger) -> Result<(), LogError> {
        self.unsynced.iter().filter(|file| !file.is_retired()).try_for_each(|file| file.sync())?;
        self.folder.sync_names()?;
        ledger.sync_inheritance(&self.folder)
    }
}

impl Plan {
    fn carry_out(&mut self, folder: &Folder, ledger: &mut Ledger) -> Result<(), LogError> {
        self.swap.iter().try_for_each(|swap| swap.prepare(folder))?;
        match self.write(folder, ledger) {
            // Deleting is how a full disk gets room again, so it cannot wait for the checkpoint.
            Err(LogError::Full(_)) if !self.doomed.is_empty() => {
                self.announce_trim(folder)?;
                self.doomed
                    .iter()
                    .try_for_each(|file| file.delete().and_then(|()| folder.sync_names()))?;
                self.write(folder, ledger)?;
            }
            written => written?,
        }
        if let Some(swap) = &self.swap {
            swap.finish(folder)?;
            // Again, as the checkpoint that stands in for a damaged one must list the same files.
            self.write(folder, ledger)?;
        }
        self.doomed.iter().try_for_each(|file| file.delete())?;
        self.kept.iter().filter(|kept| kept.should_save_index).for_each(Kept::save_index);
        for kept in &self.kept {
            kept.aborts.iter().for_each(|aborts| aborts.save(&kept.file));
        }
        Ok(())
    }

    /// Keeps recovery from taking the missing files for damage. An empty file needs no block.
    fn announce_trim(&self, folder: &Folder) -> Result<(), LogError> {
        let notice = folder.path_of(self.checkpoint.segments[0].base, Kind::First);
        match folder.open_or_create(&notice) {
            Err(LogError::Full(_)) => self.repurpose_a_file(folder, &notice),
            created => drop(created?),
        }
        folder.sync_names()
    }

    /// For a volume on which even a new name needs room.
    fn repurpose_a_file(&self, folder: &Folder, name: &Path) {
        let derived = |file: &Arc<SegmentFile>| {
            [Kind::Index, Kind::OpeningState, Kind::Aborts].map(|it| folder.path_of(file.base, it))
        };
        if self.doomed.iter().flat_map(derived).any(|it| folder.disk().rename(&it, name).is_ok()) {
            folder.note_changed_names();
        }
    }

    fn write(&mut self, folder: &Folder, ledger: &mut Ledger) -> Result<(), LogError> {
        self.kept.iter().try_for_each(Kept::prepare)?;
        folder.sync_names()?;
        ledger.write(folder, &mut self.checkpoint)
    }

    fn saved(&self) -> Saved {
        let Checkpoint { start, committed, ref segments, .. } = self.checkpoint;
        Saved { ticket: self.ticket, start, committed, active: segments[segments.len() - 1] }
    }
}

impl Kept {
    fn prepare(&self) -> Result<(), LogError> {
        if self.can_shave {
            self.file.shave(self.size)?;
        }
        // An empty log's file tells its offset even to one who has lost the checkpoints.
        if self.size == 0 {
            self.file.writable(0)?;
        }
        self.file.save_opening_state()
    }

    /// The marks stay in memory if this fails, and the next checkpoint tries again.
    fn save_index(&self) {
        if let Err(error) = self.file.index.save(self.size) {
            tracing::warn!(%error, "an index was not saved");
        }
    }
}
