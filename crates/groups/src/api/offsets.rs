//! The calls that write, read and delete committed offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use carril_wire::{LeaderEpoch, Offset};

use super::Identity;

/// A value per topic name and partition index.
pub type ByPartition<T> = BTreeMap<String, BTreeMap<i32, T>>;

/// Partition indexes per topic name.
pub type Partitions = BTreeMap<String, BTreeSet<i32>>;

/// How far a group has come in one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// Whatever the client sent, which may be negative.
    pub offset: Offset,
    pub leader_epoch: Option<LeaderEpoch>,
    /// Empty where the client sent null.
    pub metadata: String,
}

/// OffsetCommit. Answered for every partition; a refusal applies to all of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub group_id: String,
    pub member: Identity,
    /// Or the member's epoch. Negative from a client outside the group.
    pub generation: i32,
    pub dialect: CommitDialect,
    /// Up to v4 a client may choose how long its offsets are kept.
    pub retention: Option<Duration>,
    pub offsets: ByPartition<Position>,
}

/// What a committing client understands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CommitDialect {
    /// OffsetCommit up to v8.
    #[default]
    Generations,
    /// From v9: it knows the errors of the consumer protocol.
    MemberEpochs,
}

/// OffsetFetch for one group. Answered for every listed partition, with `None` where nothing is
/// committed. An unknown group has no offsets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FetchOffsets {
    pub group_id: String,
    /// From v9 a member may give its id and epoch, which a consumer group checks.
    pub member: Option<(String, i32)>,
    /// `None` asks for all that are committed.
    pub partitions: Option<Partitions>,
}

/// OffsetDelete. Answered for every partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteOffsets {
    pub group_id: String,
    pub partitions: Partitions,
}
