//! A group's members under either protocol, and the changes from one protocol to the other.

use std::collections::BTreeSet;

use carril_wire::consumer_protocol::PROTOCOL_TYPE;
use carril_wire::{ErrorCode, Refusal, Timestamp};

use crate::classic::{Classic, check_join};
use crate::consumer::Consumers;
use crate::context::Context;
use crate::records::consumer::ConsumerChange;
use crate::records::{StoredGroup, StoredSteering};
use crate::{
    Config, ConsumerHeartbeat, GroupState, GroupType, Identity, JOIN_EPOCH, Join, Metadata, Orders,
    Outcome, Reply, Roster, Steer, Ticket, TxnCommit,
};

/// ```text
/// Classic  -> Consumer   a member joins with a ConsumerGroupHeartbeat
/// Consumer -> Classic    a classic member joins an empty group, or only classic ones are left
/// ```
pub enum Membership {
    Classic(Box<Classic>),
    Consumer(Box<Consumers>),
}

/// A group that only stores offsets counts as classic.
impl Default for Membership {
    fn default() -> Self {
        Self::Classic(Box::default())
    }
}

/// Calls a method that both kinds of group have.
macro_rules! either {
    ($membership:expr, $group:ident => $call:expr) => {
        match $membership {
            Membership::Classic($group) => $call,
            Membership::Consumer($group) => $call,
        }
    };
}

impl Membership {
    /// Unless it is refused, the ticket is answered here or parked.
    pub fn join(
        &mut self,
        ticket: Ticket,
        mut join: Join,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        check_join(&join, cx.config)?;
        let mut names = BTreeSet::new();
        join.protocols.retain(|protocol| names.insert(protocol.name.clone()));
        match self {
            Self::Classic(group) => group.join(ticket, join, cx),
            Self::Consumer(group) if group.size() > 0 => {
                group.join(join, cx).map(|outcome| cx.reply(ticket, Reply::Join(outcome)))
            }
            Self::Consumer(empty) => {
                let mut group = Box::<Classic>::default();
                cx.attempt(|cx| {
                    empty.erase(cx);
                    group.join(ticket, join, cx)
                })?;
                *self = Self::Classic(group);
                Ok(())
            }
        }
    }

    pub fn consumer_heartbeat(
        &mut self,
        beat: ConsumerHeartbeat,
        cx: &mut Context,
    ) -> Result<Orders, Refusal> {
        let classic = match self {
            Self::Consumer(group) => return group.heartbeat(beat, cx),
            Self::Classic(classic) if beat.epoch == JOIN_EPOCH => classic,
            Self::Classic(_) => return Err(not_of_type(GroupType::Consumer, cx.group_id)),
        };
        let (group, orders) = cx.attempt(|cx| {
            if !classic.is_blank() {
                classic.erase(cx);
            }
            let mut group = match classic.size() {
                0 => Consumers::found(cx),
                _ => Consumers::upgrade(classic, cx)?,
            };
            group.heartbeat(beat, cx).map(|orders| (group, orders))
        })?;
        std::mem::take(classic).dissolve(cx);
        *self = Self::Consumer(Box::new(group));
        Ok(orders)
    }

    /// A producer that names no consumer is from before KIP-447, or reads outside the group: only
    /// its transactional id fences it.
    pub fn allow_txn_commit(&self, commit: &TxnCommit, cx: &Context) -> Outcome {
        if commit.generation < 0 && (self.size() == 0 || commit.member == Identity::default()) {
            return Ok(());
        }
        match self {
            Self::Classic(group) => group.allow_txn_commit(commit),
            Self::Consumer(group) => group.allow_txn_commit(commit, cx),
        }
    }

    /// To be called after every step that may have removed or reconciled a member.
    pub fn downgrade_if_due(&mut self, cx: &mut Context) {
        if let Self::Consumer(group) = self
            && let Some((generation, members)) = group.downgrade(cx)
        {
            group.erase(cx);
            *self = Self::Classic(Box::new(Classic::inherit(generation, members, cx)));
        }
    }

    /// A deletion of one kind's records says nothing about a group of the other kind.
    pub fn replay_classic(&mut self, stored: Option<StoredGroup>) {
        if stored.is_some() || matches!(self, Self::Classic(_)) {
            *self = Self::Classic(Box::new(stored.map(Classic::restore).unwrap_or_default()));
        }
    }

    pub fn replay_steering(&mut self, stored: Option<StoredSteering>) {
        if let Self::Classic(group) = self {
            group.restore_steering(stored);
        }
    }

    pub fn replay_consumer(&mut self, change: ConsumerChange) {
        match self {
            Self::Consumer(_) if change == ConsumerChange::Epoch(None) => *self = Self::default(),
            Self::Consumer(group) => group.replay(change),
            Self::Classic(_) if change.is_deletion() => {}
            Self::Classic(_) => {
                *self = Self::Consumer(Box::default());
                self.replay_consumer(change);
            }
        }
    }

    pub fn leave(&mut self, leavers: &[Identity], cx: &mut Context) -> Vec<Outcome> {
        either!(self, group => group.leave(leavers, cx))
    }

    pub fn resume(&mut self, cx: &mut Context) {
        either!(self, group => group.resume(cx));
    }

    pub fn tick(&mut self, cx: &mut Context) {
        either!(self, group => group.tick(cx));
        self.downgrade_if_due(cx);
    }

    pub fn steer(&mut self, steer: &Steer, cx: &mut Context) -> Result<(), Refusal> {
        either!(self, group => group.steer(steer, cx))
    }

    pub fn stop_steering(&mut self, cx: &mut Context) {
        either!(self, group => group.stop_steering(cx));
    }

    pub fn erase(&mut self, cx: &mut Context) {
        either!(self, group => group.erase(cx));
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        either!(self, group => group.deadline())
    }

    pub fn state(&self) -> GroupState {
        either!(self, group => group.state())
    }

    pub fn empty_since(&self) -> Option<Timestamp> {
        either!(self, group => group.empty_since())
    }

    pub fn size(&self) -> usize {
        either!(self, group => group.size())
    }

    pub fn rebalances(&self) -> u64 {
        either!(self, group => group.rebalances())
    }

    pub fn bytes(&self) -> usize {
        either!(self, group => group.bytes())
    }

    pub fn roster(&self, config: &Config, metadata: &dyn Metadata) -> Option<Roster> {
        match self {
            Self::Classic(group) => group.roster(),
            Self::Consumer(group) => group.roster(config, metadata),
        }
    }

    /// `None` if there are members whose subscriptions we cannot read.
    pub fn subscribed_topics(&self, metadata: &dyn Metadata) -> Option<BTreeSet<String>> {
        match self {
            Self::Classic(group) => group.subscribed_topics(),
            Self::Consumer(group) => Some(group.subscribed_topics(metadata)),
        }
    }

    /// It has no members and expects none.
    pub fn is_deserted(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_deserted(),
            Self::Consumer(group) => group.size() == 0,
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Classic(group) if group.is_blank())
    }

    pub fn types(&self) -> (GroupType, &str) {
        match self {
            Self::Classic(group) => (GroupType::Classic, group.protocol_type()),
            Self::Consumer(_) => (GroupType::Consumer, PROTOCOL_TYPE),
        }
    }
}

/// To a request of one protocol, a group of the other does not exist.
pub fn not_of_type(wanted: GroupType, group_id: &str) -> Refusal {
    let cause = format!("Group {group_id} is not a {} group.", wanted.name());
    Refusal::new(ErrorCode::GroupIdNotFound, cause)
}
