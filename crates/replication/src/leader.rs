//! A partition's leader for one epoch.

use std::time::Duration;

use carril_wire::{Incarnation, LeaderEpoch, NodeId, Offset, Timestamp};

use crate::progress::{Progress, Sent};
use crate::{Epochs, Position, Step};

/// What the controller has decided, as of one partition epoch.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub partition_epoch: i32,
    /// The replicas other than the leader.
    pub followers: Vec<Member>,
    /// With the leader.
    pub isr: Vec<NodeId>,
    pub min_isr: usize,
}

/// A follower, and the run that the cluster knows as active, if any.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub node: NodeId,
    pub active_as: Option<Incarnation>,
}

/// A change to the in-sync set, for the controller to compare and set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    pub partition_epoch: i32,
    pub staying: Vec<NodeId>,
    pub joining: Vec<(NodeId, Incarnation)>,
}

/// The connection that a follower's records take, so that live data never queues behind a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    InSync,
    CatchUp,
}

/// How soon a follower needs a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// It only lacks the watermark or the log start, which can ride with other traffic.
    Soon,
    Now,
}

/// Names one step, so that its answer counts for no other: not in a later epoch, and not once the
/// leader has come to doubt the follower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    epoch: LeaderEpoch,
    node: NodeId,
    serial: u64,
}

/// How far one follower is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FollowerLag {
    pub node: NodeId,
    pub records: i64,
}

/// Tracks the followers, and moves the watermark.
#[derive(Debug)]
pub struct Leader {
    epoch: LeaderEpoch,
    epoch_start: Offset,
    watermark: Offset,
    partition_epoch: i32,
    isr: Vec<NodeId>,
    min_isr: usize,
    /// Stands until the partition epoch moves: only then is it known that it cannot still succeed.
    proposal: Option<Proposal>,
    followers: Vec<Progress>,
    steps_sent: u64,
}

impl Leader {
    /// Leads from `epoch_start`, the log's end. Call [`Leader::assign`] next.
    pub fn new(epoch: LeaderEpoch, epoch_start: Offset, watermark: Offset) -> Self {
        Self {
            epoch,
            epoch_start,
            watermark,
            partition_epoch: -1,
            isr: Vec::new(),
            min_isr: 1,
            proposal: None,
            followers: Vec::new(),
            steps_sent: 0,
        }
    }

