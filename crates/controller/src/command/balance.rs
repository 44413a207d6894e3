//! Commands of the balancer, and of those who direct it.

use carril_metadata::{Decision, Duty, Measurement};
use carril_wire::{NodeId, PartitionId};
use serde::{Deserialize, Serialize};

/// Adds a decision to the history. Answers its number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note(pub Box<Decision>);

/// Gives a decision its measured effect, unless it has one or is forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measure {
    pub decision: u64,
    pub measurement: Measurement,
}

/// Has a node filled or drained, or with `None` ends that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetDuty {
    pub node: NodeId,
    pub duty: Option<Duty>,
}

/// Makes all of a plan's moves or none, and adds its decision to the history. Answers its number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocate {
    pub decision: Box<Decision>,
    pub steps: Vec<Relocation>,
}

/// Where one partition is to be, if it is still in the state that the plan was made for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub partition: PartitionId,
    pub partition_epoch: i32,
    /// The preferred leader first. The present replicas in another order move the leader, and those
    /// from before the balancer's move in flight take that back.
    pub replicas: Vec<NodeId>,
}

/// Ends a node's duty, unless that has meanwhile become something else than being filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EndFill(pub NodeId);
