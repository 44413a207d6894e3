//! Moves partitions between the members of a classic group, by replacing its leader's assignment.
//!
//! The leader's assignment passes through untouched until the first move. From then on the
//! coordinator decides every generation, because the clients' assignors would undo the move.
//! Each member carries its [`Share`], so a share leaves with it and survives a static restart.

mod commits;
mod handover;
mod roster;
mod sharing;

use std::collections::BTreeMap;
use std::time::Duration;

use carril_wire::{ErrorCode, Refusal, Timestamp};

use super::members::Member;
use super::{Classic, Phase};
use crate::context::Context;
use crate::moves::{self, Move, invalid};
use crate::records::{self, Share, StoredSteering, Tenure};
use crate::{Assignor, Cause, Partitions, Roster, Seat, Steer};

/// A group that reads more is left to its own assignor.
const MAX_STEERED_PARTITIONS: usize = 50_000;
/// How long a member that gave up a partition has to start the next round by itself.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(5);
/// A static member that was not heard for this long, or for half its session, may be restarting.
const SILENCE: Duration = Duration::from_secs(10);
/// What an entry of a share costs in memory, besides its name.
const TOPIC_BYTES: usize = 192;
const PARTITION_BYTES: usize = 24;

/// A topic's name and a partition's index.
type Partition<'a> = (&'a str, i32);

pub struct Steering {
    /// The next assignment is the leader's again. Until then, commits are still protected.
    is_released: bool,
    /// When to open the round that finishes a move, unless a member does so first.
    follow_up: Option<Timestamp>,
}

impl Classic {
    /// Starts the rebalance that makes these moves. Each has a committed offset.
    pub fn steer(&mut self, steer: &Steer, cx: &mut Context) -> Result<(), Refusal> {
        let roster = self.steerable(steer.generation, cx)?;
        let mut shares = self.present_shares(&roster);
        for Move { topic, index, from, to } in moves::between_members(&roster, &steer.moves)? {
            shares.entry(from.to_owned()).or_default().give_up((topic, index));
            shares.entry(to.to_owned()).or_default().aim_at((topic, index));
        }
        let old = self.members.iter().map(|member| member.share.bytes()).sum();
        self.check_room(old, shares.values().map(Share::bytes).sum(), cx)?;
        self.members.share_out(shares);
        self.steering = Some(Steering { is_released: false, follow_up: None });
        self.store(cx);
        cx.blame(Cause::Balancer, None);
        self.open_round(cx);
        Ok(())
    }

    fn steerable(&self, generation: i32, cx: &Context) -> Result<Roster, Refusal> {
        let roster = self.roster().filter(|roster| roster.assignor != Assignor::Other);
        let roster =
            roster.ok_or_else(|| invalid("the group has no consumers of a known assignor"))?;
        moves::check_settled(&roster, generation)?;
        if self.has_silent_member(cx) {
            Err(Refusal::new(ErrorCode::RebalanceInProgress, "a static member is silent"))
        } else if roster.seats.iter().flat_map(|s| each(&s.owned)).count() > MAX_STEERED_PARTITIONS
        {
            Err(invalid(format!("the group reads over {MAX_STEERED_PARTITIONS} partitions")))
        } else {
            Ok(roster)
        }
    }

    /// The shares that would leave everything where it is.
    fn present_shares(&self, roster: &Roster) -> BTreeMap<String, Share> {
        let share = |(member, seat): (&Member, &Seat)| {
            let mut share = Share::of_topics(&seat.topics);
            for partition in each(&seat.owned) {
                share.aim_at(partition);
                share.hold(partition, member.share.tenure_through(partition, self.generation));
            }
            (member.id().to_owned(), share)
        };
        self.members.iter().zip(&roster.seats).map(share).collect()
    }

    /// A round would keep everybody waiting for it.
    fn has_silent_member(&self, cx: &Context) -> bool {
        self.members.iter().filter(|member| member.is_static()).any(|member| {
            let left = self.sessions.get(member.id()).map(|expiry| expiry - cx.now);
            let unheard = left.map(|left| member.session_timeout.saturating_sub(left));
            unheard.is_some_and(|unheard| unheard > SILENCE.min(member.session_timeout / 2))
        })
    }

    /// Leaves the next generation to the leader.
    pub fn stop_steering(&mut self, cx: &mut Context) {
        if let Some(steering) = self.steering.as_mut().filter(|steering| !steering.is_released) {
            steering.is_released = true;
            self.store_steering(cx);
        }
    }

