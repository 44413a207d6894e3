//! Takes one member a step towards its target: revoke first, then assign only what is free.

use carril_wire::PartitionId;

use super::Consumers;
use super::sight::sight;
use crate::PartitionSet;
use crate::context::Context;
use crate::records::consumer::{Holding, Progress, Tenure};

impl Consumers {
    /// The member has named `epoch` and, if it has news of them, the partitions that it reads.
    pub(super) fn reconcile(
        &mut self,
        id: &str,
        epoch: i32,
        owned: Option<&PartitionSet>,
        cx: &mut Context,
    ) {
        let Some(next) = self.next_holding(id, epoch, owned) else { return };
        if next.progress == Progress::Revoking {
            self.start_rebalance_timeout(id, cx);
        } else {
            self.overdue.cancel(id);
        }
        self.members.set_holding(id, next, cx);
    }

    fn next_holding(&self, id: &str, epoch: i32, owned: Option<&PartitionSet>) -> Option<Holding> {
        let member = &self.members[id];
        let (now, target) = (&member.holding, &member.target.partitions);
        let may_read = |partitions: &Tenure| {
            partitions.keys().any(|id| owned.is_none_or(|owned| owned.contains(id)))
        };
        if member.has_reached(self.target_epoch) || may_read(&now.revoking) {
            return None;
        }
        let (assigned, revoking): (Tenure, Tenure) =
            now.assigned.iter().partition(|(id, _)| target.contains(id));
        if !may_read(&revoking) {
            return Some(self.entering(id, epoch, assigned));
        }
        let holds_back = !member.is_classic() && self.would_lie_idle(&revoking);
        (!holds_back).then_some(Holding {
            progress: Progress::Revoking,
            assigned,
            revoking,
            ..*now
        })
    }

    /// The member in the target's epoch, with what it has kept and what is free.
    fn entering(&self, id: &str, known_epoch: i32, mut assigned: Tenure) -> Holding {
        let member = &self.members[id];
        let (now, target, epoch) = (&member.holding, &member.target.partitions, self.target_epoch);
        let is_free = |id: &&PartitionId| !self.members.is_held(id) || now.since(id).is_some();
        for partition in target.iter().filter(is_free) {
            assigned.entry(*partition).or_insert(epoch);
        }
        let is_whole = assigned.len() == target.len();
        Holding {
            epoch,
            // The epoch that it is known to have learnt, so that it can lose several answers.
            previous_epoch: if epoch == now.epoch { now.previous_epoch } else { known_epoch },
            progress: if is_whole { Progress::Arrived } else { Progress::Waiting },
            assigned,
            revoking: Tenure::new(),
        }
    }

    /// Leaves what a member has just gained by its pattern for its next heartbeat. Kafka matches
    /// in the background, so a member that names topics too gets those first, by themselves.
    pub(super) fn defer_matches(&mut self, id: &str, had: &PartitionSet, cx: &mut Context) {
        let member = &self.members[id];
        let (names, now) = (&member.profile.topics, &member.holding);
        let is_named =
            |id: &PartitionId| cx.metadata.name_of(id.topic).is_some_and(|n| names.contains(n));
        let mut holding = Holding { progress: Progress::Waiting, ..now.clone() };
        holding.assigned.retain(|id, _| had.contains(id) || is_named(id));
        if !names.is_empty() && holding.assigned.len() < now.assigned.len() {
            self.members.set_holding(id, holding, cx);
        }
    }

    /// A member that is busy revoking is not reconciled, but must not go on with a topic that it
    /// has just dropped or may no longer see.
    pub(super) fn shed_unsubscribed(&mut self, id: &str, cx: &mut Context) {
        let member = &self.members[id];
        if member.holding.progress != Progress::Revoking {
            return;
        }
        let sees = sight(member.profile.client.viewer().as_ref(), cx.metadata);
        let is_kept = |id: &PartitionId| {
            let name = cx.metadata.name_of(id.topic);
            name.is_some_and(|name| {
                self.subscriptions.includes(&member.profile, name) && sees(name)
            })
        };
        let mut holding = member.holding.clone();
        holding.revoking.extend(holding.assigned.extract_if(.., |id, _| !is_kept(id)));
        self.members.set_holding(id, holding, cx);
    }
}
