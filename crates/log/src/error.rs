//! Why a log could not do what was asked.

use std::path::PathBuf;
use std::sync::Arc;

use carril_disk::DiskError;
use carril_wire::batch::Invalid;
use carril_wire::{LeaderEpoch, Offset, TopicId};

/// A failure of the log or its disk.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// The volume is full. The same call works again when space returns.
    #[error(transparent)]
    Full(DiskError),
    #[error(transparent)]
    Disk(DiskError),
    /// A sync failed, now or earlier, so nobody knows what the device holds.
    #[error("the log takes no more writes: {0}")]
    Failed(Arc<DiskError>),
    /// See [`crate::Log::damaged_from`].
    #[error("{} is damaged at offset {offset}, byte {position}: {cause}", path.display())]
    Damaged { path: PathBuf, offset: Offset, position: usize, cause: &'static str },
    #[error("offset {offset} is outside the log, which runs from {start} to {end}")]
    OutOfRange { offset: Offset, start: Offset, end: Offset },
    /// Ask the log for a new reader or job.
    #[error("the records were trimmed, truncated or compacted meanwhile")]
    Stale,
    #[error("the log was removed, set aside or opened anew")]
    Closed,
    #[error("{} belongs to the topic with id {found}, not {expected}", path.display())]
    OtherTopic { path: PathBuf, found: TopicId, expected: TopicId },
    #[error("{} has format version {version}; run the newer Carril that wrote it", path.display())]
    NewerFormat { path: PathBuf, version: u8 },
    #[error("the leader's producer state is damaged or of a newer format")]
    UnreadableState,
}

impl From<DiskError> for LogError {
    fn from(error: DiskError) -> Self {
        if error.is_full() { Self::Full(error) } else { Self::Disk(error) }
    }
}

/// Why a batch was not appended.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error("the producer sent sequence {found} where {expected} is due")]
    OutOfOrderSequence { expected: i32, found: i32 },
    #[error("the producer's epoch {found} has been replaced by {current}")]
    StaleProducerEpoch { current: i16, found: i16 },
    #[error("the producer has an open transaction here, and this batch is not part of it")]
    OutsideTransaction,
    #[error("a batch of leader epoch {found} cannot follow one of epoch {last}")]
    StaleLeaderEpoch { last: LeaderEpoch, found: LeaderEpoch },
    /// Only for copied batches.
    #[error("a batch at offset {base} cannot follow offset {end}")]
    Misplaced { base: Offset, end: Offset },
    /// Only for copied batches.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Log(#[from] LogError),
}
