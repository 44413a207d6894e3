//! Membership under the consumer protocol (KIP-848), in which the coordinator assigns.
//!
//! The group's epoch rises when its members or their topics change. The next heartbeat brings
//! the *target* assignment up to that epoch, and each member then follows at its own pace: it
//! gives up what is no longer its own, enters the epoch, and takes what others have given up.

mod assign;
mod commits;
mod describe;
mod guests;
mod heartbeat;
mod members;
mod migrate;
mod pattern;
mod reconcile;
mod sight;
mod steering;
mod store;
mod subscriptions;
mod target;

use std::collections::BTreeSet;

use carril_wire::{ErrorCode, Refusal, Timestamp};

pub use self::heartbeat::check_heartbeat;
use self::members::{Member, Members};
pub use self::pattern::Pattern;
use self::subscriptions::Subscriptions;
use crate::context::Context;
use crate::records::consumer::{self as records, Epoch};
use crate::timers::{Timers, pop_late};
use crate::{Cause, GroupState};

/// As in Kafka, a group starts here with an empty target, so its first member gets epoch 2.
const FIRST_EPOCH: i32 = 1;

/// ```text
/// Stable | Reconciling -> Assigning     a member leaves, and the epoch rises
/// any                  -> Reconciling   a heartbeat or the balancer makes a new target
/// Reconciling          -> Stable        every member holds its target
/// any                  -> Empty         no member is left
/// ```
#[derive(Default)]
pub struct Consumers {
    epoch: i32,
    target_epoch: i32,
    members: Members,
    subscriptions: Subscriptions,
    sessions: Timers,
    /// Members that have their rebalance timeout to revoke partitions, or to join or sync.
    overdue: Timers,
    /// Members that the balancer has given partitions, and that have not been heard from since.
    unwarned: BTreeSet<String>,
    emptied_at: Option<Timestamp>,
    rebalances: u64,
}

impl Consumers {
    /// Starts a group without members.
    pub fn found(cx: &mut Context) -> Self {
        Self::found_in(FIRST_EPOCH, cx)
    }

    fn found_in(epoch: i32, cx: &mut Context) -> Self {
        cx.write(records::epoch(cx.group_id, Some(Epoch { number: epoch, emptied_at: None })));
        cx.write(records::target_epoch(cx.group_id, Some(epoch)));
        Self { epoch, target_epoch: epoch, ..Self::default() }
    }

    pub fn tick(&mut self, cx: &mut Context) {
        while let Some((id, cause)) = pop_late(&mut self.sessions, &mut self.overdue, cx.now) {
            self.blame(cause, &id, cx);
            self.dismiss(&id, cx);
        }
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.sessions.next().into_iter().chain(self.overdue.next()).min()
    }

    /// Removes a member, which frees its partitions at once.
    fn dismiss(&mut self, id: &str, cx: &mut Context) {
        self.blame(Cause::Left, id, cx);
        self.unseat(id, cx);
        self.raise_epoch(cx);
        if self.members.is_empty() {
            self.subscriptions = Subscriptions::default();
            self.publish_target(cx);
        }
    }

    fn blame(&self, cause: Cause, id: &str, cx: &mut Context) {
        if let Some(member) = self.members.get(id) {
            cx.blame(cause, Some((id, &member.profile.client.id)));
        }
    }

    fn unseat(&mut self, id: &str, cx: &mut Context) -> Option<Member> {
        self.sessions.cancel(id);
        self.overdue.cancel(id);
        self.unwarned.remove(id);
        self.members.remove(id, cx)
    }

    /// Declares the target out of date.
    fn raise_epoch(&mut self, cx: &mut Context) {
        self.epoch = self.epoch.checked_add(1).unwrap_or(FIRST_EPOCH);
        self.unwarned.clear();
        self.emptied_at = self.members.is_empty().then_some(cx.now);
        let epoch = Epoch { number: self.epoch, emptied_at: self.emptied_at };
        cx.write(records::epoch(cx.group_id, Some(epoch)));
    }

    fn renew_session(&mut self, id: &str, cx: &Context) {
        let timeout = match &self.members[id].profile.classic {
            Some(classic) => classic.session_timeout,
            None => cx.timings().session_timeout,
        };
        self.sessions.set(id, cx.now + timeout);
    }

    fn start_rebalance_timeout(&mut self, id: &str, cx: &Context) {
        self.overdue.set(id, cx.now + self.members[id].profile.rebalance_timeout);
    }

    fn member(&self, id: &str, cx: &Context) -> Result<&Member, Refusal> {
        self.members.get(id).ok_or_else(|| {
            let cause = format!("Member {id} is not a member of group {}.", cx.group_id);
            Refusal::new(ErrorCode::UnknownMemberId, cause)
        })
    }

    pub fn state(&self) -> GroupState {
        if self.members.is_empty() {
            GroupState::Empty
        } else if self.epoch != self.target_epoch {
            GroupState::Assigning
        } else if self.members.iter().all(|(_, member)| member.has_reached(self.target_epoch)) {
            GroupState::Stable
        } else {
            GroupState::Reconciling
        }
    }

    pub fn empty_since(&self) -> Option<Timestamp> {
        self.emptied_at.filter(|_| self.members.is_empty())
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn rebalances(&self) -> u64 {
        self.rebalances
    }

    pub fn bytes(&self) -> usize {
        self.member_bytes() + self.partition_bytes()
    }
}
