//! A replica's figures.

use std::sync::atomic::Ordering::Relaxed;

use carril_replication::{Epochs, FollowerLag};
use carril_wire::{LeaderEpoch, Offset};

use super::{Replica, Shape};

/// A replica at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaStats {
    /// The bytes of its segments.
    pub size: u64,
    pub start: Offset,
    pub end: Offset,
    pub watermark: Offset,
    /// The last stable offset.
    pub stable: Offset,
    /// From producers and to consumers, since the replica was opened. Replication is not counted.
    pub traffic_in: Traffic,
    pub traffic_out: Traffic,
    pub leading: Option<Leading>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub bytes: u64,
    pub records: u64,
}

/// What only a leader knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leading {
    pub epoch: LeaderEpoch,
    pub has_enough_replicas: bool,
    pub followers: Vec<FollowerLag>,
}

impl Replica {
    pub fn stats(&self) -> ReplicaStats {
        let state = self.state.lock();
        let position = Shape(&state.log).position();
        ReplicaStats {
            size: state.log.size(),
            start: position.start,
            end: position.last.end,
            watermark: state.watermark,
            stable: state.log.stable(state.watermark),
            traffic_in: state.traffic_in,
            traffic_out: Traffic {
                bytes: self.bytes_out.load(Relaxed),
                records: self.records_out.load(Relaxed),
            },
            leading: state.role.leader().ok().map(|leader| Leading {
                epoch: leader.epoch(),
                has_enough_replicas: leader.has_enough_replicas(),
                followers: leader.lags(position).collect(),
            }),
        }
    }

    pub fn log_start(&self) -> Offset {
        self.state.lock().log.start()
    }

    /// The leader epoch of the record at `offset`, committed or not.
    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.state.lock().log.epoch_at(offset)
    }
}
