//! A run of batches with consecutive offsets, and the files that hold it.
//!
//! Batches of a segment are never rewritten. A segment that is cut is closed for good, and its file
//! shrinks only when nobody reads it.

use std::io::IoSlice;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use carril_disk::{DiskError, File, Mapping, Naming, read_file};
use carril_wire::batch::Header;
use carril_wire::{Offset, Timestamp};
use parking_lot::Mutex;

use crate::aborts::Aborts;
use crate::checkpoint::Extent;
use crate::folder::{Folder, Kind};
use crate::index::{Index, Mark, UNDATED};
use crate::pool::Slot;
use crate::state::State;
use crate::{LogError, envelope, padding};

/// A segment that takes this much between checkpoints is padded, and has its blocks reserved ahead.
const BUSY_BYTES: usize = 1 << 20;
const MAX_RESERVED_BYTES: usize = 8 << 20;

/// A segment as its log sees it.
pub(crate) struct Segment {
    pub(crate) extent: Extent,
    pub(crate) file: Arc<SegmentFile>,
    /// Bytes from here on were written since the last checkpoint, so they are surely in memory.
    pub(crate) fresh_from: usize,
    /// Bytes from here on had their checksums checked in this run.
    pub(crate) trusted_from: usize,
    pub(crate) aborts: Aborts,
    last_marked: usize,
    /// How far this run has reserved the file's blocks.
    reserved: usize,
    /// If that is past the last batch, where the zeros behind it end, and the file with them.
    pub(crate) padded: usize,
}

/// The part of a segment that its log shares with readers and jobs.
pub(crate) struct SegmentFile {
    pub(crate) folder: Arc<Folder>,
    pub(crate) base: Offset,
    pub(crate) index: Index,
    /// Where the file was found to end too early, or else `usize::MAX`.
    pub(crate) readable: usize,
    /// How far the checksums of bytes from an earlier run have been checked.
    pub(crate) scrubbed: Mutex<Mark>,
    /// Whether the file still holds bytes that were cut from the segment, padding, or blocks reserved in vain.
    pub(crate) has_overhang: AtomicBool,
    /// The state at `base`, until it is in its file.
    unsaved_opening: Mutex<Option<Vec<u8>>>,
    /// The file of a compacted segment, until it has the segment's name.
    pub(crate) draft: Mutex<Option<Arc<dyn File>>>,
    is_retired: AtomicBool,
    handle: Slot<Arc<dyn File>>,
    mapping: Slot<Mapped>,
}

#[derive(Clone)]
pub(crate) struct Mapped {
    pub(crate) mapping: Arc<dyn Mapping>,
    pub(crate) length: usize,
}

impl Extent {
    pub(crate) fn empty(base: Offset) -> Self {
        Self { base, end: base, size: 0, max_timestamp: UNDATED, begun: UNDATED }
    }

    /// The time from which its age counts.
    pub(crate) fn dated(&self) -> Timestamp {
        Timestamp::from_wire(self.max_timestamp.0).unwrap_or(self.begun)
    }

    pub(crate) fn tail(&self) -> Mark {
        Mark { offset: self.end, position: self.size, max_timestamp: self.max_timestamp }
    }

    pub(crate) fn end_at(&mut self, tail: Mark) {
        (self.end, self.size, self.max_timestamp) =
            (tail.offset, tail.position, tail.max_timestamp);
    }
}

impl Segment {
    /// A segment with no batches. Its file is created when it is first needed.
    pub(crate) fn begin(folder: &Arc<Folder>, base: Offset, opening: &State) -> Self {
        let segment = Self::found(folder, Extent::empty(base), 0);
        if base > Offset(0) {
            *segment.file.unsaved_opening.lock() = Some(envelope::encode(opening));
        }
        segment
    }

    /// A segment that should have `extent`, and whose file has `file_size` bytes.
    pub(crate) fn found(folder: &Arc<Folder>, extent: Extent, file_size: usize) -> Self {
        let Extent { base, size, .. } = extent;
        let file = Arc::new(SegmentFile {
            folder: folder.clone(),
            base,
            index: Index::new(folder.clone(), base),
            readable: if file_size < size { file_size } else { usize::MAX },
            scrubbed: Mutex::new(Mark::origin(base)),
            has_overhang: AtomicBool::new(false),
            unsaved_opening: Mutex::default(),
            draft: Mutex::default(),
            is_retired: AtomicBool::new(false),
            handle: Slot::new(),
            mapping: Slot::new(),
        });
        let (aborts, last_marked, reserved, padded) = Default::default();
        let (fresh_from, trusted_from) = (size, size);
        Self { extent, file, fresh_from, trusted_from, aborts, last_marked, reserved, padded }
    }

