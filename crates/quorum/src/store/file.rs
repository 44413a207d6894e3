//! The log file: two marks, then frames, then zeros that reserve space for more.
//!
//! A frame is a little-endian `u32` length and a sealed [`Record`]. A mark is a sealed file offset
//! up to which the frames are known to be synced. It is what tells a torn tail from damage. A mark
//! is written after each sync and made durable by the next, so it costs no sync of its own; the two
//! take turns, so that a torn one leaves the other.

use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carril_disk::{Disk, DiskError, File, Naming, remove_if_present};

use super::LOG_FILE;
use super::contents::{Contents, Record};
use super::recovery::{damaged, unreadable};
use super::room::RESERVE;
use crate::OpenError;
use crate::envelope::{Flaw, seal, unseal};

const MARK_BYTES: usize = 13;
const HEADER_BYTES: usize = 2 * MARK_BYTES;
/// How much more than needed the file grows, so that few syncs have to record a new size.
const GROWTH: usize = 64 << 10;

pub(super) struct LogFile {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    file: Arc<dyn File>,
    /// The temporary name that a new file has until its first sync.
    draft: Option<PathBuf>,
    end: usize,
    size: usize,
    next_mark: usize,
}

pub(super) fn frame(record: &Record) -> Vec<u8> {
    let sealed = seal(record);
    [&(sealed.len() as u32).to_le_bytes(), sealed.as_slice()].concat()
}

fn mark(synced: usize) -> Vec<u8> {
    seal(&(synced as u64).to_le_bytes())
}

impl LogFile {
    /// Writes a file that will replace the log at its first [`LogFile::append`].
    pub fn draft(disk: Arc<dyn Disk>, dir: &Path, frames: &[u8]) -> Result<Self, DiskError> {
        let path = draft_path(dir);
        remove_if_present(&*disk, &path)?;
        let file = disk.create(&path).naming("create", &path)?;
        let end = HEADER_BYTES + frames.len();
        let bytes = [&mark(end), &mark(end), frames, &vec![0; RESERVE + GROWTH]].concat();
        file.write_at(&[IoSlice::new(&bytes)], 0).naming("write", &path)?;
        let (dir, draft) = (dir.to_owned(), Some(path));
        Ok(Self { disk, dir, file, draft, end, size: bytes.len(), next_mark: 0 })
    }

    /// Opens the log that `scan` describes, and makes what was read from it durable.
    pub fn resume(disk: Arc<dyn Disk>, dir: &Path, scan: &Scan<'_>) -> Result<Self, DiskError> {
        let path = dir.join(LOG_FILE);
        let file = disk.open(&path).naming("open", &path)?;
        let Scan { bytes, synced, end, next_mark, .. } = *scan;
        let size = bytes.len();
        let mut log = Self { disk, dir: dir.to_owned(), file, draft: None, end, size, next_mark };
        let written = bytes.iter().rposition(|&byte| byte != 0).map_or(end, |at| end.max(at + 1));
        if written > synced {
            // Frames past the mark are written again, as they may come from a failed sync. A torn
            // tail is erased, or an old frame could reappear behind a new one.
            log.write(&[&bytes[synced..end], &vec![0; written - end]].concat(), synced)?;
            log.append(&[])?;
        }
        if written > end {
            let (path, bytes) = (path.display(), written - end);
            tracing::warn!(%path, bytes, "cut an unfinished write from the quorum's log");
        }
        Ok(log)
    }

    /// The bytes that can be appended without asking the file system for space.
    pub fn room(&self) -> usize {
        self.size.saturating_sub(self.end)
    }

    /// Makes `room` if the disk allows, and otherwise as much as it does.
    pub fn reserve(&mut self, room: usize) -> Result<(), DiskError> {
        if self.room() >= room {
            return Ok(());
        }
        let zeros = vec![0; room + GROWTH - self.room()];
        match self.write(&zeros, self.size.max(self.end)) {
            Err(error) if !error.awaits_space() => return Err(error),
            _ => {}
        }
        self.size = self.file.size().naming("measure", &self.path())? as usize;
        Ok(())
    }

