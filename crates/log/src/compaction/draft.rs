//! The segment that is being written in place of one or more others.

use std::io::IoSlice;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use carril_disk::{File, Naming};
use carril_wire::batch::Header;
use carril_wire::{LeaderEpoch, Offset, Timestamp};

use super::{Source, Swap, Swapped};
use crate::LogError;
use crate::checkpoint::Extent;
use crate::segment::{Segment, SegmentFile};

const WRITE_BYTES: usize = 1 << 20;
/// As many as a batch's last offset delta can count.
const MAX_FILLED_OFFSETS: i64 = i32::MAX as i64;

/// Which segments may become one.
#[derive(Clone, Copy)]
pub(crate) struct Merging {
    pub(crate) max_bytes: usize,
    /// Retention goes by a segment's newest record, which must not keep much older ones alive.
    pub(crate) max_age_gap_ms: i64,
}

impl Merging {
    pub(crate) fn allows(self, earlier: &Extent, later: &Extent) -> bool {
        earlier.end == later.base
            && earlier.size + later.size <= self.max_bytes
            && later.begun.0.saturating_sub(earlier.begun.0) <= self.max_age_gap_ms
    }
}

pub(crate) struct Draft {
    name: Swapped,
    path: PathBuf,
    file: Arc<dyn File>,
    segment: Segment,
    index_interval: usize,
    begun: Timestamp,
    /// The segment's last bytes.
    unwritten: Vec<u8>,
    /// The offsets after those, which one filler will span.
    gap: Option<(Range<Offset>, LeaderEpoch)>,
    replaced: Vec<Arc<SegmentFile>>,
    replaced_bytes: usize,
    is_sealed: bool,
}

impl Draft {
    /// Blocks.
    pub(super) fn create(first: &Source) -> Result<Self, LogError> {
        let (folder, Extent { base, begun, .. }) = (&first.span.file.folder, first.extent);
        let name = Swapped { serial: first.serial, base };
        let (_inside, path) = (folder.enter()?, name.draft_path(folder));
        folder.remove(&path)?;
        Ok(Self {
            name,
            file: folder.open_or_create(&path)?,
            path,
            segment: Segment::found(folder, Extent::empty(base), 0),
            index_interval: first.span.index_interval,
            begun,
            unwritten: Vec::new(),
            gap: None,
            replaced: Vec::new(),
            replaced_bytes: 0,
            is_sealed: false,
        })
    }

    pub(super) fn size(&self) -> usize {
        self.segment.extent.size
    }

    /// What it has come to so far.
    pub(crate) fn extent(&self) -> Extent {
        let end = self.gap.as_ref().map_or(self.segment.extent.end, |(gap, _)| gap.end);
        Extent { end, begun: self.begun, ..self.segment.extent }
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.is_sealed
    }

    pub(crate) fn saved_bytes(&self) -> usize {
        self.replaced_bytes.saturating_sub(self.size())
    }

    pub(super) fn keep(&mut self, header: &Header, body: &[u8]) {
        self.fill_gap();
        self.push(header, body);
    }

    pub(super) fn skip(&mut self, header: &Header) {
        let (next, epoch) = (header.next_offset(), header.leader_epoch().unwrap_or_default());
        match &mut self.gap {
            Some((gap, of)) if *of == epoch && next.0 - gap.start.0 <= MAX_FILLED_OFFSETS => {
                gap.end = next;
            }
            _ => {
                self.fill_gap();
                self.gap = Some((header.base_offset()..next, epoch));
            }
        }
    }

    /// Takes note that all of `source` has been kept or skipped.
    pub(super) fn replaces(&mut self, source: &Source) {
        self.replaced.push(source.span.file.clone());
        self.replaced_bytes += source.extent.size;
    }

    /// Writes, if enough has gathered. Blocks.
    pub(super) fn spill(&mut self) -> Result<(), LogError> {
        if self.unwritten.len() < WRITE_BYTES { Ok(()) } else { self.write() }
    }

    /// Makes the bytes durable. Blocks.
    pub(super) fn seal(&mut self) -> Result<(), LogError> {
        self.fill_gap();
        self.write()?;
        self.file.sync().naming("sync", &self.path)?;
        self.is_sealed = true;
        Ok(())
    }

    /// The segment, which is read from the draft until the swap is finished.
    pub(crate) fn into_swap(self) -> (Segment, Swap) {
        let Self { name, file, mut segment, replaced, .. } = self;
        segment.fresh_from = segment.extent.size;
        *segment.file.draft.lock() = Some(file);
        let swap = Swap { name, file: segment.file.clone(), replaced };
        (segment, swap)
    }

    /// If this fails, the next draft or the next start removes the file. Blocks.
    pub(super) fn discard(self) {
        let folder = &self.segment.file.folder;
        drop(folder.enter().and_then(|_inside| folder.remove(&self.path)));
    }

    fn fill_gap(&mut self) {
        if let Some((offsets, epoch)) = self.gap.take() {
            self.push(&Header::filler(offsets, epoch), &[]);
        }
    }

    fn push(&mut self, header: &Header, body: &[u8]) {
        self.unwritten.extend_from_slice(header.bytes());
        self.unwritten.extend_from_slice(body);
        self.segment.push(header, self.index_interval, self.begun);
    }

    fn write(&mut self) -> Result<(), LogError> {
        let position = (self.size() - self.unwritten.len()) as u64;
        let written = self.file.write_at(&[IoSlice::new(&self.unwritten)], position);
        self.unwritten.clear();
        Ok(written.naming("write", &self.path)?)
    }
}
