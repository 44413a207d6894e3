//! What travels on a replication connection. The encoding is positional, so these types never change.

use carril_replication::{Position, Step};
use carril_wire::{LeaderEpoch, Offset, PartitionId};
use serde::{Deserialize, Serialize};

/// From a leader. The frame's payload is the items' payloads, back to back.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Push {
    /// The metadata version that the leader acts on.
    pub version: u64,
    pub items: Vec<Item>,
}

/// One step for one partition.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub partition: PartitionId,
    pub epoch: LeaderEpoch,
    pub step: Step,
    pub watermark: Offset,
    pub start: Offset,
    /// Batches for an append, the state of producers and epochs for a reset.
    pub payload_len: usize,
    /// Whether the payload counts against the follower's throttle.
    pub is_throttled: bool,
}

/// The answer to a [`Push`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// One for each item.
    pub verdicts: Vec<Verdict>,
    /// The throttled bytes that the follower will take next.
    pub allowance: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    At(Position),
    /// The replica does not follow this leader in this epoch, or cannot write now.
    Declined,
    /// The batches were not valid, so the leader's copy may be damaged.
    Corrupt,
}
