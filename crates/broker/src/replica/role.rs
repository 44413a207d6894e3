//! Takes the role that the metadata gives a replica.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use carril_metadata::{Image, NodeState, Partition};
use carril_replication::{Assignment, Leader, Member};
use carril_wire::{EpochEnd, ErrorCode, LeaderEpoch, NodeId};

use super::{Replica, State, Tuning};

/// Any role can follow any other. Each lasts for one leader epoch at most.
pub(super) enum Role {
    /// There is no leader, or this replica must not act.
    Resting,
    Leading(Leader),
    Following {
        leader: NodeId,
        epoch: LeaderEpoch,
    },
}

/// `Sound` and `Damaged` alternate; `Closed` is final. Only a sound replica has a role.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Sound,
    Damaged,
    Closed,
}

/// What one image says of a partition and the nodes that hold it.
pub(crate) struct Placement {
    pub(super) partition: Arc<Partition>,
    members: Vec<Member>,
}

impl Placement {
    pub fn of(partition: &Arc<Partition>, image: &Image) -> Self {
        let member = |&node: &NodeId| {
            let active = image.node(node).filter(|known| known.state == NodeState::Active);
            Member { node, active_as: active.map(|known| known.incarnation) }
        };
        Self {
            partition: partition.clone(),
            members: partition.replicas.iter().map(member).collect(),
        }
    }

    fn assignment(&self, leader: NodeId, min_isr: usize) -> Assignment {
        Assignment {
            partition_epoch: self.partition.partition_epoch,
            followers: self
                .members
                .iter()
                .copied()
                .filter(|member| member.node != leader)
                .collect(),
            isr: self.partition.isr.clone(),
            min_isr: self.partition.min_isr(min_isr),
        }
    }
}

impl Role {
    pub fn epoch(&self) -> Option<LeaderEpoch> {
        match self {
            Self::Resting => None,
            Self::Leading(leader) => Some(leader.epoch()),
            Self::Following { epoch, .. } => Some(*epoch),
        }
    }

    pub fn leader(&self) -> Result<&Leader, ErrorCode> {
        match self {
            Self::Leading(leader) => Ok(leader),
            _ => Err(ErrorCode::NotLeaderOrFollower),
        }
    }

    /// Compares the epoch that a client believes in, if it named one.
    pub fn check_epoch(&self, believed: Option<LeaderEpoch>) -> Result<(), ErrorCode> {
        match (believed, self.epoch()) {
            (Some(believed), Some(epoch)) if believed < epoch => Err(ErrorCode::FencedLeaderEpoch),
            (Some(believed), Some(epoch)) if believed > epoch => Err(ErrorCode::UnknownLeaderEpoch),
            _ => Ok(()),
        }
    }
}

impl State {
    /// Whether the log is here and can be relied on.
    pub(super) fn is_fit(&self) -> bool {
        self.health == Health::Sound && !self.is_lent
    }

    /// Ends the role. Whatever waited in it is not acknowledged: a later leader may cut it off.
    pub(super) fn rest(&mut self) {
        self.role = Role::Resting;
        self.gate.reset();
        self.awaiting_commit.fail(ErrorCode::NotLeaderOrFollower);
        self.awaiting_sync.fail(ErrorCode::NotLeaderOrFollower);
        self.watches.fire();
    }
}

impl Replica {
    pub(crate) fn place(self: &Arc<Self>, placement: Placement, tuning: Arc<Tuning>) {
        let mut state = self.state.lock();
        state.log.set_config(tuning.log);
        state.flush_messages = tuning.topic.flush_messages;
        self.tuning.store(tuning);
        state.is_outdated = self.is_outdated_by(&state, &placement);
        let earlier = state.placement.replace(placement);
        if let (Some(earlier), Some(later)) = (earlier, &state.placement) {
            self.report_isr_change(&earlier.partition, &later.partition);
        }
        self.take_role(&mut state);
    }

    /// Gives up the role until the next placement.
    pub(crate) fn rest(&self) {
        let mut state = self.state.lock();
        state.placement = None;
        state.rest();
    }

    /// Gives up the role for good.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.health = Health::Closed;
        state.rest();
        state.outboxes.clear();
        self.services.checkpoints.cancel(self.id);
        self.services.reviews.cancel(self.id);
        self.services.compactions.cancel(self.id);
    }

    /// Closes the replica, and its files on a disk thread: the last close of a removed file frees
    /// all its pages, and views may keep the replica itself for a while.
    pub(crate) fn discard(&self) {
        self.close();
        let log = self.state.lock().take_log();
        self.services.disk.offload(Box::new(move || drop(log)));
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().health == Health::Closed
    }

    pub(crate) fn led_epoch(&self) -> Option<LeaderEpoch> {
        self.state.lock().role.leader().ok().map(Leader::epoch)
    }

    /// Where the log's latest epochs end, the last one first, if the log is whole and stands still.
    pub(crate) fn resting_position(&self) -> Option<Vec<EpochEnd>> {
        const MAX_EPOCHS: usize = 16;
        let state = self.state.lock();
        let before = |later: &EpochEnd| {
            Some(state.log.epoch_end(LeaderEpoch(later.epoch?.0 - 1)))
                .filter(|end| end.epoch.is_some())
        };
        let epochs = std::iter::successors(Some(state.log.position()), before).take(MAX_EPOCHS);
        let is_still = state.is_fit() && matches!(state.role, Role::Resting);
        is_still.then(|| epochs.collect())
    }

    pub(super) fn take_role(self: &Arc<Self>, state: &mut State) {
        let Some(placement) = state.placement.as_ref().filter(|_| state.is_fit()) else {
            return;
        };
        let (me, now) = (self.services.node, self.services.clock.steady());
        let Partition { leader, leader_epoch: epoch, .. } = *placement.partition;
        let assignment = placement.assignment(me, self.tuning.load().topic.min_insync_replicas);
        if state.role.epoch() != leader.map(|_| epoch) {
            state.rest();
            state.role = match leader {
                None => Role::Resting,
                Some(leader) if leader != me => Role::Following { leader, epoch },
                Some(_) => Role::Leading(Leader::new(epoch, state.log.end(), state.watermark)),
            };
        }
        if let Role::Leading(leader) = &mut state.role {
            leader.assign(assignment, now);
            if !leader.has_enough_replicas() {
                state.awaiting_commit.fail(ErrorCode::NotEnoughReplicasAfterAppend);
            }
        }
        self.settle(state);
        self.book_review(state);
        self.book_maintenance(state, now);
    }

    fn report_isr_change(&self, earlier: &Partition, later: &Partition) {
        if later.leader != Some(self.services.node) {
            return;
        }
        let counts = &self.services.counts;
        let lacks = |a: &Partition, b: &Partition| b.isr.iter().any(|node| !a.isr.contains(node));
        counts.isr_expansions.fetch_add(lacks(earlier, later).into(), Relaxed);
        counts.isr_shrinks.fetch_add(lacks(later, earlier).into(), Relaxed);
        if earlier.isr != later.isr {
            tracing::debug!(topic = &*self.topic, partition = self.id.index, isr = ?later.isr, "in-sync set changed");
        }
    }
}
