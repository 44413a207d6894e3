//! Lets the balancer see a group and move its partitions.
//!
//! A move is a new target like any other. It is marked in the targets of both members, so that
//! the assignors leave it alone afterwards.

use std::collections::BTreeMap;

use carril_wire::{ErrorCode, PartitionId, Refusal};

use super::Consumers;
use super::describe::by_name;
use super::members::Member;
use crate::context::{Context, name_bytes};
use crate::moves::{self, Move};
use crate::records::consumer::{Target, Tenure};
use crate::{Assignor, Cause, Config, GroupState, Metadata, Roster, Seat, ServerAssignor, Steer};

impl Consumers {
    /// `None` unless the group has members, and their topics can be listed for each of them.
    pub fn roster(&self, config: &Config, metadata: &dyn Metadata) -> Option<Roster> {
        let assignor = match (self.assignor(config), self.named_assignor(config)) {
            (ServerAssignor::Range, _) => Assignor::Range,
            (ServerAssignor::Uniform, Some(_)) => Assignor::Uniform,
            (ServerAssignor::Uniform, None) => Assignor::Unnamed,
        };
        let matches = self.matches(config).filter(|_| !self.members.is_empty())?;
        let seat = |(id, member): (&str, &Member)| {
            let mut seat =
                seat_in_roster(id, member, &matches[member.profile.pattern.as_str()], metadata);
            let hidden = self.subscriptions.hidden_from(&member.profile);
            seat.topics.retain(|topic| !hidden.contains(topic));
            seat
        };
        Some(Roster {
            assignor,
            generation: self.epoch,
            is_settled: self.state() == GroupState::Stable && self.overdue.is_empty(),
            is_steered: self.members.iter().any(|(_, member)| !member.target.received.is_empty()),
            seats: self.members.iter().map(seat).collect(),
        })
    }

    /// The topics of each member's pattern, unless they are more than the members could name.
    fn matches(&self, config: &Config) -> Option<BTreeMap<&str, Vec<&String>>> {
        let (mut matches, mut room) = (BTreeMap::<_, Vec<_>>::new(), config.limits.group_bytes);
        for (_, member) in self.members.iter() {
            let pattern = member.profile.pattern.as_str();
            let find = || self.subscriptions.matching(pattern).collect();
            let topics = matches.entry(pattern).or_insert_with(find);
            room = room.checked_sub(name_bytes(topics.iter().copied()))?;
        }
        Some(matches)
    }

    /// Makes the target that has these moves. Each has a committed offset.
    pub fn steer(&mut self, steer: &Steer, cx: &mut Context) -> Result<(), Refusal> {
        self.follow_topics(cx)?;
        let roster = self.roster(cx.config, cx.metadata).ok_or(ErrorCode::UnknownMemberId)?;
        moves::check_settled(&roster, steer.generation)?;
        let moves = moves::between_members(&roster, &steer.moves)?;
        let mut targets: BTreeMap<_, _> = self
            .members
            .iter()
            .map(|(id, member)| (id.to_owned(), member.target.clone()))
            .collect();
        moves.iter().for_each(|each| redirect(&mut targets, each, cx.metadata));
        cx.blame(Cause::Balancer, None);
        self.raise_epoch(cx);
        targets.into_iter().for_each(|(id, target)| self.members.set_target(&id, target, cx));
        self.publish_target(cx);
        let recipients = moves.iter().map(|each| each.to);
        let hurried = recipients.filter(|id| !self.members[id].is_classic());
        self.unwarned = hurried.map(str::to_owned).collect();
        Ok(())
    }

    /// Whether one of these partitions is meant for a member that has not heard of the move.
    ///
    /// That member may be seconds from its next heartbeat, and nobody would read the partition
    /// until then. So the donor goes on reading until the recipient has been told to hurry.
    pub(super) fn would_lie_idle(&self, partitions: &Tenure) -> bool {
        let mut awaited = self.unwarned.iter().flat_map(|id| &self.members[id].target.received);
        awaited.any(|partition| partitions.contains_key(partition))
    }

    /// Leaves the next target to the assignor.
    pub fn stop_steering(&mut self, cx: &mut Context) {
        for id in self.members.ids() {
            let partitions = self.members[&id].target.partitions.clone();
            self.members.set_target(&id, Target { partitions, ..Target::default() }, cx);
        }
    }
}

fn seat_in_roster(id: &str, member: &Member, matched: &[&String], metadata: &dyn Metadata) -> Seat {
    Seat {
        member: member.identity(id),
        client_id: member.profile.client.id.clone(),
        topics: member.profile.topics.iter().chain(matched.iter().copied()).cloned().collect(),
        owned: by_name(member.holding.assigned.keys(), metadata),
    }
}

/// A partition that is moved twice stays lent by its first owner, unless it returns there.
fn redirect(targets: &mut BTreeMap<String, Target>, each: &Move, metadata: &dyn Metadata) {
    let Some((topic, _)) = metadata.find(each.topic) else { return };
    let partition = PartitionId { topic, index: each.index };
    let donor = targets.entry(each.from.to_owned()).or_default();
    donor.partitions.remove(&partition);
    if !donor.received.remove(&partition) {
        donor.lent.insert(partition);
    }
    let recipient = targets.entry(each.to.to_owned()).or_default();
    recipient.partitions.insert(partition);
    recipient.received.insert(partition);
    recipient.lent.remove(&partition);
}
