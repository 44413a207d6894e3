//! From opening a round of joins to announcing the generation that it forms.

use std::time::Duration;

use carril_wire::{ErrorCode, Timestamp};

use super::gather::Round;
use super::members::Member;
use super::{Classic, Phase};
use crate::context::Context;
use crate::timers::Timers;
use crate::{Joined, Subscription};

/// Members that ask for no time at all must not make the coordinator spin.
const MIN_REBALANCE_TIMEOUT: Duration = Duration::from_millis(100);

impl Classic {
    pub(super) fn rebalance(&mut self, cx: &mut Context) {
        self.open_round(cx);
        self.advance(cx);
    }

    /// Members hear of the round in the answer to their next heartbeat or sync.
    pub(super) fn open_round(&mut self, cx: &mut Context) {
        let round = match self.phase {
            Phase::Joining(_) => return,
            Phase::Empty { .. } => {
                Round::first(cx.now, self.rebalance_timeout(), cx.config.initial_rebalance_delay)
            }
            Phase::Syncing | Phase::Stable => Round::new(cx.now, self.rebalance_timeout()),
        };
        for ticket in self.unpark_all(cx).into_values() {
            cx.refuse(ticket, ErrorCode::RebalanceInProgress);
        }
        self.unsynced = Timers::default();
        self.phase = Phase::Joining(round);
    }

    /// When the open round, if any, ends unless somebody comes or goes.
    pub(super) fn round_ends_at(&self) -> Option<Timestamp> {
        let Phase::Joining(round) = &self.phase else { return None };
        let complete = self.parked.len() == self.members.len();
        Some(if complete { round.closes_at(&self.arrivals) } else { round.deadline })
    }

    /// Ends the open round if its time has come.
    pub(super) fn advance(&mut self, cx: &mut Context) {
        if !self.round_ends_at().is_some_and(|at| at <= cx.now || self.members.is_empty()) {
            return;
        }
        self.evict_latecomers(cx);
        if self.members.is_empty() {
            self.become_empty(cx);
        } else if self.parked.is_empty() {
            // Only silent static members are left, and none of them can lead.
            self.phase = Phase::Joining(Round::new(cx.now, self.rebalance_timeout()));
        } else {
            self.form_generation(cx);
        }
    }

    /// A static member keeps its place for as long as its session lasts.
    fn evict_latecomers(&mut self, cx: &mut Context) {
        let late =
            self.members.iter().filter(|m| !m.is_static() && !self.parked.contains_key(m.id()));
        for id in late.map(|member| member.id().to_owned()).collect::<Vec<_>>() {
            self.evict(&id, ErrorCode::UnknownMemberId, cx);
        }
    }

    fn become_empty(&mut self, cx: &mut Context) {
        self.next_generation(Phase::Empty { since: Some(cx.now) });
        self.forget_steering(cx);
        self.store(cx);
    }

    fn form_generation(&mut self, cx: &mut Context) {
        self.next_generation(Phase::Syncing);
        if !self.leader.as_ref().is_some_and(|leader| self.parked.contains_key(leader)) {
            self.leader = self.parked.keys().next().cloned();
        }
        // A static member may learn a new id here. A successor that knew only the old one would
        // fence it, which clients take as fatal. A steered group's members may commit in this
        // generation already, so a successor must know of it.
        if self.steering.is_some() || self.members.iter().any(Member::is_static) {
            self.store(cx);
        }
        let sync_by = cx.now + self.rebalance_timeout();
        for (id, ticket) in self.unpark_all(cx) {
            self.unsynced.set(&id, sync_by);
            cx.reply(ticket, self.place_of(&id).into());
        }
    }

    fn next_generation(&mut self, phase: Phase) {
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.protocol_name = self.members.elect_protocol();
        self.phase = phase;
        self.rebalances += 1;
    }

    pub(super) fn place_of(&self, id: &str) -> Joined {
        let subscriptions = self.members.iter().map(|member| Subscription {
            member: member.identity.clone(),
            metadata: member.metadata(&self.protocol_name),
        });
        Joined {
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol_name: self.protocol_name.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            member_id: id.to_owned(),
            skip_assignment: false,
            members: if self.leads(id) { subscriptions.collect() } else { Vec::new() },
        }
    }

    fn rebalance_timeout(&self) -> Duration {
        let timeouts = self.members.iter().map(|member| member.rebalance_timeout);
        timeouts.fold(MIN_REBALANCE_TIMEOUT, Duration::max)
    }
}
