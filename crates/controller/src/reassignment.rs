//! Starts, replaces and cancels moves of replicas. A move ends in the transition that finds its
//! whole target in sync.
//!
//! Meanwhile `replicas` is the target followed by `removing`, and the replicas that are not in
//! `adding` are the original ones, to which a cancellation returns.

use carril_metadata::{Partition, Record, Topic};
use carril_wire::{ErrorCode, NodeId, PartitionId, Refusal};

use crate::internal::{Internal, internal_topic};
use crate::placement::{Census, Placer, is_draining};
use crate::transition::{Transition, best_copies, without};
use crate::{Draft, Reassign, lookup};

impl Draft<'_> {
    pub(crate) fn reassign(&mut self, call: &Reassign) -> Result<(), Refusal> {
        let id = lookup::partition_id(&self.image, &call.topic, call.index)?;
        self.step(id, |transition| {
            let Some(target) = &call.target else { return cancel(transition) };
            lookup::check_replicas(transition.image, target)?;
            if !call.allow_replication_factor_change {
                check_same_factor(transition.before(), target)?;
            }
            start(transition, target);
            Ok(())
        })?;
        // The move is the operator's now: the balancer neither throttles nor changes it.
        if self.image.mover(id).is_some() {
            self.record(Record::Moving(id, None));
        }
        Ok(())
    }

    pub(crate) fn grow_internal_topics(&mut self) -> usize {
        let internal = self.image.topics().filter_map(|it| internal_topic(&self.image, &it.name));
        let mut started = 0;
        for topic in internal.cloned().collect::<Vec<_>>() {
            for (id, target) in self.plan_growth(&topic) {
                let call = Reassign {
                    topic: topic.name.to_string(),
                    index: id.index,
                    target: Some(target),
                    allow_replication_factor_change: true,
                };
                started += usize::from(self.reassign(&call).is_ok());
            }
        }
        started
    }

    /// Replicas on unregistered nodes never return, so they are replaced as well.
    fn plan_growth(&mut self, topic: &Topic) -> Vec<(PartitionId, Vec<NodeId>)> {
        let (image, factor) = (&self.image, Internal::named(&topic.name, &self.settings()).factor);
        let kept = |partition: &Partition| -> Vec<NodeId> {
            partition.replicas.iter().copied().filter(|id| image.node(*id).is_some()).collect()
        };
        let is_open = |id| image.is_active(id) && !is_draining(image, id);
        let active = || image.nodes().filter(|node| is_open(node.id));
        let (growing, others): (Vec<_>, Vec<_>) =
            topic.each_partition().partition(|(_, partition)| {
                let has_room = active().any(|node| !partition.replicas.contains(&node.id));
                !partition.is_reassigning() && has_room && kept(partition).len() < factor
            });
        if growing.is_empty() {
            return Vec::new();
        }
        let cluster = self.census.get_or_insert_with(|| Census::of_cluster(image));
        let settled = Census::of(others.into_iter().map(|(_, partition)| partition));
        let mut placer = Placer::new(image, active(), cluster, settled, self.rng);
        growing
            .into_iter()
            .map(|(id, partition)| (id, placer.grow(kept(partition), factor)))
            .collect()
    }
}

pub(crate) fn start(transition: &mut Transition, target: &[NodeId]) {
    let before = transition.before();
    let original = without(&before.replicas, &before.adding);
    // What a replaced move has added goes at once, unless the partition has come to rely on it.
    // Then it is both added and removed: it stays until this move ends, either way.
    let mut abandoned = without(&before.adding, target);
    let standing = [&before.isr, &before.eligible, &before.last_known];
    abandoned.retain(|id| standing.iter().any(|set| set.contains(id)));
    let adding = [without(target, &original), abandoned.clone()].concat();
    let removing = [without(&original, target), abandoned].concat();
    transition.set_replicas([target, &removing].concat(), adding, removing);
}

fn cancel(transition: &mut Transition) -> Result<(), Refusal> {
    let before = transition.before();
    if !before.is_reassigning() {
        let message = "The partition is not being reassigned.";
        return Err(Refusal::new(ErrorCode::NoReassignmentInProgress, message));
    }
    if needs_added_replicas(before, transition.policy.min_isr)
        && !transition.policy.allows_unclean_election
    {
        let message = "Cancelling would leave acknowledged records on too few replicas: wait until \
                       enough of the original ones are in sync.";
        return Err(lookup::bad_assignment(message.into()));
    }
    transition.set_replicas(without(&before.replicas, &before.adding), Vec::new(), Vec::new());
    Ok(())
}

/// Writes were acknowledged on the strength of the added replicas, so the complete copies that
/// remain must make up the minimum: one of them may have lost its tail and not have said so yet. Any
/// one of the last-known copies may be the longest.
fn needs_added_replicas(partition: &Partition, min_isr: usize) -> bool {
    let copies = best_copies(partition);
    let is_added = |id: &NodeId| partition.adding.contains(id);
    let remaining = copies.iter().filter(|id| !is_added(id)).count();
    let is_short = copies == partition.last_known || remaining < partition.min_isr(min_isr);
    is_short && remaining < copies.len()
}

fn check_same_factor(partition: &Partition, target: &[NodeId]) -> Result<(), Refusal> {
    let (from, to) = (partition.target_factor(), target.len());
    if from != to {
        let message = format!(
            "The replication factor would change from {from} to {to}, which the request forbids."
        );
        return Err(Refusal::new(ErrorCode::InvalidReplicationFactor, message));
    }
    Ok(())
}
