//! One step in the life of a partition: the only place where leaders, epochs and sets change.
//!
//! A replica's standing says what is known of its log:
//!
//! | Set | Holds every committed record | Gets there by |
//! |---|---|---|
//! | `isr` | yes | the leader's word, or an election |
//! | `eligible` | yes, as the watermark stands still | leaving `isr` |
//! | `last_known` | perhaps | an unclean stop or a failure while in the other two |
//!
//! Once `isr` has its minimum the watermark can move, so the other two are emptied.

use std::collections::BTreeMap;

use carril_metadata::{Image, Partition, Record, Topic};
use carril_wire::{ErrorCode, NodeId, PartitionId, Refusal};

use crate::policy::TopicPolicy;
use crate::{Draft, lookup};

/// The epochs that must rise even if the partition ends up looking the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Raise {
    Nothing,
    PartitionEpoch,
    BothEpochs,
}

/// How a new leader's log may differ from what was committed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Risk {
    /// It is the best that there is, but a power cut may have taken its end.
    Shorter,
    /// Another replica may have had more, or other records at the same offsets.
    Different,
}

/// A partition being changed. Whatever a step does, the elections that it calls for follow.
pub(crate) struct Transition<'a> {
    pub image: &'a Image,
    pub policy: TopicPolicy,
    before: &'a Partition,
    next: Partition,
    raise: Raise,
    /// A replica known to have lost data: the last choice of an unclean election.
    damaged: Option<NodeId>,
    risk: Option<Risk>,
}

impl Draft<'_> {
    /// Takes one partition through a step, which may refuse.
    pub(crate) fn step(
        &mut self,
        id: PartitionId,
        step: impl FnOnce(&mut Transition) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let topic = lookup::topic(&self.image, id.topic)?;
        let partition = topic.partition(id.index).ok_or_else(|| no_partition(topic, id.index))?;
        let mut transition =
            Transition::new(&self.image, self.topic_policy(&topic.overrides), partition);
        step(&mut transition)?;
        if let Some((next, risk)) = transition.finish() {
            self.record_step(id, next, risk);
        }
        Ok(())
    }

    /// Takes every partition of the cluster through a step.
    pub(crate) fn sweep(&mut self, step: impl Fn(&mut Transition)) {
        let topics: Vec<_> = self.image.topics().cloned().collect();
        // Resolving settings costs more than a transition, and most topics have the same ones.
        let mut policies = BTreeMap::new();
        for topic in &topics {
            let resolve = || self.topic_policy(&topic.overrides);
            let policy = *policies.entry(&topic.overrides).or_insert_with(resolve);
            self.sweep_topic(topic, policy, &step);
        }
    }

    /// Takes every partition of a topic, as the draft has it now, through a step.
    pub(crate) fn sweep_topic(
        &mut self,
        topic: &Topic,
        policy: TopicPolicy,
        step: impl Fn(&mut Transition),
    ) {
        for (id, partition) in topic.each_partition() {
            let mut transition = Transition::new(&self.image, policy, partition);
            step(&mut transition);
            if let Some((next, risk)) = transition.finish() {
                self.record_step(id, next, risk);
            }
        }
    }

    fn record_step(&mut self, id: PartitionId, next: Partition, risk: Option<Risk>) {
        let epoch = next.leader_epoch;
        self.record(Record::Partition(id, next));
        if let Some(risk) = risk {
            self.warn_routes(id, epoch, risk);
        }
    }
}

impl<'a> Transition<'a> {
    fn new(image: &'a Image, policy: TopicPolicy, before: &'a Partition) -> Self {
        let (next, raise) = (before.clone(), Raise::Nothing);
        Self { image, policy, before, next, raise, damaged: None, risk: None }
    }

