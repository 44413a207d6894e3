//! Puts a draft in the place of the segments that it was made from.
//!
//! The log changes in memory first. The swap is decided by the first checkpoint that lists the new
//! segment and names the draft; only then is the draft renamed and are the old files deleted.

use std::path::PathBuf;
use std::sync::Arc;

use carril_disk::{Entry, Naming};
use carril_wire::Offset;
use serde::{Deserialize, Serialize};

use crate::LogError;
use crate::checkpoint::Checkpoint;
use crate::folder::{Folder, Kind};
use crate::segment::SegmentFile;

const DRAFT_SUFFIX: &str = ".compacted";

/// A draft's number, which the next one does not share, and the segment that it becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Swapped {
    pub(crate) serial: u64,
    pub(crate) base: Offset,
}

impl Swapped {
    pub(crate) fn draft_path(self, folder: &Folder) -> PathBuf {
        folder.path.join(format!("{}{DRAFT_SUFFIX}", self.serial))
    }

    fn rename(self, folder: &Folder) -> Result<(), LogError> {
        let (draft, path) = (self.draft_path(folder), folder.path_of(self.base, Kind::Records));
        folder.disk().rename(&draft, &path).naming("rename", &draft)?;
        folder.note_changed_names();
        Ok(())
    }
}

/// What is left to do to the files. Each step is for the holder of the ledger, and may be repeated.
pub(crate) struct Swap {
    pub(crate) name: Swapped,
    pub(super) file: Arc<SegmentFile>,
    /// Never empty. The first has the new segment's name.
    pub(super) replaced: Vec<Arc<SegmentFile>>,
}

impl Swap {
    /// Before the checkpoint, removes what describes the old bytes under the new segment's name.
    pub(crate) fn prepare(&self, folder: &Folder) -> Result<(), LogError> {
        let remove = |kind| folder.remove(&folder.path_of(self.name.base, kind));
        if self.is_renamed() { Ok(()) } else { remove(Kind::Index).and(remove(Kind::Aborts)) }
    }

    pub(crate) fn finish(&self, folder: &Folder) -> Result<(), LogError> {
        if !self.is_renamed() {
            self.replaced.iter().for_each(|file| file.let_go());
            if self.file.is_retired() {
                folder.remove(&self.name.draft_path(folder))?;
            } else {
                self.name.rename(folder)?;
            }
            *self.file.draft.lock() = None;
        }
        self.replaced[1..].iter().try_for_each(|file| file.delete())
    }

    fn is_renamed(&self) -> bool {
        self.file.draft.lock().is_none()
    }
}

/// Renames the draft that `checkpoint` names and removes any other. Returns whether there was one.
/// The files that it replaces are no longer listed, so recovery takes them for leftovers.
pub(crate) fn finish_interrupted(
    folder: &Folder,
    checkpoint: &Checkpoint,
    entries: &[Entry],
) -> Result<bool, LogError> {
    let is_listed = |swap: &Swapped| checkpoint.segments.iter().any(|it| it.base == swap.base);
    let decided = checkpoint.annex.compaction.last_swap.filter(is_listed);
    let drafts: Vec<_> = entries.iter().filter(|it| it.name.ends_with(DRAFT_SUFFIX)).collect();
    for path in drafts.iter().map(|entry| folder.path.join(&entry.name)) {
        // The checkpoint before this one may need the files as they are.
        folder.ledger.lock().sync_inheritance(folder)?;
        match decided.filter(|swap| swap.draft_path(folder) == path) {
            Some(swap) => swap.rename(folder)?,
            None => folder.remove(&path)?,
        }
    }
    Ok(!drafts.is_empty())
}