    /// Takes note of a batch that has been written at the end.
    pub(crate) fn push(&mut self, header: &Header, index_interval: usize, now: Timestamp) {
        let border = self.extent.tail();
        if border.position == 0 {
            self.extent.begun = now;
        } else if border.is_due(self.last_marked, index_interval) {
            self.file.index.add(border);
            self.last_marked = border.position;
        }
        self.extent.end_at(border.after(header));
    }

    /// Writes at the end of a segment that may grow to `limit`, or leaves its batches as they were.
    pub(crate) fn write(
        &mut self,
        [head, body]: [&[u8]; 2],
        first_batch: usize,
        limit: usize,
    ) -> Result<(), LogError> {
        let range = self.extent.size..self.extent.size + head.len() + body.len();
        let wants_padding = range.end > self.padded && self.fresh_bytes() >= BUSY_BYTES;
        let zeros = if wants_padding { padding::behind(&range, limit) } else { &[] };
        if !zeros.is_empty() {
            match self.write_parts(&[head, body, zeros].map(IoSlice::new), first_batch) {
                // The batches alone may still fit.
                Err(LogError::Full(_)) => {}
                written => return written.map(|()| self.padded = range.end + zeros.len()),
            }
        }
        self.write_parts(&[head, body].map(IoSlice::new), first_batch)
    }

    fn write_parts(&mut self, parts: &[IoSlice<'_>], first_batch: usize) -> Result<(), LogError> {
        let file = self.file.writable(self.extent.size)?;
        let Err(source) = file.write_at(parts, self.extent.size as u64) else { return Ok(()) };
        self.padded = 0;
        self.undo_write(&*file, first_batch).map_err(|error| self.file.folder.fail(error))?;
        Err(DiskError { action: "write", path: self.file.path(), source }.into())
    }

    fn fresh_bytes(&self) -> usize {
        self.extent.size.saturating_sub(self.fresh_from)
    }

    /// Where the last batch ends, or the padding behind it.
    pub(crate) fn file_end(&self) -> usize {
        self.padded.max(self.extent.size)
    }

    /// Whether the file has padding or reserved blocks.
    pub(crate) fn has_slack(&self) -> bool {
        self.file_end().max(self.reserved) > self.extent.size
    }

    /// No reader holds any of it.
    pub(crate) fn shed_slack(&mut self) -> Result<(), LogError> {
        self.file.shave(self.extent.size)?;
        self.forget_slack();
        Ok(())
    }

    fn forget_slack(&mut self) {
        (self.padded, self.reserved) = (0, 0);
    }

    fn undo_write(&self, file: &dyn File, first_batch: usize) -> Result<(), DiskError> {
        let (path, size) = (self.file.path(), self.extent.size);
        let written = (file.size().naming("read", &path)? as usize).saturating_sub(size);
        file.truncate(size as u64).naming("truncate", &path)?;
        // A whole batch could come back after a power cut, in place of the next one written.
        if written >= first_batch { file.sync().naming("sync", &path) } else { Ok(()) }
    }

    /// Has a busy file's next blocks, up to `limit`, allocated in one piece on another thread.
    /// Otherwise the file system accounts for each as it is written.
    pub(crate) fn reserve_ahead(&mut self, limit: usize) {
        let size = self.extent.size;
        let ahead = self.fresh_bytes().min(MAX_RESERVED_BYTES);
        let range = self.reserved.max(size)..(size + ahead).min(limit);
        if ahead >= BUSY_BYTES
            && range.len() >= ahead / 2
            && let Some(file) = self.file.handle.get()
        {
            self.reserved = range.end;
            let reserve = move || file.reserve(range.start as u64..range.end as u64);
            self.file.folder.disk().offload(Box::new(reserve));
        }
    }

    /// For a segment that takes no more batches: a checkpoint gives back the blocks that it has not used.
    pub(crate) fn close(&mut self) {
        self.file.has_overhang.fetch_or(self.has_slack(), SeqCst);
        self.forget_slack();
    }

    /// The segment must take no more batches afterwards.
    pub(crate) fn cut(&mut self, at: Mark) {
        self.extent.end_at(at);
        self.forget_slack();
        self.trusted_from = self.trusted_from.min(at.position);
        self.aborts.cut(at.offset);
        self.file.index.cut(at.position);
        self.file.has_overhang.store(true, SeqCst);
    }

    pub(crate) fn is_scrubbed(&self) -> bool {
        self.file.scrubbed.lock().position >= self.trusted_from
    }

    /// Whether the file can shrink now. Later readers see only what stays.
    pub(crate) fn can_shave(&self) -> bool {
        self.file.has_overhang.load(SeqCst) && Arc::strong_count(&self.file) == 1
    }
}

impl SegmentFile {
    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path_of(self.base, Kind::Records)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.handle.get().is_some()
    }

