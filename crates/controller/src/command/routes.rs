//! Commands about routes: an operator's, which name the route, and those of its workers.

use carril_metadata::{Checkpoint, Pause, RouteMode, RouteStart, Rule};
use carril_wire::{LeaderEpoch, Offset, TopicId};
use serde::{Deserialize, Serialize};

/// Creates a route and its target in one change. Answers the target's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateRoute {
    pub name: String,
    pub source: String,
    pub target: String,
    pub mode: RouteMode,
    pub partitions: i64,
    pub hot_rate: i64,
    pub start: RouteStart,
    /// Where to begin in each partition of the source that has this id. Any further ones begin at 0.
    pub starts: Option<(TopicId, Vec<Offset>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlterRoute {
    pub name: String,
    pub change: RouteChange,
}

/// What an operator can do to a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RouteChange {
    Pause,
    Resume,
    /// Resumes, and goes on past the records that are missing by then.
    SkipGap,
    /// Records a second.
    HotRate(i64),
}

/// Deletes a route by its name. The target stays, as an ordinary topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteRoute(pub String);

/// A worker's change to its feed. It takes effect only in this epoch and on this revision, and is
/// never refused. So once it is answered, no copy of it that is still on its way can take effect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AmendFeed {
    pub target: TopicId,
    /// The source's partition.
    pub index: i32,
    pub leader_epoch: LeaderEpoch,
    pub revision: u64,
    pub amendment: Amendment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amendment {
    /// Adds all of these, or none if there is no room for them.
    Rules(Vec<Rule>),
    /// Raises the floor.
    Advance(Checkpoint),
    /// Sets the floor, which settles a doubt and uses up a permission to skip.
    Restart(Checkpoint),
    /// The same, beyond records that are missing.
    Skip(Checkpoint),
    /// Pauses the whole route.
    Pause(Pause),
}