    pub fn assign(&mut self, assignment: Assignment, now: Timestamp) {
        self.proposal.take_if(|proposal| proposal.partition_epoch != assignment.partition_epoch);
        self.partition_epoch = assignment.partition_epoch;
        self.isr = assignment.isr;
        self.min_isr = assignment.min_isr;
        let mut known = std::mem::take(&mut self.followers);
        for member in assignment.followers {
            let found = known.iter().position(|follower| follower.node == member.node);
            let mut follower =
                found.map_or_else(|| Progress::new(member.node, now), |at| known.swap_remove(at));
            follower.active_as = member.active_as;
            follower.is_joining = false;
            if !self.isr.contains(&member.node) {
                follower.doubt();
            }
            self.followers.push(follower);
        }
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    pub fn watermark(&self) -> Offset {
        self.watermark
    }

    /// Whether the watermark covers all that earlier leaders may have shown to clients.
    pub fn is_settled(&self) -> bool {
        self.watermark >= self.epoch_start
    }

    pub fn isr_size(&self) -> usize {
        self.isr.len()
    }

    pub fn min_isr(&self) -> usize {
        self.min_isr
    }

    pub fn has_enough_replicas(&self) -> bool {
        self.isr.len() >= self.min_isr
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        self.proposal.as_ref()
    }

    /// Notes that the log has grown.
    pub fn appended(&mut self, now: Timestamp) {
        for follower in &mut self.followers {
            follower.behind_since.get_or_insert(now);
        }
    }

    /// Moves the watermark, given how far the leader's own log counts. Below the in-sync minimum it
    /// stands still, which is what keeps the replicas that left eligible to lead.
    pub fn advance(&mut self, own: Offset) -> Offset {
        if self.has_enough_replicas() {
            let awaited = self.followers.iter().filter(|follower| self.waits_for(follower));
            let held = awaited.map(|follower| follower.matched).fold(Some(own), Ord::min);
            self.watermark = self.watermark.max(held.unwrap_or(self.watermark));
        }
        self.watermark
    }

    /// The followers that need a message and have none in flight.
    pub fn wanting(&self, log: Position) -> impl Iterator<Item = (NodeId, Lane, Urgency)> {
        self.followers.iter().filter_map(move |follower| {
            Some((follower.node, self.lane(follower), self.urgency(follower, log)?))
        })
    }

    /// The next step for `node`, if it needs one on `lane`. [`Leader::heard`] or [`Leader::lost`]
    /// must follow.
    pub fn send(
        &mut self,
        node: NodeId,
        lane: Lane,
        log: &impl Epochs,
        now: Timestamp,
    ) -> Option<(Ticket, Step)> {
        let (index, position) = (self.index_of(node)?, log.position());
        let follower = &self.followers[index];
        self.urgency(follower, position).filter(|_| self.lane(follower) == lane)?;
        let step = follower.next_step(log);
        self.steps_sent += 1;
        let ticket = Ticket { epoch: self.epoch, node, serial: self.steps_sent };
        let sent =
            Sent { ticket, step, at: now, end: position.last.end, watermark: self.watermark };
        self.followers[index].in_flight = Some(sent);
        Some((ticket, step))
    }

    /// Takes the position that a follower's `run` reported after a step.
    pub fn heard(&mut self, ticket: Ticket, run: Incarnation, at: Position, log: &impl Epochs) {
        let is_in_sync = self.isr.contains(&ticket.node);
        let Some((follower, sent)) = self.redeem(ticket) else { return };
        let has_caught_up = follower.heard(sent, (run, at), log);
        if follower.current_run().is_none() || follower.matched.is_none() {
            follower.is_joining = false;
        } else if has_caught_up && !is_in_sync {
            follower.is_joining = true;
        }
    }

    /// A step went unanswered or was turned down, and may or may not have been carried out.
    pub fn lost(&mut self, ticket: Ticket) {
        if let Some((follower, _)) = self.redeem(ticket) {
            follower.doubt();
        }
    }

    /// Proposes a new in-sync set if one is due. Returns whether it did.
    pub fn review(&mut self, now: Timestamp, max_lag: Duration) -> bool {
        let lags = |follower: &Progress| follower.behind_since.is_some_and(|t| now - t >= max_lag);
        self.followers.iter_mut().for_each(|follower| follower.is_joining &= !lags(follower));
        let leaves = |follower: &Progress| lags(follower) && self.isr.contains(&follower.node);
        let changes = |follower| leaves(follower) || self.may_join(follower).is_some();
        if self.proposal.is_some() || !self.followers.iter().any(changes) {
            return false;
        }
        let stays = |node: &NodeId| self.index_of(*node).is_none_or(|i| !lags(&self.followers[i]));
        self.proposal = Some(Proposal {
            partition_epoch: self.partition_epoch,
            staying: self.isr.iter().copied().filter(stays).collect(),
            joining: self.followers.iter().filter_map(|follower| self.may_join(follower)).collect(),
        });
        true
    }

    /// Since when the slowest follower that holds the watermark back has been behind. `None` while
    /// a proposal is open, as no other can be made.
    pub fn longest_behind(&self) -> Option<Timestamp> {
        let awaited = self.followers.iter().filter(|follower| self.waits_for(follower));
        awaited
            .filter_map(|follower| follower.behind_since)
            .min()
            .filter(|_| self.proposal.is_none())
    }

    /// The lowest log start among the in-sync replicas, once all have reported theirs.
    pub fn low_watermark(&self, own_start: Offset) -> Option<Offset> {
        let in_sync = self.followers.iter().filter(|follower| self.isr.contains(&follower.node));
        in_sync.map(Progress::start).fold(Some(own_start), Ord::min)
    }

    /// Whether `node` is in sync and could serve a read at `offset`.
    pub fn can_serve(&self, node: NodeId, offset: Offset) -> bool {
        self.isr.contains(&node)
            && self.index_of(node).map(|index| &self.followers[index]).is_some_and(|follower| {
                follower.start().is_some_and(|start| start <= offset)
                    && follower.matched >= Some(offset)
            })
    }

    pub fn lags(&self, log: Position) -> impl Iterator<Item = FollowerLag> {
        self.followers.iter().map(move |follower| FollowerLag {
            node: follower.node,
            records: log.last.end.0 - follower.matched.unwrap_or(log.start).0,
        })
    }

    fn redeem(&mut self, ticket: Ticket) -> Option<(&mut Progress, Sent)> {
        let follower = self.followers.iter_mut().find(|follower| follower.node == ticket.node)?;
        let sent = follower.in_flight.take_if(|sent| sent.ticket == ticket)?;
        Some((follower, sent))
    }

    fn index_of(&self, node: NodeId) -> Option<usize> {
        self.followers.iter().position(|follower| follower.node == node)
    }

    /// While a proposal is open the controller may hold either set, so both must have each record.
    fn waits_for(&self, follower: &Progress) -> bool {
        let mut proposed = self.proposal.iter().flat_map(|proposal| &proposal.joining);
        self.isr.contains(&follower.node)
            || follower.is_joining
            || proposed.any(|(node, _)| *node == follower.node)
    }

    /// A new leader's watermark can be behind what is committed, hence the epoch's start.
    fn may_join(&self, follower: &Progress) -> Option<(NodeId, Incarnation)> {
        let is_complete = follower.matched >= Some(self.watermark.max(self.epoch_start));
        let run = follower.current_run().filter(|_| follower.is_joining && is_complete)?;
        Some((follower.node, run))
    }

    fn lane(&self, follower: &Progress) -> Lane {
        if self.waits_for(follower) { Lane::InSync } else { Lane::CatchUp }
    }

    fn urgency(&self, follower: &Progress, log: Position) -> Option<Urgency> {
        let is_reachable = follower.active_as.is_some() || self.waits_for(follower);
        if follower.in_flight.is_some() || !is_reachable {
            None
        } else if follower.needs_records(log.last.end) {
            Some(Urgency::Now)
        } else {
            let is_stale =
                follower.told < Some(self.watermark) || follower.start() < Some(log.start);
            is_stale.then_some(Urgency::Soon)
        }
    }
}