    /// From now on the file's name may be gone, or mean another file.
    pub(crate) fn retire(&self) {
        self.is_retired.store(true, SeqCst);
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.is_retired.load(SeqCst)
    }

    pub(crate) fn open(&self) -> Result<Arc<dyn File>, LogError> {
        self.handle_or(|| {
            if let Some(draft) = self.draft.lock().clone() {
                return Ok(draft);
            }
            let path = self.path();
            let opened = self.folder.disk().open(&path);
            // Checked afterwards: a name that is still ours was ours during the call too.
            self.folder.check_open()?;
            if self.is_retired() { Err(LogError::Stale) } else { Ok(opened.naming("open", &path)?) }
        })
    }

    /// Opens the file of a segment of `size` bytes, creating it if that is none.
    pub(crate) fn writable(&self, size: usize) -> Result<Arc<dyn File>, LogError> {
        if size > 0 { self.open() } else { self.handle_or(|| self.create()) }
    }

    fn create(&self) -> Result<Arc<dyn File>, LogError> {
        let _inside = self.folder.enter()?;
        // Without a checkpoint, recovery takes the first file that it finds for the log's start.
        if self.base > Offset(0) && !self.folder.has_checkpoint.load(SeqCst) {
            self.folder.sync_dir(&self.folder.path)?;
        }
        self.folder.open_or_create(&self.path())
    }

    fn handle_or(
        &self,
        open: impl FnOnce() -> Result<Arc<dyn File>, LogError>,
    ) -> Result<Arc<dyn File>, LogError> {
        let keep =
            |file: &Arc<dyn File>| self.folder.store.0.files.fill(&self.handle, file.clone());
        self.handle.get().map_or_else(|| open().inspect(keep), Ok)
    }

    /// The mapping, if there is one that covers `size` bytes.
    pub(crate) fn mapped(&self, size: usize) -> Option<Arc<dyn Mapping>> {
        self.mapping.get().filter(|mapped| mapped.length >= size).map(|mapped| mapped.mapping)
    }

    pub(crate) fn map(&self, length: usize) -> Result<Arc<dyn Mapping>, LogError> {
        let mapping = self.open()?.map(length).naming("map", &self.path())?;
        let mapped = Mapped { mapping: mapping.clone(), length };
        self.folder.store.0.mappings.fill(&self.mapping, mapped);
        Ok(mapping)
    }

    /// A failure ends all writing, as the system may have dropped the pages that it could not write.
    pub(crate) fn sync(&self) -> Result<(), LogError> {
        self.open()?.sync().naming("sync", &self.path()).map_err(|error| self.folder.fail(error))
    }

    pub(crate) fn shave(&self, size: usize) -> Result<(), LogError> {
        if size <= self.readable {
            self.writable(size)?.truncate(size as u64).naming("truncate", &self.path())?;
        }
        self.has_overhang.store(false, SeqCst);
        Ok(())
    }

    /// The state at the segment's base, unless its snapshot is missing or damaged.
    pub(crate) fn opening_state(&self) -> Result<Option<State>, LogError> {
        if self.base == Offset(0) {
            return Ok(Some(State::default()));
        }
        let unsaved = self.unsaved_opening.lock().clone();
        let path = self.folder.path_of(self.base, Kind::OpeningState);
        let bytes = if unsaved.is_some() { unsaved } else { read_file(self.folder.disk(), &path)? };
        Ok(bytes.and_then(|bytes| envelope::decode(&bytes).ok()))
    }

    pub(crate) fn save_opening_state(&self) -> Result<(), LogError> {
        let Some(bytes) = self.unsaved_opening.lock().clone() else { return Ok(()) };
        self.folder.overwrite(&self.folder.path_of(self.base, Kind::OpeningState), &bytes)?;
        *self.unsaved_opening.lock() = None;
        Ok(())
    }

    /// Retires the file and closes it.
    pub(crate) fn let_go(&self) {
        self.retire();
        // The last close frees the file's pages, which must not be left to a holder of the log's lock.
        drop((self.handle.take(), self.mapping.take()));
    }

    pub(crate) fn delete(&self) -> Result<(), LogError> {
        self.let_go();
        let remove = |kind| self.folder.remove(&self.folder.path_of(self.base, kind));
        Kind::ALL.into_iter().try_for_each(remove)
    }
}
