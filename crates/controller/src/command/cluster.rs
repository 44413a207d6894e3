//! Commands that nodes send on their own account.

use carril_metadata::Node;
use carril_wire::{ClusterId, EpochEnd, Incarnation, LeaderEpoch, NodeId, PartitionId};
use serde::{Deserialize, Serialize};

/// Gives the cluster its id, unless it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found(pub ClusterId);

/// Asks for a block of producer ids that nobody else gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocateProducerIds;

/// Makes a new run of a node active. Repeating it for the same incarnation changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Register {
    /// Its `state` is ignored.
    pub node: Node,
    /// The run that stopped cleanly, with every log synced, just before this one.
    pub previous: Option<Incarnation>,
}

/// Presumes a node dead: it loses every leadership and in-sync place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub node: NodeId,
    pub incarnation: Incarnation,
}

/// Makes a fenced node active again. A stopping node stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unfence {
    pub node: NodeId,
    pub incarnation: Incarnation,
}

/// Hands a node's work over. Where no other replica is in sync, it leads until one is, or until it
/// is fenced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub node: NodeId,
    pub incarnation: Incarnation,
}

/// A leader's proposal for its in-sync set, compared and set on both epochs.
///
/// If they match, the partition epoch always rises, so a delayed copy can never succeed. New
/// members that may not join are left out; the leader reads the result from the image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeIsr {
    pub partition: PartitionId,
    pub leader: NodeId,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: i32,
    /// Each member with the incarnation that the leader saw catch up. The leader always stays.
    pub isr: Vec<(NodeId, Incarnation)>,
}

/// Reports damaged data: the replica is no longer presumed complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplicaFailed {
    pub partition: PartitionId,
    pub node: NodeId,
    pub incarnation: Incarnation,
}

/// Elects the most complete log of a [stranded](crate::stranded) partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recover {
    pub partition: PartitionId,
    pub partition_epoch: i32,
    /// Where each replica's latest epochs end, the last first, and the incarnation that said so.
    pub positions: Vec<(NodeId, Incarnation, Vec<EpochEnd>)>,
}

/// Gives a bounded number of leaderships back to preferred leaders that are in sync. Answers how
/// many moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreLeaders;

/// Adds replicas to internal topics that have fewer than they should, as far as there are nodes.
/// Answers how many reassignments began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrowInternalTopics;

/// Lets logs be compacted, and shuts out every release that would mishandle them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpgradeLogs;
