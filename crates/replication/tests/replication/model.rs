//! A log reduced to the epoch of each record, and a follower that obeys steps with it.

use carril_replication::{
    Assignment, Epochs, Lane, Leader, Member, Position, Step, truncation_point,
};
use carril_wire::{EpochEnd, Incarnation, LeaderEpoch, NodeId, Offset, Timestamp};

pub const LEADER: NodeId = NodeId(1);

/// The epochs below `start` are still known, as after a trim or a reset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    pub start: usize,
    pub epochs: Vec<i32>,
}

impl Log {
    pub fn of(epochs: &[i32]) -> Self {
        Self { start: 0, epochs: epochs.to_vec() }
    }

    pub fn end(&self) -> Offset {
        Offset(self.epochs.len() as i64)
    }

    /// Carries out a step of `leader`'s, which brings at most `limit` records.
    pub fn obey(&mut self, step: Step, leader: &Log, limit: usize) {
        match step {
            _ if !step.fits(self.position().last) => {}
            Step::Probe => {}
            Step::Append { after } => {
                self.epochs.extend(leader.epochs[after.end.0 as usize..].iter().take(limit));
            }
            Step::Truncate { leader, .. } => {
                self.epochs.truncate(truncation_point(self, leader).0 as usize);
            }
            Step::Reset { .. } => {
                *self =
                    Self { start: leader.start, epochs: leader.epochs[..leader.start].to_vec() };
            }
        }
    }
}

impl Epochs for Log {
    fn position(&self) -> Position {
        let last =
            EpochEnd { epoch: self.epochs.last().copied().map(LeaderEpoch), end: self.end() };
        Position { start: Offset(self.start as i64), last }
    }

    fn epoch_end(&self, epoch: LeaderEpoch) -> EpochEnd {
        let end = self.epochs.partition_point(|own| *own <= epoch.0);
        let epoch = self.epochs[..end].last().copied().map(LeaderEpoch);
        EpochEnd { epoch, end: Offset(end as i64) }
    }

    fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        let last = self.epochs.last().filter(|_| offset == self.end());
        self.epochs.get(offset.0 as usize).or(last).copied().map(LeaderEpoch)
    }
}

pub fn run(number: u64) -> Incarnation {
    Incarnation::random(&mut fastrand::Rng::with_seed(number))
}

/// Nodes 2 and 3 follow, each in run 0, and two replicas must be in sync.
pub fn assignment(partition_epoch: i32, isr: &[i32]) -> Assignment {
    let followers =
        [2, 3].map(|node| Member { node: NodeId(node), active_as: Some(run(0)) }).into();
    let isr = isr.iter().copied().map(NodeId).collect();
    Assignment { partition_epoch, followers, isr, min_isr: 2 }
}

/// A leader of `log` in epoch 9 that knows of nothing committed.
pub fn lead(log: &Log, isr: &[i32]) -> Leader {
    let mut leader = Leader::new(LeaderEpoch(9), log.end(), Offset(0));
    leader.assign(assignment(0, isr), Timestamp(0));
    leader
}

/// One round trip in which `node` answers in run 0. `None` if it needs nothing.
pub fn exchange(leader: &mut Leader, log: &Log, node: i32, follower: &mut Log) -> Option<Step> {
    let send = |lane| leader.send(NodeId(node), lane, log, Timestamp(0));
    let (ticket, step) = [Lane::InSync, Lane::CatchUp].into_iter().find_map(send)?;
    follower.obey(step, log, 2);
    leader.heard(ticket, run(0), follower.position(), log);
    Some(step)
}

/// Every step until `node` needs none.
pub fn catch_up(leader: &mut Leader, log: &Log, node: i32, follower: &mut Log) -> Vec<Step> {
    std::iter::from_fn(|| exchange(leader, log, node, follower)).take(1000).collect()
}
