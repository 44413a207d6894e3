//! How a follower's log is brought into agreement with its leader's.

use carril_wire::{EpochEnd, LeaderEpoch, Offset};
use serde::{Deserialize, Serialize};

/// What replication needs to know of a log.
pub trait Epochs {
    fn position(&self) -> Position;
    /// The largest epoch at or below `epoch` that has records, and where they end.
    fn epoch_end(&self, epoch: LeaderEpoch) -> EpochEnd;
    /// The epoch of the record at `offset`; at the log's end, that of the last record.
    fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch>;
}

/// The extent of a replica's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub start: Offset,
    pub last: EpochEnd,
}

/// What a follower is to do next. Each step names the log that it is meant for, so a late or
/// repeated message does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Only report the position.
    Probe,
    /// The log agrees with the leader's: add the batches that follow, if any.
    Append { after: EpochEnd },
    /// The log has diverged. `leader` is the leader's nearest epoch at or below the follower's last.
    Truncate { at: EpochEnd, leader: EpochEnd },
    /// The logs share nothing: start again from the leader's log start.
    Reset { at: EpochEnd },
}

impl Step {
    /// The step for a follower at `follower`. After a truncation the logs may still differ, so the
    /// leader asks again until the answer is `Append`.
    pub(crate) fn toward(leader: &impl Epochs, follower: Position) -> Self {
        let (own, at) = (leader.position(), follower.last);
        let is_fresh = follower.start == own.start && at.end == own.start;
        if is_fresh && at.epoch <= leader.epoch_at(own.start) {
            return Self::Append { after: at };
        }
        let Some(epoch) = at.epoch.filter(|_| at.end >= own.start) else {
            return Self::Reset { at };
        };
        let nearest = leader.epoch_end(epoch);
        if nearest.epoch == at.epoch && at.end <= nearest.end {
            Self::Append { after: at }
        } else if nearest.epoch.is_none() || follower.start == at.end {
            Self::Reset { at }
        } else {
            Self::Truncate { at, leader: nearest }
        }
    }

    /// Whether the step was meant for a log that ends at `last`.
    pub fn fits(self, last: EpochEnd) -> bool {
        match self {
            Self::Probe => true,
            Self::Append { after: at } | Self::Truncate { at, .. } | Self::Reset { at } => {
                at == last
            }
        }
    }
}

/// Where a follower cuts its log on [`Step::Truncate`]. Its watermark plays no part: it can lag
/// what is committed, and says nothing of where two logs part.
pub fn truncation_point(follower: &impl Epochs, leader: EpochEnd) -> Offset {
    let start = follower.position().start;
    let own_end = leader.epoch.map_or(start, |epoch| follower.epoch_end(epoch).end);
    own_end.min(leader.end).max(start)
}
