//! A partition's log: its segments, its bounds and what it knows of epochs and producers.

mod append;
mod backlog;
mod compacting;
mod damage;
mod durability;
mod open;
mod reading;
mod retention;
mod transactions;
mod truncate;
mod verify;

use std::sync::Arc;

use carril_disk::DiskError;
use carril_wire::{EpochEnd, LeaderEpoch, Offset, Timestamp};

use crate::checkpoint::Extent;
use crate::compaction::{Progress, Swap};
use crate::folder::Folder;
use crate::segment::Segment;
use crate::state::State;
use crate::sync::Saved;
use crate::walk::Span;
pub use append::Appended;
pub use backlog::{Backlog, CompactionPolicy, Expired};
pub(crate) use compacting::Identity;
pub use compacting::Pass;
pub use open::Recovery;
pub use transactions::ProducerState;
use truncate::Disposal;
pub use verify::{Flaw, Harm, Verified};

/// Kafka's tools cannot read a larger segment.
const MAX_SEGMENT_BYTES: u64 = i32::MAX as u64;

/// The settings of a topic that bear on its logs. Each has the meaning of Kafka's of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogConfig {
    pub segment_bytes: u64,
    pub segment_ms: i64,
    pub index_interval_bytes: usize,
    pub retention_ms: Option<i64>,
    pub retention_bytes: Option<u64>,
    pub producer_expiry_ms: i64,
}

/// One partition's records.
pub struct Log {
    folder: Arc<Folder>,
    config: LogConfig,
    /// Never empty; the last is the active one. Those below `start` stay until they are deleted.
    segments: Vec<Segment>,
    start: Offset,
    synced: Offset,
    state: State,
    saved: Saved,
    /// How many checkpoints have been begun.
    tickets: u64,
    /// Set while the files have not caught up with a cut.
    unsettled: Option<Disposal>,
    compaction: Progress,
    /// Compaction is due until it has got this far.
    wanted_clean: Offset,
    /// Set while the files have not caught up with a compacted segment.
    swap: Option<Arc<Swap>>,
    /// The first checkpoint that has all that compaction has done.
    owed_ticket: u64,
    /// The last time that the log was told.
    now: Timestamp,
    producers_swept: Timestamp,
}

impl Log {
    pub fn set_config(&mut self, config: LogConfig) {
        self.config = config;
    }

    /// The first offset that can be read.
    pub fn start(&self) -> Offset {
        self.start
    }

    /// The offset that the next record gets.
    pub fn end(&self) -> Offset {
        self.active().extent.end
    }

    /// All records below this offset survive a power cut.
    pub fn synced(&self) -> Offset {
        self.synced
    }

    /// The start that the log would have after a crash.
    pub fn durable_start(&self) -> Offset {
        self.saved.start.min(self.start)
    }

    /// The high watermark of the last checkpoint, within the log's bounds.
    pub fn committed(&self) -> Offset {
        self.saved.committed.clamp(self.start, self.end())
    }

    /// The bytes of the segments that hold readable records.
    pub fn size(&self) -> u64 {
        self.live().iter().map(|segment| segment.extent.size as u64).sum()
    }

    /// The failed sync after which the log takes no more writes.
    pub fn failure(&self) -> Option<Arc<DiskError>> {
        self.folder.failure()
    }

    /// The last batch's epoch, which outlives the batch, and the log's end.
    pub fn position(&self) -> EpochEnd {
        EpochEnd { epoch: self.state.epochs.last(), end: self.end() }
    }

    /// The largest epoch at or below `epoch` that has records, and where they end. If there is
    /// none: no epoch, and where the first known one begins.
    pub fn epoch_end(&self, epoch: LeaderEpoch) -> EpochEnd {
        self.state.epochs.end_of(epoch, self.end())
    }

    /// The epoch of the record at `offset`; at the log's end, that of the last record.
    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.state.epochs.at(offset).filter(|_| offset <= self.end())
    }

    /// A closed log with the same bounds and no records. It keeps this one's place in its mutex
    /// while a call that blocks is made elsewhere.
    pub fn stand_in(&self) -> Self {
        let folder = Arc::new(Folder::new(self.folder.store.clone(), self.folder.path.clone()));
        folder.close();
        Self {
            segments: vec![Segment::found(&folder, Extent::empty(self.end()), 0)],
            folder,
            synced: self.end(),
            state: State::default(),
            unsettled: None,
            compaction: Progress::default(),
            swap: None,
            ..*self
        }
    }

    fn active(&self) -> &Segment {
        self.segments.last().expect("a log has an active segment")
    }

    fn active_mut(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("a log has an active segment")
    }

    fn is_active(&self, segment: &Segment) -> bool {
        std::ptr::eq(segment, self.active())
    }

    /// The index of the first segment that ends after `offset`, or else of the active one.
    fn index_of(&self, offset: Offset) -> usize {
        let before = self.segments.partition_point(|segment| segment.extent.end <= offset);
        before.min(self.segments.len() - 1)
    }

    fn live(&self) -> &[Segment] {
        &self.segments[self.index_of(self.start)..]
    }

    fn segment_bytes(&self) -> usize {
        self.config.segment_bytes.min(MAX_SEGMENT_BYTES) as usize
    }

    /// Touches no file. An empty active segment gives way to the new one.
    fn roll_to(&mut self, base: Offset) {
        if let Some(empty) = self.segments.pop_if(|active| active.extent.size == 0) {
            empty.file.retire();
        }
        if let Some(last) = self.segments.last_mut() {
            last.close();
        }
        self.segments.push(Segment::begin(&self.folder, base, &self.state));
    }

    fn span(&self, segment: &Segment) -> Span {
        let size = segment.extent.size;
        Span {
            file: segment.file.clone(),
            end: segment.extent.end,
            size,
            capacity: if self.is_active(segment) { size.max(self.segment_bytes()) } else { size },
            fresh_from: segment.fresh_from,
            trusted_from: if segment.is_scrubbed() { 0 } else { segment.trusted_from },
            index_interval: self.config.index_interval_bytes,
            epochs: self.state.epochs.clone(),
            generation: self.folder.generation(),
        }
    }
}
