//! Brings the target assignment up to the group's epoch.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use carril_wire::Refusal;

use super::{Consumers, assign};
use crate::context::Context;
use crate::records::consumer as records;
use crate::{Config, ServerAssignor};

impl Consumers {
    /// Left to the next heartbeat, so that a crowd of members that leave costs one assignment.
    pub(super) fn update_target(&mut self, cx: &mut Context) -> Result<(), Refusal> {
        self.follow_topics(cx)?;
        if self.epoch != self.target_epoch {
            let assignor = self.assignor(cx.config);
            for (id, target) in assign::targets(assignor, &self.members, &self.subscriptions, cx)? {
                self.members.set_target(&id, target, cx);
            }
            self.publish_target(cx);
        }
        Ok(())
    }

    /// Declares that the members' targets are those of the group's epoch.
    pub(super) fn publish_target(&mut self, cx: &mut Context) {
        self.target_epoch = self.epoch;
        self.rebalances += 1;
        cx.write(records::target_epoch(cx.group_id, Some(self.epoch)));
    }

    pub(super) fn assignor(&self, config: &Config) -> ServerAssignor {
        let default = config.consumer.assignors.first().copied();
        self.named_assignor(config).or(default).unwrap_or(ServerAssignor::Uniform)
    }

    /// The assignor that most members name, among those that are on offer.
    pub(super) fn named_assignor(&self, config: &Config) -> Option<ServerAssignor> {
        let mut votes = BTreeMap::<ServerAssignor, usize>::new();
        let names = self.members.iter().filter_map(|(_, m)| m.profile.assignor.as_deref());
        for assignor in names.filter_map(ServerAssignor::named) {
            *votes.entry(assignor).or_default() += 1;
        }
        let offered = config.consumer.assignors.iter().filter(|name| votes.contains_key(name));
        offered.min_by_key(|name| Reverse(votes[name])).copied()
    }
}
