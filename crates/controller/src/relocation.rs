//! Carries out the balancer's plans.
//!
//! A plan was made from an earlier image, so it is checked again here. It takes effect whole or not
//! at all: half a swap is worse than none, and the history must say what was done.

use std::collections::{BTreeMap, BTreeSet};

use carril_metadata::{Image, Partition, Record};
use carril_wire::{ErrorCode, NodeId, Refusal};

use crate::isr::check_partition_epoch;
use crate::lookup::bad_assignment;
use crate::placement::is_draining;
use crate::transition::{Transition, without};
use crate::{Draft, Relocate, Relocation, reassignment};

/// What a step's replicas mean for its partition.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The same ones, another first.
    Leader,
    Replicas,
    /// Those from before the move in flight.
    Withdrawal,
}

impl Kind {
    fn of(partition: &Partition, replicas: &[NodeId]) -> Self {
        let original = without(&partition.replicas, &partition.adding);
        match (without(replicas, &original).is_empty(), partition.is_reassigning()) {
            (true, false) => Self::Leader,
            (true, true) => Self::Withdrawal,
            (false, _) => Self::Replicas,
        }
    }
}

impl Draft<'_> {
    pub(crate) fn relocate(&mut self, call: Relocate) -> Result<u64, Refusal> {
        let (mut seen, is_paused) = (BTreeSet::new(), self.settings().balance_paused);
        for step in &call.steps {
            if !seen.insert(step.partition) {
                return Err(invalid("The plan moves one partition twice."));
            }
            if check(&self.image, step)? != Kind::Withdrawal && is_paused {
                return Err(invalid("The balancer is paused."));
            }
        }
        let decision = self.note(*call.decision);
        for Relocation { partition: id, replicas, .. } in call.steps {
            self.step(id, |transition| {
                carry_out(transition, replicas);
                Ok(())
            })?;
            if self.image.partition(id).is_some_and(|partition| partition.is_reassigning()) {
                self.record(Record::Moving(id, Some(decision)));
            }
        }
        Ok(decision)
    }
}

fn carry_out(transition: &mut Transition, replicas: Vec<NodeId>) {
    if Kind::of(transition.before(), &replicas) == Kind::Leader {
        transition.crown(replicas[0]);
        transition.set_replicas(replicas, Vec::new(), Vec::new());
    } else {
        reassignment::start(transition, &replicas);
    }
}

fn check(image: &Image, step: &Relocation) -> Result<Kind, Refusal> {
    let partition = image.partition(step.partition).ok_or_else(|| {
        Refusal::new(ErrorCode::UnknownTopicOrPartition, "A partition of the plan is gone.")
    })?;
    check_partition_epoch(partition, step.partition_epoch)?;
    if partition.is_reassigning() && image.mover(step.partition).is_none() {
        let message = "A partition of the plan is being reassigned by someone else.";
        return Err(Refusal::new(ErrorCode::ReassignmentInProgress, message));
    }
    check_count(partition, &step.replicas)?;
    let kind = Kind::of(partition, &step.replicas);
    match kind {
        Kind::Leader => check_leader(image, partition, step.replicas[0])?,
        Kind::Replicas => check_target(image, partition, &step.replicas)?,
        Kind::Withdrawal => {}
    }
    Ok(kind)
}

fn check_count(partition: &Partition, replicas: &[NodeId]) -> Result<(), Refusal> {
    let (factor, distinct) = (partition.replication_factor(), BTreeSet::from_iter(replicas).len());
    if replicas.len() != factor || distinct != factor {
        return Err(bad_assignment(format!("The partition must keep {factor} replica(s).")));
    }
    Ok(())
}

fn check_leader(image: &Image, partition: &Partition, node: NodeId) -> Result<(), Refusal> {
    if !partition.isr.contains(&node) {
        return Err(bad_assignment(format!("Node {node} is not in sync, so it cannot lead.")));
    }
    check_serving(image, node)
}

/// The move ends when its whole target is in sync, which is also what keeps the in-sync minimum.
fn check_target(image: &Image, partition: &Partition, target: &[NodeId]) -> Result<(), Refusal> {
    if partition.leader.is_none() {
        return Err(bad_assignment("The partition has no leader to copy from.".into()));
    }
    let current = without(&partition.replicas, &partition.removing);
    for &node in target {
        if !current.contains(&node) {
            check_serving(image, node)?;
        } else if !partition.isr.contains(&node) && !partition.adding.contains(&node) {
            return Err(bad_assignment(format!("Node {node} would stay, and is not in sync.")));
        }
    }
    let (before, after) = (rack_sizes(image, &current), rack_sizes(image, target));
    if after.len() < before.len() || after.iter().max() > before.iter().max() {
        return Err(bad_assignment("More replicas would share a rack.".into()));
    }
    Ok(())
}

fn check_serving(image: &Image, node: NodeId) -> Result<(), Refusal> {
    if !image.is_active(node) || is_draining(image, node) {
        return Err(bad_assignment(format!("Node {node} is down or being drained.")));
    }
    Ok(())
}

/// The number of replicas in each rack that has any.
fn rack_sizes(image: &Image, replicas: &[NodeId]) -> Vec<usize> {
    let mut sizes = BTreeMap::new();
    for id in replicas {
        *sizes.entry(image.node(*id).and_then(|node| node.rack.as_ref())).or_default() += 1;
    }
    sizes.into_values().collect()
}

fn invalid(message: &'static str) -> Refusal {
    Refusal::new(ErrorCode::InvalidRequest, message)
}
