//! Who may commit and fetch a group's offsets.

use carril_wire::{ErrorCode, PartitionId};

use super::Consumers;
use super::members::Member;
use crate::context::Context;
use crate::{ByPartition, Commit, CommitDialect, Identity, Outcome, Position, TxnCommit};

impl Consumers {
    pub fn allow_commit(&self, commit: &Commit, cx: &Context) -> Outcome {
        if commit.generation < 0 && self.members.is_empty() {
            return Ok(());
        }
        let member = self.members.get(&commit.member.member_id);
        let member = member.ok_or(ErrorCode::UnknownMemberId)?;
        if commit.dialect == CommitDialect::Generations && !member.is_classic() {
            return Err(ErrorCode::UnsupportedVersion);
        }
        member.may_commit(commit.generation, &commit.offsets, cx).then_some(()).ok_or(stale(member))
    }

    /// Producers know only the codes of the classic protocol.
    pub fn allow_txn_commit(&self, commit: &TxnCommit, cx: &Context) -> Outcome {
        let Identity { member_id, instance_id } = &commit.member;
        let holder = instance_id.as_ref().and_then(|instance| self.members.of_instance(instance));
        if holder.is_some_and(|holder| holder != member_id) {
            return Err(ErrorCode::FencedInstanceId);
        }
        let member = self.members.get(member_id).ok_or(ErrorCode::UnknownMemberId)?;
        let is_good = member.may_commit(commit.generation, &commit.offsets, cx);
        is_good.then_some(()).ok_or(ErrorCode::IllegalGeneration)
    }

    /// For a fetch that names a member.
    pub fn allow_fetch(&self, member_id: &str, epoch: i32) -> Outcome {
        let member = self.members.get(member_id).ok_or(ErrorCode::UnknownMemberId)?;
        (epoch == member.holding.epoch).then_some(()).ok_or(stale(member))
    }
}

impl Member {
    /// A commit can cross the heartbeat that raises its member's epoch. It is good for the
    /// partitions that the member has held since the epoch that it names (KIP-1251).
    fn may_commit(&self, sent: i32, offsets: &ByPartition<Position>, cx: &Context) -> bool {
        let holding = &self.holding;
        let has_held = |name: &str, index| match cx.metadata.find(name) {
            Some((topic, count)) if (0..count).contains(&index) => {
                holding.since(&PartitionId { topic, index }).is_some_and(|since| since <= sent)
            }
            // A partition that does not exist gets an error of its own.
            _ => true,
        };
        let has_held_all =
            || offsets.iter().all(|(topic, all)| all.keys().all(|&at| has_held(topic, at)));
        sent == holding.epoch || (sent < holding.epoch && has_held_all())
    }
}

fn stale(member: &Member) -> ErrorCode {
    if member.is_classic() { ErrorCode::IllegalGeneration } else { ErrorCode::StaleMemberEpoch }
}
