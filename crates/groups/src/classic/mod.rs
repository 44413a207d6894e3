//! Membership under the classic protocol, in which the group's leader computes the assignment.
//!
//! Eager and cooperative rebalancing look the same from here: the difference lies in what
//! members put into their metadata, and in whether they keep committing while they rejoin.

mod gather;
mod join;
mod members;
mod migrate;
mod rebalance;
mod steering;
mod store;
mod sync;

use std::collections::{BTreeMap, BTreeSet};

use carril_wire::consumer_protocol::{self, PROTOCOL_TYPE};
use carril_wire::{ErrorCode, Refusal, Timestamp};

use self::gather::{Arrivals, Round};
pub use self::join::check_join;
pub use self::members::Member as ClassicMember;
use self::members::{Member, Members};
use self::steering::Steering;
use crate::context::Context;
use crate::timers::{Timers, pop_late};
use crate::{
    Cause, Description, GroupState, Heartbeat, Identity, MAX_ID_BYTES, MemberDescription, Outcome,
    Ticket,
};

/// What an id handed out with MEMBER_ID_REQUIRED can cost.
const INVITATION_BYTES: usize = MAX_ID_BYTES + 128;

/// ```text
/// Empty            -> Joining   a member joins
/// Joining          -> Syncing   the round closes
/// Joining          -> Empty     no member is left
/// Syncing          -> Stable    the leader sends the assignment
/// Syncing | Stable -> Joining   a member comes, goes or changes its subscription
/// ```
enum Phase {
    Empty { since: Option<Timestamp> },
    Joining(Round),
    Syncing,
    Stable,
}

impl Default for Phase {
    fn default() -> Self {
        Self::Empty { since: None }
    }
}

#[derive(Default)]
pub struct Classic {
    phase: Phase,
    generation: i32,
    protocol_type: String,
    protocol_name: String,
    leader: Option<String>,
    members: Members,
    /// Joins while joining, syncs while syncing. At most one per member, which bounds them.
    parked: BTreeMap<String, Ticket>,
    /// A member with a parked request cannot send heartbeats, so its session does not run.
    sessions: Timers,
    /// Members that were told of this generation and have not asked for their assignment.
    unsynced: Timers,
    /// Ids handed out with MEMBER_ID_REQUIRED and not yet used.
    invited: Timers,
    arrivals: Arrivals,
    rebalances: u64,
    /// `None` while the leader alone decides.
    steering: Option<Steering>,
}

impl Classic {
    pub fn heartbeat(&mut self, beat: &Heartbeat, cx: &Context) -> Result<(), Refusal> {
        self.hear_from(&beat.member, beat.generation, cx)?;
        match self.phase {
            Phase::Joining(_) => Err(ErrorCode::RebalanceInProgress.into()),
            _ => Ok(()),
        }
    }

    /// Members commit while a round is open: eager ones before they rejoin, cooperative ones
    /// throughout. Between the new generation and its assignment, nobody knows what they own.
    fn allow_commit(&mut self, member: &Identity, generation: i32, cx: &Context) -> Outcome {
        if generation < 0 && self.members.is_empty() {
            return Ok(());
        }
        self.hear_from(member, generation, cx)?;
        match self.phase {
            Phase::Syncing => Err(ErrorCode::RebalanceInProgress),
            _ => Ok(()),
        }
    }

    pub fn leave(&mut self, leavers: &[Identity], cx: &mut Context) -> Vec<Outcome> {
        let size = self.members.len();
        let outcomes = leavers.iter().map(|leaver| self.release(leaver, cx)).collect();
        if self.members.len() < size {
            self.rebalance(cx);
        }
        outcomes
    }

    /// An administrator names a static member by its instance id alone.
    fn release(&mut self, leaver: &Identity, cx: &mut Context) -> Outcome {
        if self.invited.cancel(&leaver.member_id).is_some() {
            return Ok(());
        }
        let member = match &leaver.instance_id {
            Some(instance) if leaver.member_id.is_empty() => {
                self.members.of_instance(instance).ok_or(ErrorCode::UnknownMemberId)?
            }
            _ => self.members.verify(leaver)?,
        };
        let id = member.id().to_owned();
        self.blame(Cause::Left, &id, cx);
        self.evict(&id, ErrorCode::UnknownMemberId, cx);
        Ok(())
    }

    pub fn tick(&mut self, cx: &mut Context) {
        while self.invited.pop_due(cx.now).is_some() {}
        let size = self.members.len();
        while let Some((id, cause)) = pop_late(&mut self.sessions, &mut self.unsynced, cx.now) {
            self.blame(cause, &id, cx);
            self.evict(&id, ErrorCode::UnknownMemberId, cx);
        }
        if self.members.len() < size {
            self.rebalance(cx);
        } else {
            self.follow_up(cx);
            self.advance(cx);
        }
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        let timers = [&self.sessions, &self.unsynced, &self.invited].map(Timers::next);
        timers.into_iter().chain([self.round_ends_at(), self.follow_up_at()]).flatten().min()
    }

