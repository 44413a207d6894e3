//! What leaders and replicas report about who is in sync.

use carril_metadata::Partition;
use carril_wire::{ErrorCode, Refusal};

use crate::transition::Raise;
use crate::{ChangeIsr, Draft, ReplicaFailed, lookup};

impl Draft<'_> {
    pub(crate) fn change_isr(&mut self, call: &ChangeIsr) -> Result<(), Refusal> {
        self.step(call.partition, |transition| {
            let before = transition.before();
            check_leadership(before, call)?;
            check_partition_epoch(before, call.partition_epoch)?;
            transition.raise(Raise::PartitionEpoch);
            for &follower in before.replicas.iter().filter(|id| **id != call.leader) {
                match call.isr.iter().find(|(id, _)| *id == follower) {
                    None => transition.leave_isr(follower),
                    Some(&(_, run)) if lookup::is_active_run(transition.image, follower, run) => {
                        transition.join_isr(follower);
                    }
                    Some(_) => {}
                }
            }
            Ok(())
        })
    }

    pub(crate) fn replica_failed(&mut self, call: ReplicaFailed) -> Result<(), Refusal> {
        lookup::run(&self.image, call.node, call.incarnation)?;
        self.step(call.partition, |transition| {
            let before = transition.before();
            check_repairable(before, call)?;
            // A leader must forget how far the replica had come, and a recovery what it had said.
            transition.raise(before.leader.map_or(Raise::PartitionEpoch, |_| Raise::BothEpochs));
            transition.distrust(call.node);
            transition.mark_damaged(call.node);
            Ok(())
        })
    }
}

pub(crate) fn check_partition_epoch(partition: &Partition, epoch: i32) -> Result<(), Refusal> {
    let current = partition.partition_epoch;
    if epoch != current {
        let message = format!("The partition has changed: its epoch is {current}, not {epoch}.");
        return Err(Refusal::new(ErrorCode::InvalidUpdateVersion, message));
    }
    Ok(())
}

fn check_leadership(partition: &Partition, call: &ChangeIsr) -> Result<(), Refusal> {
    let (leader, epoch, current) = (call.leader, call.leader_epoch, partition.leader_epoch);
    if epoch != current {
        let message = format!("The leader epoch is {current}, not {epoch}.");
        return Err(Refusal::new(ErrorCode::FencedLeaderEpoch, message));
    }
    if partition.leader != Some(leader) {
        let message = format!("Node {leader} does not lead the partition in epoch {epoch}.");
        return Err(Refusal::new(ErrorCode::InvalidRequest, message));
    }
    Ok(())
}

fn check_repairable(partition: &Partition, call: ReplicaFailed) -> Result<(), Refusal> {
    let node = call.node;
    if !partition.replicas.contains(&node) {
        let message = format!("Node {node} holds no replica of the partition.");
        return Err(Refusal::new(ErrorCode::NotLeaderOrFollower, message));
    }
    if partition.replicas.len() == 1 {
        let message = format!("Node {node} holds the only replica, so no other can repair it.");
        return Err(Refusal::new(ErrorCode::InvalidRequest, message));
    }
    Ok(())
}
