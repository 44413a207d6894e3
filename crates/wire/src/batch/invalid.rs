//! Why bytes are not an acceptable batch, and what a producer is told about it.

use super::Compression;
use crate::{ErrorCode, Refusal, Timestamp};

/// What is wrong with a batch. Records are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("the record batch is cut short")]
    Truncated,
    #[error("the record batch has format version {0}, and only 2 is supported")]
    Magic(i8),
    #[error("the record batch gives its length as {0} bytes, which no batch can have")]
    Length(i32),
    #[error("the record batch uses the unknown compression type {0}")]
    Codec(u8),
    #[error("the record batch does not match its checksum")]
    Checksum,
    #[error("the record batch has {size} bytes, and max.message.bytes is {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the record batch inflates to more than max.decompressed.message.bytes, {limit}")]
    Inflation { limit: usize },
    #[error("the record batch is not valid {0} data")]
    Compressed(Compression),
    #[error("a request may carry only one record batch for each partition")]
    SeveralBatches,
    #[error("a client may not write a control batch")]
    Control,
    #[error("a client may not write a batch with the producer id and epoch of a route")]
    Routed,
    #[error("the record batch has a producer id, but a negative epoch or sequence")]
    Sequence,
    #[error("the record count or the last offset delta does not match the batch's records")]
    Count,
    #[error("record {0} of the batch is malformed")]
    Record(i32),
    #[error("record {0} of the batch has an offset delta other than its position")]
    OffsetDelta(i32),
    #[error("record {0} of the batch has no key, which a compacted topic requires")]
    MissingKey(i32),
    #[error("only the broker may set a batch's timestamp type to LogAppendTime")]
    TimestampType,
    #[error("the timestamp {found} is outside the accepted range of {earliest} to {latest}")]
    Timestamp { found: Timestamp, earliest: Timestamp, latest: Timestamp },
}

impl Invalid {
    /// Whether the batch might pass under a higher limit on its inflated size.
    pub fn is_inflation(&self) -> bool {
        matches!(self, Self::Inflation { .. })
    }

    fn code(&self) -> ErrorCode {
        match self {
            // The formats before v2 are well formed, so sending them again cannot help.
            Self::Magic(0 | 1) => ErrorCode::InvalidRecord,
            Self::Magic(_) | Self::Length(_) | Self::Checksum => ErrorCode::CorruptMessage,
            Self::Codec(_) => ErrorCode::UnsupportedCompressionType,
            Self::TooLarge { .. } | Self::Inflation { .. } => ErrorCode::MessageTooLarge,
            Self::TimestampType | Self::Timestamp { .. } => ErrorCode::InvalidTimestamp,
            _ => ErrorCode::InvalidRecord,
        }
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Self::new(invalid.code(), invalid.to_string())
    }
}
