//! The record of what is durable in a log: its recovery point, its segments and its state there.
//!
//! Two files are overwritten in turn, so a checkpoint takes one sync and a torn one costs nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;

use carril_disk::{Naming, read_file};
use carril_wire::{Offset, Timestamp};
use serde::{Deserialize, Serialize};

use crate::LogError;
use crate::aborts::Aborts;
use crate::compaction::Progress;
use crate::envelope::{self, Unreadable};
use crate::folder::Folder;
use crate::state::{self, State};

pub(crate) const FILES: [&str; 2] = ["checkpoint.0", "checkpoint.1"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) sequence: u64,
    pub(crate) beyond: Beyond,
    pub(crate) start: Offset,
    pub(crate) committed: Offset,
    /// Never empty. The end of the last is the recovery point.
    pub(crate) segments: Vec<Extent>,
    pub(crate) state: State,
    #[serde(skip)]
    pub(crate) annex: Annex,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Annex {
    /// Of the segments that have any, by base.
    pub(crate) aborts: BTreeMap<Offset, Aborts>,
    pub(crate) compaction: Progress,
}

impl envelope::Stored for Checkpoint {
    type Annex = (state::Annex, Annex);

    fn annex(&self) -> Self::Annex {
        (self.state.annex.clone(), self.annex.clone())
    }

    fn attach(&mut self, annex: Self::Annex) {
        (self.state.annex, self.annex) = annex;
    }
}

/// What recovery is to make of bytes that the checkpoint does not list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Beyond {
    /// They are later appends.
    Appends,
    /// They were being cut.
    Void,
}

/// What is known of a segment without opening it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) base: Offset,
    pub(crate) end: Offset,
    pub(crate) size: usize,
    pub(crate) max_timestamp: Timestamp,
    /// When the first batch was appended.
    pub(crate) begun: Timestamp,
}

impl Checkpoint {
    pub(crate) fn end(&self) -> Offset {
        self.segments.last().map_or(self.start, |last| last.end)
    }
}

/// The readable checkpoints, oldest first.
pub(crate) fn read_all(folder: &Folder) -> Result<Vec<Checkpoint>, LogError> {
    let mut found = Vec::new();
    for path in FILES.map(|name| folder.path.join(name)) {
        let bytes = read_file(folder.disk(), &path)?.unwrap_or_default();
        match envelope::decode::<Checkpoint>(&bytes) {
            Ok(checkpoint) if !checkpoint.segments.is_empty() => found.push(checkpoint),
            Ok(_) | Err(Unreadable::Damaged) => {}
            Err(Unreadable::Version(version)) => {
                return Err(LogError::NewerFormat { path, version });
            }
        }
    }
    found.sort_by_key(|checkpoint| checkpoint.sequence);
    Ok(found)
}

/// What one sync leaves for the next.
#[derive(Default)]
pub(crate) struct Ledger {
    /// That of the newest checkpoint on disk.
    sequence: Option<u64>,
    has_synced_in_this_run: bool,
    /// The newest checkpoint job that has run. An older one would take its work back.
    pub(crate) ticket: u64,
}

impl Ledger {
    pub(crate) fn resume(&mut self, folder: &Folder, newest: &Checkpoint) {
        self.sequence = Some(newest.sequence);
        folder.has_checkpoint.store(true, SeqCst);
    }

    /// A process that crashed may have left the folder's own name or its last checkpoint unsynced.
    /// The name is synced before any checkpoint is written.
    pub(crate) fn sync_inheritance(&mut self, folder: &Folder) -> Result<(), LogError> {
        match self.sequence.map(|sequence| path_for(folder, sequence)) {
            _ if self.has_synced_in_this_run => {}
            None => folder.sync_dir(&folder.store.0.root)?,
            Some(path) => {
                let file = folder.disk().open(&path).naming("open", &path)?;
                file.sync().naming("sync", &path).map_err(|error| folder.fail(error))?;
            }
        }
        self.has_synced_in_this_run = true;
        Ok(())
    }

    /// All that `checkpoint` lists must be durable.
    pub(crate) fn write(
        &mut self,
        folder: &Folder,
        checkpoint: &mut Checkpoint,
    ) -> Result<(), LogError> {
        checkpoint.sequence = self.sequence.map_or(0, |last| last.wrapping_add(1));
        folder.overwrite(&path_for(folder, checkpoint.sequence), &envelope::encode(checkpoint))?;
        folder.sync_names()?;
        self.resume(folder, checkpoint);
        Ok(())
    }
}

fn path_for(folder: &Folder, sequence: u64) -> PathBuf {
    folder.path.join(FILES[(sequence % 2) as usize])
}
