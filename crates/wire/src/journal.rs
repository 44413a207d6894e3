//! What the coordinators' internal topics have in common.

use bytes::{Bytes, TryGetError};

use crate::Malformed;

/// The most records that a coordinator gathers for one batch.
const FULL_RECORDS: usize = 1000;

/// One record of `__consumer_offsets` or `__transaction_state`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Bytes,
    /// `None` is a tombstone.
    pub value: Option<Bytes>,
}

/// Whether these records make up a batch, by their number or by their size.
pub fn fill_batch(records: &[Record], full_bytes: usize) -> bool {
    let size = |Record { key, value }: &Record| key.len() + value.as_ref().map_or(0, Bytes::len);
    records.len() >= FULL_RECORDS || records.iter().map(size).sum::<usize>() >= full_bytes
}

/// Why a stored record of a known type cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRecord {
    #[error("the record ends in the middle of a field")]
    Truncated,
    #[error("the record has a field that makes no sense")]
    Malformed,
    #[error("the record has version {0}, which this release cannot read")]
    Version(i16),
    #[error("a transaction holds a record other than an offset")]
    Transactional,
}

impl From<TryGetError> for BadRecord {
    fn from(_: TryGetError) -> Self {
        Self::Truncated
    }
}

impl From<Malformed> for BadRecord {
    fn from(flaw: Malformed) -> Self {
        if flaw == Malformed::Truncated { Self::Truncated } else { Self::Malformed }
    }
}
