//! Elections that are asked for, rather than forced by a failure.

use carril_metadata::{Image, Partition};
use carril_wire::{ErrorCode, NodeId, PartitionId, Refusal};

use crate::transition::Transition;
use crate::{Draft, ElectLeader, Election, lookup};

/// Each move briefly interrupts its partition's clients, so a returning node is loaded in steps.
const MAX_RESTORED_LEADERS: usize = 1000;

impl Draft<'_> {
    pub(crate) fn elect_leader(&mut self, call: &ElectLeader) -> Result<(), Refusal> {
        let id = lookup::partition_id(&self.image, &call.topic, call.index)?;
        match call.election {
            Election::Preferred => self.step(id, elect_preferred),
            Election::Unclean => self.step(id, elect_anyone),
        }
    }

    pub(crate) fn restore_leaders(&mut self) -> Result<usize, Refusal> {
        let ids = displaced(&self.image);
        ids.iter().try_for_each(|id| self.step(*id, elect_preferred))?;
        Ok(ids.len())
    }
}

/// The partitions that [`RestoreLeaders`](crate::RestoreLeaders) would give to their preferred leaders.
pub fn displaced(image: &Image) -> Vec<PartitionId> {
    let all = image.partitions().filter(|(_, p)| !p.is_reassigning() && can_take_over(image, p));
    all.map(|(id, _)| id).take(MAX_RESTORED_LEADERS).collect()
}

fn preferred(partition: &Partition) -> NodeId {
    partition.replicas[0]
}

fn can_take_over(image: &Image, partition: &Partition) -> bool {
    let node = preferred(partition);
    partition.leader != Some(node) && partition.isr.contains(&node) && image.is_active(node)
}

fn elect_preferred(transition: &mut Transition) -> Result<(), Refusal> {
    let before = transition.before();
    let node = preferred(before);
    if before.leader == Some(node) {
        let message = format!("The preferred leader, node {node}, leads already.");
        return Err(Refusal::new(ErrorCode::ElectionNotNeeded, message));
    }
    if !can_take_over(transition.image, before) {
        let message = format!("The preferred leader, node {node}, is down or not yet in sync.");
        return Err(Refusal::new(ErrorCode::PreferredLeaderNotAvailable, message));
    }
    transition.crown(node);
    Ok(())
}

fn elect_anyone(transition: &mut Transition) -> Result<(), Refusal> {
    if let Some(leader) = transition.before().leader {
        let message = format!("The partition has a leader, node {leader}.");
        return Err(Refusal::new(ErrorCode::ElectionNotNeeded, message));
    }
    transition.elect_unclean().map(drop).ok_or_else(|| {
        let message = "No replica of the partition is running: start one.";
        Refusal::new(ErrorCode::EligibleLeadersNotAvailable, message)
    })
}
