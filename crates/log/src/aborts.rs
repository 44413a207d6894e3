//! The transactions that each segment's markers abort, which a reader of committed data must skip.
//!
//! The active segment's are in memory and in the checkpoint. A closed segment's are in a file, which
//! is rebuilt from the segment if it is missing or was made for other bytes.

use std::ops::Range;

use carril_disk::read_file;
use carril_wire::{Offset, ProducerId};
use serde::{Deserialize, Serialize};

use crate::folder::Kind;
use crate::segment::SegmentFile;
use crate::state::History;
use crate::walk::Span;
use crate::{LogError, envelope};

/// A segment with this many is closed, which bounds both the memory and the file.
const MAX_HELD: usize = 16_384;

/// A transaction whose records, from `first` up to `marker`, do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aborted {
    pub producer: ProducerId,
    pub first: Offset,
    pub marker: Offset,
}

impl Aborted {
    pub(crate) fn overlaps(&self, offsets: &Range<Offset>) -> bool {
        self.marker >= offsets.start && self.first < offsets.end
    }
}

/// One segment's aborted transactions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Aborts {
    /// In the order of their markers.
    Held(Vec<Aborted>),
    /// None begins before this offset.
    Filed(Offset),
}

impl Default for Aborts {
    fn default() -> Self {
        Self::Held(Vec::new())
    }
}

impl Aborts {
    pub(crate) fn held(&self) -> &[Aborted] {
        match self {
            Self::Held(list) => list,
            Self::Filed(_) => &[],
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.held().len() >= MAX_HELD
    }

    pub(crate) fn push(&mut self, aborted: Aborted) {
        match self {
            Self::Held(list) => list.push(aborted),
            Self::Filed(earliest) => *earliest = aborted.first.min(*earliest),
        }
    }

    pub(crate) fn cut(&mut self, end: Offset) {
        if let Self::Held(list) = self {
            list.retain(|aborted| aborted.marker < end);
        }
    }

    /// What stays in memory of a closed segment, or of any piece of it.
    pub(crate) fn filed(&self) -> Self {
        let earliest = match self {
            Self::Held(list) => list.iter().map(|aborted| aborted.first).min(),
            Self::Filed(earliest) => Some(*earliest),
        };
        earliest.map_or_else(Self::default, Self::Filed)
    }
}

/// The content of a closed segment's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct AbortsFile {
    /// Those of the segment that it was made for.
    pub(crate) end: Offset,
    pub(crate) size: usize,
    pub(crate) list: Vec<Aborted>,
}

impl envelope::Stored for AbortsFile {
    type Annex = ();

    fn annex(&self) {}

    fn attach(&mut self, (): ()) {}
}

impl AbortsFile {
    fn read(span: &Span) -> Result<Option<Self>, LogError> {
        let folder = &span.file.folder;
        let bytes = read_file(folder.disk(), &folder.path_of(span.base(), Kind::Aborts))?;
        let found = bytes.and_then(|bytes| envelope::decode::<Self>(&bytes).ok());
        Ok(found.filter(|found| (found.end, found.size) == (span.end, span.size)))
    }

    /// Only for the holder of the ledger. After a failure, the next reader rebuilds the file.
    pub(crate) fn save(&self, file: &SegmentFile) {
        let path = file.folder.path_of(file.base, Kind::Aborts);
        if let Err(error) = file.folder.overwrite(&path, &envelope::encode(self)) {
            tracing::warn!(%error, "a list of aborted transactions was not saved");
        }
    }
}

impl History {
    /// The transactions that the markers in one of the spans abort. Blocks.
    pub(crate) fn filed_aborts(&self, span: &Span) -> Result<Vec<Aborted>, LogError> {
        let found = match AbortsFile::read(span)? {
            Some(found) => found,
            None => self.refile_aborts(span)?,
        };
        span.check_current().map(|()| found.list)
    }

    fn refile_aborts(&self, span: &Span) -> Result<AbortsFile, LogError> {
        let (mut state, mut list) = (self.state_at(span.base())?, Vec::new());
        self.replay(span, span.base()..span.end, &mut state, |aborted| list.push(aborted))?;
        let rebuilt = AbortsFile { end: span.end, size: span.size, list };
        let _no_cut_begins = span.file.folder.ledger.lock();
        span.check_current()?;
        rebuilt.save(&span.file);
        Ok(rebuilt)
    }
}

/// Where one read finds the aborted transactions that may overlap it.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) held: Vec<Aborted>,
    /// The log up to the last segment with a file to read, and which of its spans have one.
    pub(crate) filed: Option<Box<(History, Vec<usize>)>>,
}

impl Sources {
    /// In the order of their first offsets. Blocks if any are filed.
    pub(crate) fn overlapping(&self, offsets: Range<Offset>) -> Result<Vec<Aborted>, LogError> {
        let overlaps = |aborted: &Aborted| aborted.overlaps(&offsets);
        let mut found: Vec<_> = self.held.iter().copied().filter(overlaps).collect();
        if let Some((history, indexes)) = self.filed.as_deref() {
            for span in indexes.iter().map(|index| &history.spans[*index]) {
                found.extend(history.filed_aborts(span)?.into_iter().filter(overlaps));
            }
        }
        found.sort_unstable_by_key(|aborted| aborted.first);
        Ok(found)
    }
}