    /// Drops the shares and their record.
    pub fn forget_steering(&mut self, cx: &mut Context) {
        if self.steering.take().is_some() {
            self.members.share_out(BTreeMap::new());
            cx.write(records::steering(cx.group_id, None));
        }
    }

    fn is_steered(&self) -> bool {
        self.steering.as_ref().is_some_and(|steering| !steering.is_released)
    }

    /// Whether some member has yet to be assigned a partition that it is meant to own.
    pub(super) fn is_moving(&self) -> bool {
        self.members.iter().any(|Member { share, .. }| {
            each(&share.target).any(|partition| !share.was_assigned(partition, self.generation))
        })
    }

    pub(super) fn follow_up_at(&self) -> Option<Timestamp> {
        self.steering.as_ref()?.follow_up.filter(|_| matches!(self.phase, Phase::Stable))
    }

    /// Opens the round that finishes a move, once every member can take part in it.
    pub(super) fn follow_up(&mut self, cx: &mut Context) {
        if self.follow_up_at().is_none_or(|at| at > cx.now) {
            return;
        }
        if self.unsynced.is_empty() && !self.has_silent_member(cx) {
            cx.blame(Cause::Balancer, None);
            self.open_round(cx);
        } else {
            self.plan_follow_up(cx);
        }
    }

    fn plan_follow_up(&mut self, cx: &Context) {
        let at = self.is_moving().then(|| cx.now + HANDOVER_PATIENCE);
        if let Some(steering) = &mut self.steering {
            steering.follow_up = at;
        }
    }

    pub(super) fn store_steering(&self, cx: &mut Context) {
        let Some(Steering { is_released, .. }) = self.steering else { return };
        let shares = self.members.iter().map(|m| (m.id().to_owned(), m.share.clone())).collect();
        cx.write(records::steering(cx.group_id, Some(&StoredSteering { is_released, shares })));
    }

    pub fn restore_steering(&mut self, stored: Option<StoredSteering>) {
        let stored = stored.filter(|_| !self.members.is_empty());
        self.steering =
            stored.as_ref().map(|s| Steering { is_released: s.is_released, follow_up: None });
        self.members.share_out(stored.map(|stored| stored.shares).unwrap_or_default());
    }
}

impl Share {
    fn of_topics<'a>(topics: impl IntoIterator<Item = &'a String>) -> Self {
        let target = topics.into_iter().map(|topic| (topic.clone(), [].into())).collect();
        Self { target, ..Self::default() }
    }

    fn aim_at(&mut self, (topic, index): Partition) {
        self.target.entry(topic.to_owned()).or_default().insert(index);
    }

    fn give_up(&mut self, (topic, index): Partition) {
        if let Some(indexes) = self.target.get_mut(topic) {
            indexes.remove(&index);
        }
    }

    fn hold(&mut self, (topic, index): Partition, tenure: Tenure) {
        self.tenures.entry(topic.to_owned()).or_default().insert(index, tenure);
    }

    fn tenure(&self, (topic, index): Partition) -> Option<Tenure> {
        self.tenures.get(topic)?.get(&index).copied()
    }

    /// Its tenure once it is assigned the partition in this generation.
    fn tenure_through(&self, partition: Partition, generation: i32) -> Tenure {
        let first = self.tenure(partition).map_or(generation, |tenure| tenure.first);
        Tenure { first, last: generation }
    }

    fn was_assigned(&self, partition: Partition, generation: i32) -> bool {
        self.tenure(partition).is_some_and(|tenure| tenure.last == generation)
    }

    pub(super) fn bytes(&self) -> usize {
        let target = self.target.iter().map(|(topic, indexes)| (topic, indexes.len()));
        let tenures = self.tenures.iter().map(|(topic, tenures)| (topic, tenures.len()));
        let cost =
            |(topic, count): (&String, _)| TOPIC_BYTES + topic.len() + count * PARTITION_BYTES;
        target.chain(tenures).map(cost).sum()
    }
}

fn each(partitions: &Partitions) -> impl Iterator<Item = Partition<'_>> {
    partitions.iter().flat_map(|(topic, indexes)| indexes.iter().map(move |i| (topic.as_str(), *i)))
}

fn contains(partitions: &Partitions, (topic, index): Partition) -> bool {
    partitions.get(topic).is_some_and(|indexes| indexes.contains(&index))
}
