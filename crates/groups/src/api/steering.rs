//! The calls by which the balancer sees a group and moves its partitions.

use std::collections::BTreeSet;

use carril_wire::{Offset, Timestamp};

use super::{ByPartition, Identity, Partitions};

/// Asks a coordinator for its groups of consumers that have committed after `since`. If they
/// are too many for one answer, the next one begins with those that were left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Survey {
    pub since: Timestamp,
}

/// One group in the answer to [`Survey`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Surveyed {
    pub group_id: String,
    pub roster: Roster,
    /// Each committed offset, with the coordinator's time when it arrived.
    pub commits: ByPartition<(Offset, Timestamp)>,
}

/// Who reads what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roster {
    pub assignor: Assignor,
    /// The generation, or the group's epoch.
    pub generation: i32,
    /// Whether no rebalance and no move is under way: each member holds all that it is meant to.
    pub is_settled: bool,
    /// Whether moves of the balancer shape its assignment.
    pub is_steered: bool,
    pub seats: Vec<Seat>,
}

/// How a group's partitions are shared out when the balancer keeps out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    /// The consumer protocol, with no member naming an assignor and `uniform` as the default.
    Unnamed,
    Uniform,
    CooperativeSticky,
    /// Of either protocol. Partition N of all topics has one owner, and joins rely on it.
    Range,
    RoundRobin,
    Sticky,
    /// The application's own, such as that of Kafka Streams. It is never overruled.
    Other,
}

/// One member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seat {
    pub member: Identity,
    pub client_id: String,
    /// What it subscribes to, with a pattern resolved.
    pub topics: BTreeSet<String>,
    pub owned: Partitions,
}

/// Gives partitions to other members, all or none. It is refused unless the group is settled in
/// this generation, each partition has a committed offset, and each recipient subscribes to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steer {
    pub group_id: String,
    pub generation: i32,
    /// Each partition's next owner, by member id.
    pub moves: ByPartition<String>,
}

/// Leaves a group to its own assignor again, from its next rebalance on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub group_id: String,
}
