//! A segment's sparse index, by offset and by time at once.
//!
//! Marks are only shortcuts. Any may be missing; a walk then starts further back and leaves new
//! ones behind. They gather in memory until a checkpoint merges them into a file, which is mapped.

use std::io::{ErrorKind, IoSlice};
use std::sync::Arc;

use bytes::Bytes;
use carril_disk::{Naming, remove_if_present};
use carril_wire::batch::Header;
use carril_wire::{Offset, Timestamp};
use parking_lot::Mutex;

use crate::folder::{Folder, Kind};
use crate::pool::Slot;
use crate::segment::Mapped;
use crate::{LogError, envelope};

const MARK_LEN: usize = 24;
/// Marks thin out as a segment grows: 1 GiB takes about 21,000, whatever its batches' size.
const THINNING: usize = 4096;
/// How many readers can each go on from where they stopped, without a search.
const CURSORS: usize = 8;

/// What a batch carries in place of a timestamp.
pub(crate) const UNDATED: Timestamp = Timestamp(-1);

/// The border before a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    pub(crate) offset: Offset,
    pub(crate) position: usize,
    /// The latest of the segment's batches before this border.
    pub(crate) max_timestamp: Timestamp,
}

impl Mark {
    pub(crate) fn origin(base: Offset) -> Self {
        Self { offset: base, position: 0, max_timestamp: UNDATED }
    }

    pub(crate) fn after(self, header: &Header) -> Self {
        Self {
            offset: header.next_offset(),
            position: self.position + header.size(),
            max_timestamp: self.max_timestamp.max(header.max_timestamp()),
        }
    }

    /// Whether this border is far enough past the mark at `previous` to be marked too.
    pub(crate) fn is_due(&self, previous: usize, interval: usize) -> bool {
        self.position.saturating_sub(previous) >= interval.max(previous / THINNING).max(1)
    }

    fn encode(&self) -> [[u8; 8]; 3] {
        [self.offset.0, self.position as i64, self.max_timestamp.0].map(i64::to_be_bytes)
    }

    fn decode(bytes: &[u8; MARK_LEN]) -> Self {
        let field = |index: usize| i64::from_be_bytes(bytes.as_chunks().0[index]);
        Self {
            offset: Offset(field(0)),
            position: field(1) as usize,
            max_timestamp: Timestamp(field(2)),
        }
    }
}

pub(crate) struct Index {
    folder: Arc<Folder>,
    base: Offset,
    memory: Mutex<Memory>,
    saved: Slot<Mapped>,
}

#[derive(Default)]
struct Memory {
    /// In order.
    unsaved: Vec<Mark>,
    /// Where reads ended, newest last.
    cursors: Vec<Mark>,
    has_file: bool,
}

/// The marks of an index file.
#[derive(Default)]
pub(crate) struct Saved(Bytes);

impl Saved {
    /// `is_before` must hold for the marks up to some point, and for none after it.
    pub(crate) fn last(&self, is_before: impl Fn(&Mark) -> bool) -> Option<Mark> {
        let marks = self.0.as_chunks().0;
        let count = marks.partition_point(|bytes| is_before(&Mark::decode(bytes)));
        marks[..count].last().map(Mark::decode)
    }

    fn of(mapped: Mapped) -> Self {
        Self(mapped.mapping.slice(envelope::HEAD_LEN..mapped.length))
    }
}

impl Index {
    pub(crate) fn new(folder: Arc<Folder>, base: Offset) -> Self {
        Self { folder, base, memory: Mutex::default(), saved: Slot::new() }
    }

    pub(crate) fn note_file(&self) {
        self.memory.lock().has_file = true;
    }

    pub(crate) fn add(&self, mark: Mark) {
        let unsaved = &mut self.memory.lock().unsaved;
        // Appends come here all the time, and a search would touch memory that has gone cold.
        if unsaved.last().is_none_or(|last| last.position < mark.position) {
            unsaved.push(mark);
        } else if let Err(place) = unsaved.binary_search_by_key(&mark.position, |m| m.position) {
            unsaved.insert(place, mark);
        }
    }

    pub(crate) fn add_cursor(&self, mark: Mark) {
        let cursors = &mut self.memory.lock().cursors;
        cursors.retain(|known| *known != mark);
        if cursors.len() == CURSORS {
            cursors.remove(0);
        }
        cursors.push(mark);
    }