    /// Writes and syncs `frames`. If the disk is full, the call may be repeated.
    pub fn append(&mut self, frames: &[u8]) -> Result<(), DiskError> {
        self.reserve(frames.len() + RESERVE)?;
        self.write(frames, self.end)?;
        self.file.sync().naming("sync", &self.path())?;
        self.publish()?;
        self.end += frames.len();
        match self.write(&mark(self.end), self.next_mark * MARK_BYTES) {
            Ok(()) => self.next_mark ^= 1,
            Err(error) if error.awaits_space() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Replaces the file with one that holds just `contents`. A full disk leaves it as it is.
    pub fn rewrite(&mut self, contents: &Contents, room: usize) -> Result<(), DiskError> {
        let frames: Vec<_> = contents.records().map(|record| frame(&record)).collect();
        let draft = Self::draft(self.disk.clone(), &self.dir, &frames.concat());
        let published = draft.and_then(|mut log| {
            log.reserve(room)?;
            log.append(&[]).map(|()| log)
        });
        match published {
            Ok(log) => *self = log,
            Err(error) if error.awaits_space() => {
                remove_if_present(&*self.disk, &draft_path(&self.dir))?
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<(), DiskError> {
        let Some(draft) = &self.draft else { return Ok(()) };
        // First, so that whoever finds a log knows that its folder is durable.
        if let Some(parent) = self.dir.parent().filter(|parent| *parent != Path::new("")) {
            self.disk.sync_dir(parent).naming("sync", parent)?;
        }
        self.disk.rename(draft, &self.dir.join(LOG_FILE)).naming("rename", draft)?;
        self.draft = None;
        self.disk.sync_dir(&self.dir).naming("sync", &self.dir)
    }

    fn write(&self, bytes: &[u8], position: usize) -> Result<(), DiskError> {
        self.file.write_at(&[IoSlice::new(bytes)], position as u64).naming("write", &self.path())
    }

    fn path(&self) -> PathBuf {
        self.draft.clone().unwrap_or_else(|| self.dir.join(LOG_FILE))
    }
}

fn draft_path(dir: &Path) -> PathBuf {
    dir.join(LOG_FILE).with_added_extension("tmp")
}

/// What a log file's bytes hold.
pub(super) struct Scan<'a> {
    pub contents: Contents,
    bytes: &'a [u8],
    synced: usize,
    end: usize,
    next_mark: usize,
}

impl<'a> Scan<'a> {
    pub fn of(bytes: &'a [u8], path: &Path) -> Result<Self, OpenError> {
        let (synced, next_mark) = match [0, 1].map(|slot| read_mark(bytes, slot)) {
            [Ok(first), Ok(second)] => (first.max(second), usize::from(first > second)),
            [Ok(first), Err(Flaw::Checksum)] => (first, 1),
            [Err(Flaw::Checksum), Ok(second)] => (second, 0),
            [Err(Flaw::Checksum), Err(flaw)] | [Err(flaw), _] | [_, Err(flaw)] => {
                return Err(unreadable(path, flaw, 0));
            }
        };
        let (mut contents, mut end) = (Contents::default(), HEADER_BYTES);
        while let Some((record, length)) = read_frame(bytes, end, path)? {
            contents.apply(record);
            end += length;
        }
        if end < synced {
            let reason = format!("it was synced up to byte {synced}, but breaks off at byte {end}");
            return Err(damaged(path, reason));
        }
        Ok(Self { contents, bytes, synced, end, next_mark })
    }

    /// Where the frames end, if more than zeros follows them.
    pub fn torn_from(&self) -> Option<usize> {
        self.bytes[self.end..].iter().any(|&byte| byte != 0).then_some(self.end)
    }
}

fn read_mark(bytes: &[u8], slot: usize) -> Result<usize, Flaw> {
    let header = bytes.get(..HEADER_BYTES).ok_or(Flaw::Checksum)?;
    let synced = unseal(&header[slot * MARK_BYTES..][..MARK_BYTES])?;
    usize::try_from(u64::from_le_bytes(synced)).map_err(|_| Flaw::Shape)
}

/// The record at `position` and the length of its frame, if a whole one stands there.
fn read_frame(
    bytes: &[u8],
    position: usize,
    path: &Path,
) -> Result<Option<(Record, usize)>, OpenError> {
    let Some((length, rest)) = bytes[position..].split_first_chunk() else { return Ok(None) };
    let Some(sealed) = rest.get(..u32::from_le_bytes(*length) as usize) else { return Ok(None) };
    match unseal(sealed) {
        Ok(record) => Ok(Some((record, length.len() + sealed.len()))),
        Err(Flaw::Checksum) => Ok(None),
        Err(flaw) => Err(unreadable(path, flaw, position)),
    }
}
