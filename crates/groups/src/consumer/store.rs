//! Reading a group back, so that the next coordinator carries on without a rebalance.

use super::Consumers;
use super::subscriptions::Subscriptions;
use crate::context::Context;
use crate::records::consumer::{self as records, ConsumerChange, Progress};

impl Consumers {
    /// A member's records are deleted together, the profile last, and so are a group's.
    pub fn replay(&mut self, change: ConsumerChange) {
        let members = &mut self.members;
        match change {
            ConsumerChange::Epoch(Some(epoch)) => {
                (self.epoch, self.emptied_at) = (epoch.number, epoch.emptied_at)
            }
            ConsumerChange::TargetEpoch(Some(epoch)) => self.target_epoch = epoch,
            ConsumerChange::Profile(id, Some(profile)) => members.restore(id).profile = profile,
            ConsumerChange::Target(id, Some(target)) => members.restore(id).target = target,
            ConsumerChange::Holding(id, Some(holding)) => members.restore(id).holding = holding,
            ConsumerChange::Profile(id, None) => members.restore_removal(id),
            ConsumerChange::Epoch(None)
            | ConsumerChange::TargetEpoch(None)
            | ConsumerChange::Target(_, None)
            | ConsumerChange::Holding(_, None) => {}
        }
    }

    /// Gives every member a fresh session, and fresh time for a revocation.
    pub fn resume(&mut self, cx: &Context) {
        self.members.reindex();
        self.subscriptions = Subscriptions::of(&self.members, cx.metadata);
        for id in self.members.ids() {
            self.renew_session(&id, cx);
            if self.members[&id].holding.progress == Progress::Revoking {
                self.start_rebalance_timeout(&id, cx);
            }
        }
    }

    /// Deletes every record of the group.
    pub fn erase(&mut self, cx: &mut Context) {
        for id in self.members.ids() {
            self.unseat(&id, cx);
        }
        cx.write(records::target_epoch(cx.group_id, None));
        cx.write(records::epoch(cx.group_id, None));
    }
}