    pub(crate) fn cursor_at(&self, offset: Offset) -> Option<Mark> {
        self.memory.lock().cursors.iter().rev().find(|mark| mark.offset == offset).copied()
    }

    /// The last mark in memory for which `is_before` holds, and the one after it.
    pub(crate) fn around(&self, is_before: impl Fn(&Mark) -> bool) -> [Option<Mark>; 2] {
        let unsaved = &self.memory.lock().unsaved;
        let (before, after) = unsaved.split_at(unsaved.partition_point(is_before));
        [before.last().copied(), after.first().copied()]
    }

    /// A reader from before a cut may leave marks past `size`, which do not count.
    pub(crate) fn unsaved(&self, size: usize) -> usize {
        self.memory.lock().unsaved.partition_point(|mark| mark.position <= size)
    }

    /// Drops all marks, after one of them proved wrong.
    pub(crate) fn forget(&self) {
        *self.memory.lock() = Memory::default();
    }

    /// The file's marks, or none if getting them would block.
    pub(crate) fn saved_if_warm(&self) -> Saved {
        let mapped = self.memory.lock().has_file.then(|| self.saved.get()).flatten();
        let warm = mapped.filter(|mapped| mapped.mapping.is_resident(0..mapped.length));
        warm.map(Saved::of).unwrap_or_default()
    }

    /// The file's marks, or none if it is missing or damaged. Blocks.
    pub(crate) fn saved(&self) -> Result<Saved, LogError> {
        if !self.memory.lock().has_file {
            return Ok(Saved::default());
        }
        let mapped = self.saved.get().map_or_else(|| self.map(), |mapped| Ok(Some(mapped)))?;
        let loaded = mapped.filter(|mapped| mapped.mapping.load(0..mapped.length).is_ok());
        self.memory.lock().has_file &= loaded.is_some();
        Ok(loaded.map(Saved::of).unwrap_or_default())
    }

    fn map(&self) -> Result<Option<Mapped>, LogError> {
        let path = self.folder.path_of(self.base, Kind::Index);
        let file = match self.folder.disk().open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.naming("open", &path)?,
        };
        let length = file.size().naming("read", &path)? as usize;
        let mapping = file.map(length.max(1)).naming("map", &path)?;
        let is_sound = mapping.load(0..length).is_ok()
            && envelope::unwrap(&mapping.clone().slice(0..length))
                .is_ok_and(|marks| envelope::HEAD_LEN + marks.len() == length);
        let mapped = is_sound.then_some(Mapped { mapping, length });
        Ok(mapped.inspect(|mapped| self.folder.store.0.mappings.fill(&self.saved, mapped.clone())))
    }

    /// Moves the marks up to `durable_size` into the file. It is replaced, never changed, because
    /// readers may have it mapped; and not synced, because its checksum tells if it was torn.
    pub(crate) fn save(&self, durable_size: usize) -> Result<(), LogError> {
        let mut marks: Vec<_> = self.saved()?.0.as_chunks().0.iter().map(Mark::decode).collect();
        marks.extend(&self.memory.lock().unsaved);
        marks.retain(|mark| mark.position <= durable_size);
        marks.sort_by_key(|mark| mark.position);
        marks.dedup_by_key(|mark| mark.position);
        let fields: Vec<_> = marks.iter().flat_map(Mark::encode).collect();
        self.write(&envelope::wrap(fields.as_flattened()))?;
        let has_file = self.map()?.is_some();
        let mut memory = self.memory.lock();
        memory.has_file = has_file;
        memory.unsaved.retain(|mark| mark.position > durable_size);
        memory.unsaved.shrink_to_fit();
        Ok(())
    }

    fn write(&self, bytes: &[u8]) -> Result<(), LogError> {
        let (disk, draft) = (self.folder.disk(), self.folder.path_of(self.base, Kind::IndexDraft));
        remove_if_present(disk, &draft)?;
        let file = disk.create(&draft).naming("create", &draft)?;
        file.write_at(&[IoSlice::new(bytes)], 0).naming("write", &draft)?;
        let path = self.folder.path_of(self.base, Kind::Index);
        Ok(disk.rename(&draft, &path).naming("rename", &draft)?)
    }

    /// Drops the marks in memory that a cut to `size` has made meaningless.
    pub(crate) fn cut(&self, size: usize) {
        let mut memory = self.memory.lock();
        memory.unsaved.retain(|mark| mark.position <= size);
        memory.cursors.clear();
    }
}
