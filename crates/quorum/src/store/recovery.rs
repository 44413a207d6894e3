//! Reads the quorum's folder at start, and checks that its two files belong together.

use std::path::Path;
use std::sync::Arc;

use carril_disk::{Disk, Naming, read_file};

use super::contents::{Contents, Record};
use super::file::{LogFile, Scan};
use super::{LOG_FILE, SNAPSHOT_FILE};
use crate::OpenError;
use crate::envelope::{Flaw, unseal};
use crate::format::{Image, Position};
use crate::raft::Snapshot;

pub(super) const LOG_LOST: &str = "it is missing, although there is a snapshot";
pub(super) const SNAPSHOT_LOST: &str = "it is missing, or ends before the log begins";

pub(super) struct Recovered {
    pub file: LogFile,
    pub contents: Contents,
    pub snapshot: Option<Snapshot>,
    /// What the log still lacks to agree with the snapshot.
    pub repairs: Vec<Record>,
}

pub(super) fn recover(disk: Arc<dyn Disk>, dir: &Path) -> Result<Recovered, OpenError> {
    let (log_path, snapshot_path) = (dir.join(LOG_FILE), dir.join(SNAPSHOT_FILE));
    let snapshot = read_snapshot(&*disk, &snapshot_path)?;
    let Some(bytes) = read_file(&*disk, &log_path)? else {
        return match snapshot {
            None => start_blank(disk, dir),
            Some(_) => Err(damaged(&log_path, LOG_LOST)),
        };
    };
    let scan = Scan::of(&bytes, &log_path)?;
    let covered = snapshot.as_ref().and_then(|it| it.meta.last_log_id).map(Position::from);
    if covered < scan.contents.purged {
        return Err(damaged(&snapshot_path, SNAPSHOT_LOST));
    }
    // The last run may have ended between renaming a file and syncing the folder.
    disk.sync_dir(dir).naming("sync", dir)?;
    let file = LogFile::resume(disk, dir, &scan)?;
    let repairs = repairs(&scan.contents, covered);
    Ok(Recovered { file, contents: scan.contents, snapshot, repairs })
}

fn start_blank(disk: Arc<dyn Disk>, dir: &Path) -> Result<Recovered, OpenError> {
    disk.create_dir(dir).naming("create", dir)?;
    let file = LogFile::draft(disk, dir, &[])?;
    Ok(Recovered { file, contents: Contents::default(), snapshot: None, repairs: Vec::new() })
}

fn read_snapshot(disk: &dyn Disk, path: &Path) -> Result<Option<Snapshot>, OpenError> {
    let Some(sealed) = read_file(disk, path)? else { return Ok(None) };
    let image: Image = unseal(&sealed).map_err(|flaw| unreadable(path, flaw, 0))?;
    Ok(Some(Snapshot { meta: image.meta(), snapshot: sealed.into() }))
}

/// A crash can fall between saving a leader's snapshot and dropping the log that it supersedes.
pub(super) fn repairs(contents: &Contents, covered: Option<Position>) -> Vec<Record> {
    match covered {
        Some(last) if covered != contents.purged && !contents.holds(last) => {
            vec![Record::Truncate(last.index), Record::Purge(last)]
        }
        _ => Vec::new(),
    }
}

pub(super) fn damaged(path: &Path, reason: impl Into<String>) -> OpenError {
    OpenError::Damaged { path: path.to_owned(), reason: reason.into() }
}

pub(super) fn unreadable(path: &Path, flaw: Flaw, position: usize) -> OpenError {
    match flaw {
        Flaw::Version(version) => OpenError::Newer { path: path.to_owned(), version },
        Flaw::Checksum => damaged(path, format!("the data at byte {position} fails its checksum")),
        Flaw::Shape => damaged(path, format!("the data at byte {position} cannot be decoded")),
    }
}
