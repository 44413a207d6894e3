//! Evens out leaders and replicas between nodes.
//!
//! [`Planner::round`] takes the metadata and every node's load, and gives a [`Plan`]. A plan has one
//! purpose, the first of these that has anything to move:
//!
//! 1. ending moves that cannot finish (`stalled`);
//! 2. emptying dead nodes, then draining ones (`evacuation`);
//! 3. filling new nodes (`fill`);
//! 4. evening out leader traffic, then replica traffic (`traffic`), then disks (`disks`).
//!
//! None of them can break a hard limit: all ask `Cluster::may_copy`.

mod cause;
mod churn;
mod cluster;
mod disks;
mod evacuation;
mod fill;
mod loads;
mod measure;
mod news;
mod planner;
mod proposal;
mod rates;
mod search;
mod stalled;
mod survey;
mod traffic;
mod words;

use std::collections::BTreeMap;

use carril_load::LoadReport;
use carril_metadata::settings::{Settings, Startup};
use carril_metadata::{Decision, Image, Measurement};
use carril_wire::{NodeId, PartitionId, Timestamp};

pub use planner::Planner;

/// What the controller knows at one moment.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub image: &'a Image,
    pub startup: &'a Startup,
    pub settings: &'a Settings,
    /// Those that were just gathered. An older one must be left out.
    pub reports: &'a BTreeMap<NodeId, LoadReport>,
    /// A time that never jumps.
    pub now: Timestamp,
    pub time_of_day: Timestamp,
}

/// What to do after one round.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub decision: Decision,
    /// What carries the decision out. Empty unless its verdict is to move.
    pub steps: Vec<Step>,
    /// Whether the decision moves nothing, and yet belongs in the history.
    pub is_news: bool,
    /// The new nodes that now have their share.
    pub filled: Vec<NodeId>,
    /// The effects of earlier decisions that have had time to work.
    pub measured: Vec<(u64, Measurement)>,
}

/// Where one partition is to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub partition: PartitionId,
    /// The state that the step was planned for.
    pub partition_epoch: i32,
    /// The preferred leader first. If only their order is new, the leader moves.
    pub replicas: Vec<NodeId>,
}