    /// Checks that a request comes from a member of this generation, and renews its session.
    fn hear_from(&mut self, member: &Identity, generation: i32, cx: &Context) -> Outcome {
        self.members.verify(member)?;
        if generation != self.generation {
            return Err(ErrorCode::IllegalGeneration);
        }
        self.renew_session(&member.member_id, cx);
        Ok(())
    }

    fn renew_session(&mut self, id: &str, cx: &Context) {
        if let Some(member) = self.members.get(id)
            && !self.parked.contains_key(id)
        {
            self.sessions.set(id, cx.now + member.session_timeout);
        }
    }

    /// A client that gave up on a request and sent it again gets the answer on the new one.
    fn park(&mut self, id: &str, ticket: Ticket, cx: &mut Context) {
        self.sessions.cancel(id);
        if let Some(superseded) = self.parked.insert(id.to_owned(), ticket) {
            cx.refuse(superseded, ErrorCode::RebalanceInProgress);
        }
    }

    /// Takes out every parked request, to be answered, and restarts those members' sessions.
    fn unpark_all(&mut self, cx: &Context) -> BTreeMap<String, Ticket> {
        let parked = std::mem::take(&mut self.parked);
        parked.keys().for_each(|id| self.renew_session(id, cx));
        parked
    }

    /// Removes a member, and answers its parked request with `code`.
    fn evict(&mut self, id: &str, code: ErrorCode, cx: &mut Context) {
        if let Some(ticket) = self.parked.remove(id) {
            cx.refuse(ticket, code);
        }
        self.sessions.cancel(id);
        self.unsynced.cancel(id);
        self.leader.take_if(|leader| leader == id);
        self.members.remove(id);
    }

    fn blame(&self, cause: Cause, id: &str, cx: &mut Context) {
        if let Some(member) = self.members.get(id) {
            cx.blame(cause, Some((id, &member.client.id)));
        }
    }

    fn leads(&self, id: &str) -> bool {
        self.leader.as_deref() == Some(id)
    }

    /// Whether something of `old` bytes may be replaced by something of `new` bytes.
    fn check_room(&self, old: usize, new: usize, cx: &Context) -> Result<(), Refusal> {
        if new <= old {
            return Ok(());
        }
        let total = self.bytes() - old + new;
        cx.check_group_bytes(total).and_then(|()| cx.check_coordinator_bytes(total))
    }

    /// `None` if there are members whose subscriptions we cannot read.
    pub fn subscribed_topics(&self) -> Option<BTreeSet<String>> {
        let mut topics = BTreeSet::new();
        for member in self.members.iter() {
            let protocol =
                member.protocols.first().filter(|_| self.protocol_type == PROTOCOL_TYPE)?;
            topics.extend(consumer_protocol::subscribed_topics(&protocol.metadata)?);
        }
        Some(topics)
    }

    pub fn describe(&self) -> Description {
        let stable = matches!(self.phase, Phase::Stable);
        let describe = |member: &Member| MemberDescription {
            member: member.identity.clone(),
            client: member.client.clone(),
            metadata: if stable {
                member.metadata(&self.protocol_name)
            } else {
                Default::default()
            },
            assignment: member.assignment.clone(),
        };
        Description {
            state: self.state(),
            protocol_type: self.protocol_type.clone(),
            protocol_name: if stable { self.protocol_name.clone() } else { String::new() },
            members: self.members.iter().map(describe).collect(),
        }
    }

    pub fn state(&self) -> GroupState {
        match self.phase {
            Phase::Empty { .. } => GroupState::Empty,
            Phase::Joining(_) => GroupState::PreparingRebalance,
            Phase::Syncing => GroupState::CompletingRebalance,
            Phase::Stable => GroupState::Stable,
        }
    }

    pub fn empty_since(&self) -> Option<Timestamp> {
        match self.phase {
            Phase::Empty { since } => since,
            _ => None,
        }
    }

    /// It has no members and expects none.
    pub fn is_deserted(&self) -> bool {
        self.members.is_empty() && self.invited.is_empty()
    }

    pub fn is_blank(&self) -> bool {
        self.is_deserted() && self.generation == 0
    }

    pub fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn rebalances(&self) -> u64 {
        self.rebalances
    }

    pub fn bytes(&self) -> usize {
        self.members.bytes() + self.invited.len() * INVITATION_BYTES
    }
}
