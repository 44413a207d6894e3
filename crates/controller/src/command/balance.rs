//! Commands of the balancer, and of those who direct it.

use carril_metadata::{Decision, Duty, Measurement};
use carril_wire::NodeId;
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