    /// The partition as it was when the step began.
    pub fn before(&self) -> &'a Partition {
        self.before
    }

    pub fn raise(&mut self, epochs: Raise) {
        self.raise = self.raise.max(epochs);
    }

    pub fn join_isr(&mut self, node: NodeId) {
        remove(&mut self.next.eligible, node);
        remove(&mut self.next.last_known, node);
        if !self.next.isr.contains(&node) {
            self.next.isr.push(node);
        }
    }

    /// The replica stops being in sync, with its log intact.
    pub fn leave_isr(&mut self, node: NodeId) {
        if remove(&mut self.next.isr, node) {
            self.next.eligible.push(node);
        }
        if self.next.leader == Some(node) {
            self.next.leader = None;
            self.raise(Raise::BothEpochs);
        }
    }

    /// The replica may have lost the end of its log.
    pub fn distrust(&mut self, node: NodeId) {
        self.leave_isr(node);
        if remove(&mut self.next.eligible, node) {
            self.next.last_known.push(node);
        }
    }

    /// The replica's log counts for nothing.
    pub fn write_off(&mut self, node: NodeId) {
        self.distrust(node);
        remove(&mut self.next.last_known, node);
    }

    pub fn mark_damaged(&mut self, node: NodeId) {
        self.damaged = Some(node);
    }

    /// Makes a replica the leader. The caller answers for its log being the one to keep.
    pub fn crown(&mut self, node: NodeId) {
        self.join_isr(node);
        self.next.leader = Some(node);
    }

    /// Makes the replica with the best log the leader, though none is known to be complete.
    pub fn crown_most_complete(&mut self, node: NodeId) {
        self.risk = Some(Risk::Shorter);
        self.crown(node);
    }

    /// Elects the active replica with the best chance of a complete log, if there is one.
    pub fn elect_unclean(&mut self) -> Option<NodeId> {
        let rank = |id: &NodeId| (self.damaged == Some(*id), !self.next.last_known.contains(id));
        let leader = self.active_replicas().min_by_key(rank)?;
        // The others must now follow a history that may differ from theirs.
        self.next.eligible.clear();
        self.next.last_known.clear();
        self.crown(leader);
        self.risk =
            Some(if self.next.replicas.len() == 1 { Risk::Shorter } else { Risk::Different });
        Some(leader)
    }

    /// Sets the replicas and what a reassignment still has to do with them.
    pub fn set_replicas(
        &mut self,
        replicas: Vec<NodeId>,
        adding: Vec<NodeId>,
        removing: Vec<NodeId>,
    ) {
        for dropped in without(&self.next.replicas, &replicas) {
            self.write_off(dropped);
            // It erases its log, so what the leader knows of it must not outlive its removal.
            self.raise(Raise::BothEpochs);
        }
        (self.next.replicas, self.next.adding, self.next.removing) = (replicas, adding, removing);
    }

    /// Draws the step's consequences. `None` if nothing changed.
    fn finish(mut self) -> Option<(Partition, Option<Risk>)> {
        self.fill_vacancy();
        self.complete_reassignment();
        self.relieve_stopping_leader();
        self.fill_vacancy();
        self.tidy_sets();
        if self.next.leader != self.before.leader || self.raise == Raise::BothEpochs {
            self.next.leader_epoch.0 += 1;
        }
        if self.next == *self.before && self.raise == Raise::Nothing {
            return None;
        }
        self.next.partition_epoch += 1;
        Some((self.next, self.risk))
    }

    fn fill_vacancy(&mut self) {
        if self.next.leader.is_some() {
            return;
        }
        let complete = self.first_active(&self.next.isr).or(self.first_active(&self.next.eligible));
        if let Some(leader) = complete {
            self.crown(leader);
        } else if self.policy.allows_unclean_election || self.next.replicas.len() == 1 {
            self.elect_unclean();
        }
    }

    /// With the whole target in sync, the minimum holds without the replicas that leave.
    fn complete_reassignment(&mut self) {
        if !self.next.is_reassigning() {
            return;
        }
        let target = without(&self.next.replicas, &self.next.removing);
        if target.iter().all(|id| self.next.isr.contains(id)) {
            self.set_replicas(target, Vec::new(), Vec::new());
        }
    }

    fn relieve_stopping_leader(&mut self) {
        if let Some(leader) = self.next.leader
            && !self.image.is_active(leader)
            && self.first_active(&self.next.isr).is_some()
        {
            self.leave_isr(leader);
        }
    }

    fn tidy_sets(&mut self) {
        let next = &mut self.next;
        if next.isr.len() >= next.min_isr(self.policy.min_isr) {
            next.eligible.clear();
            next.last_known.clear();
        }
        for set in [&mut next.isr, &mut next.eligible, &mut next.last_known] {
            set.sort_by_key(|id| next.replicas.iter().position(|replica| replica == id));
        }
    }

    fn active_replicas(&self) -> impl Iterator<Item = NodeId> {
        self.next.replicas.iter().copied().filter(|id| self.image.is_active(*id))
    }

    fn first_active(&self, among: &[NodeId]) -> Option<NodeId> {
        self.active_replicas().find(|id| among.contains(id))
    }
}

/// The replicas on which the committed records depend: those that hold them all, or else those
/// that may.
pub(crate) fn best_copies(partition: &Partition) -> Vec<NodeId> {
    let complete = [partition.isr.as_slice(), &partition.eligible].concat();
    if complete.is_empty() { partition.last_known.clone() } else { complete }
}

/// The members of `set` that are not among `others`, in order.
pub(crate) fn without(set: &[NodeId], others: &[NodeId]) -> Vec<NodeId> {
    set.iter().copied().filter(|id| !others.contains(id)).collect()
}

fn remove(set: &mut Vec<NodeId>, node: NodeId) -> bool {
    set.iter().position(|id| *id == node).map(|at| set.remove(at)).is_some()
}

fn no_partition(topic: &Topic, index: i32) -> Refusal {
    let (name, count) = (&topic.name, topic.partitions.len());
    let message = format!("Topic {name:?} has no partition {index}: it has {count}, from 0 up.");
    Refusal::new(ErrorCode::UnknownTopicOrPartition, message)
}
