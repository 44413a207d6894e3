//! The calls that write, read and delete committed offsets.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_wire::batch::Ending;
pub use carril_wire::consumer_protocol::Partitions;
use carril_wire::{LeaderEpoch, Offset, ProducerId};

use super::Identity;

/// A value per topic name and partition index.
pub type ByPartition<T> = BTreeMap<String, BTreeMap<i32, T>>;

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

/// TxnOffsetCommit. Answered like a [`Commit`].
///
/// Its step writes the pending offsets and nothing else. The driver appends what came before,
/// and then these as a batch of their own, in the producer's transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TxnCommit {
    pub group_id: String,
    pub producer: ProducerId,
    /// Blank, with a negative generation, from a producer that does not name its consumer.
    pub member: Identity,
    /// Or the member's epoch.
    pub generation: i32,
    pub offsets: ByPartition<Position>,
}

/// Commits or drops a producer's pending offsets in all groups. It writes nothing: the driver
/// makes this call once it has appended the marker, before any other step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndTransaction {
    pub producer: ProducerId,
    pub ending: Ending,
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

/// OffsetFetch with `require_stable`. A partition whose offset an open transaction may yet change
/// gets UNSTABLE_OFFSET_COMMIT (KIP-447).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FetchStable(pub FetchOffsets);

/// OffsetDelete. Answered for every partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteOffsets {
    pub group_id: String,
    pub partitions: Partitions,
}
