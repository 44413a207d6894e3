//! ConsumerGroupHeartbeat: who is let in, who is fenced, and what a member is told.

use std::time::Duration;

use carril_wire::{ErrorCode, Refusal, TopicId};

use super::Consumers;
use super::members::Member;
use crate::context::Context;
use crate::records::MAX_STRING_BYTES;
use crate::records::consumer::{Holding, Profile, Progress, Tenure};
use crate::{
    AWAY_EPOCH, Cause, Config, ConsumerHeartbeat, Identity, JOIN_EPOCH, LEAVE_EPOCH, MAX_ID_BYTES,
    Orders, PartitionSet,
};

/// The heartbeat interval of a member that waits for another's part in a handover.
const HURRIED_INTERVAL: Duration = Duration::from_millis(500);

impl Consumers {
    /// The request has passed [`check_heartbeat`].
    pub fn heartbeat(
        &mut self,
        mut beat: ConsumerHeartbeat,
        cx: &mut Context,
    ) -> Result<Orders, Refusal> {
        if beat.epoch < JOIN_EPOCH {
            return self.depart(beat, cx);
        }
        if beat.member.member_id.is_empty() {
            // Kafka prints a member id as it prints a topic's.
            beat.member.member_id = TopicId::random(cx.rng).to_string();
        }
        let (id, seat) = (&beat.member.member_id, self.recognise(&beat, cx)?);
        let known = seat.as_deref().map(|seat| &self.members[seat]);
        let profile = updated(known.map(|m| m.profile.clone()).unwrap_or_default(), &beat);
        let told = known.and_then(|member| last_heard(member, &beat));
        let had = known.map(Member::assigned).unwrap_or_default();
        let is_new_pattern = profile.pattern != known.map_or("", |m| m.profile.pattern.as_str());
        self.seat(id, profile, seat.as_deref(), cx)?;
        self.unwarned.remove(id);
        self.reconcile(id, beat.epoch, beat.owned.as_ref(), cx);
        if is_new_pattern {
            self.defer_matches(id, &had, cx);
        }
        let member = &self.members[id];
        let assigned = member.assigned();
        Ok(Orders {
            member_id: id.to_owned(),
            epoch: member.holding.epoch,
            interval: self.interval(member, &had, cx),
            assignment: (told.as_ref() != Some(&assigned)).then_some(assigned),
        })
    }

    /// A member with something to do reports as soon as it is done, and must not be hurried.
    /// A heartbeat sent meanwhile would disown partitions that it is about to read, and
    /// librdkafka waits for an answer only as long as the interval.
    fn interval(&self, member: &Member, had: &PartitionSet, cx: &Context) -> Duration {
        let (holding, usual) = (&member.holding, cx.timings().heartbeat_interval);
        let is_busy = holding.progress == Progress::Revoking || !holding.assigned.keys().eq(had);
        if is_busy || member.has_reached(self.target_epoch) {
            return usual;
        }
        usual.min(HURRIED_INTERVAL)
    }

    /// The id of the member whose place the sender has or takes, unless it is new.
    fn recognise(&self, beat: &ConsumerHeartbeat, cx: &Context) -> Result<Option<String>, Refusal> {
        if beat.epoch != JOIN_EPOCH {
            check_epoch(&self.verify(&beat.member, cx)?.holding, beat)?;
            return Ok(Some(beat.member.member_id.clone()));
        }
        let seat = self.seat_of(&beat.member)?;
        if let Some(old_id) = seat.filter(|seat| *seat != beat.member.member_id) {
            let old = &self.members[old_id];
            // A classic member has no way to say that it is away.
            if old.holding.epoch != AWAY_EPOCH && !old.is_classic() {
                let cause = format!("Member {old_id} has this instance id, and has not left.");
                return Err(Refusal::new(ErrorCode::UnreleasedInstanceId, cause));
            }
        }
        Ok(seat.map(str::to_owned))
    }

    /// The member that a joining one is, or that has its instance id.
    pub(super) fn seat_of<'a>(&'a self, claim: &'a Identity) -> Result<Option<&'a str>, Refusal> {
        let own = self.members.get(&claim.member_id).map(|_| claim.member_id.as_str());
        let instance = claim.instance_id.as_ref().and_then(|name| self.members.of_instance(name));
        match (own, instance) {
            (Some(own), Some(other)) if own != other => Err(fenced_instance(other)),
            _ => Ok(own.or(instance)),
        }
    }

    /// The member that a request comes from. A static one's earlier ids are fenced.
    pub(super) fn verify(&self, claim: &Identity, cx: &Context) -> Result<&Member, Refusal> {
        let Some(instance) = &claim.instance_id else { return self.member(&claim.member_id, cx) };
        match self.members.of_instance(instance) {
            Some(id) if id == claim.member_id => Ok(&self.members[id]),
            Some(other) => Err(fenced_instance(other)),
            None => {
                let cause = format!("Instance id {instance} is unknown.");
                Err(Refusal::new(ErrorCode::UnknownMemberId, cause))
            }
        }
    }

    /// Makes `id` a member with this profile, in the place of `seat` if that is given, and gives
    /// it a target. A newcomer that gets none must not stay, or nobody else would get one either.
    pub(super) fn seat(
        &mut self,
        id: &str,
        profile: Profile,
        seat: Option<&str>,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        if seat != Some(id) || self.members[id].profile != profile {
            self.check_size(seat, cx)?;
            self.make_room(id, &profile, seat, cx)?;
            self.install(id, profile, seat, cx);
        }
        if self.members[id].profile.client.user.is_some() {
            self.shed_unsubscribed(id, cx);
        }
        self.renew_session(id, cx);
        let outcome = self.update_target(cx);
        if outcome.is_err() && seat.is_none() {
            self.dismiss(id, cx);
        }
        outcome
    }

    pub(super) fn check_size(&self, seat: Option<&str>, cx: &Context) -> Result<(), Refusal> {
        let limit = cx.config.consumer.max_size;
        if seat.is_some() || self.members.len() < limit {
            return Ok(());
        }
        let cause = format!("group.consumer.max.size is {limit}");
        Err(Refusal::new(ErrorCode::GroupMaxSizeReached, cause))
    }

    fn install(&mut self, id: &str, profile: Profile, seat: Option<&str>, cx: &mut Context) {
        let (assignor, blank) = (self.assignor(cx.config), Profile::default());
        let old = seat.map_or(&blank, |seat| &self.members[seat].profile);
        let resubscribed = old.topics != profile.topics || old.pattern != profile.pattern;
        if old.client.viewer() != profile.client.viewer() {
            self.subscriptions.invalidate();
        }
        if seat == Some(id) {
            self.members.set_profile(id, profile, cx);
        } else {
            let old = seat.and_then(|seat| self.unseat(seat, cx)).unwrap_or_default();
            let holding = Holding { assigned: old.holding.assigned, ..Holding::default() };
            self.members.insert(id, Member { profile, target: old.target, holding }, cx);
        }
        if resubscribed {
            self.shed_unsubscribed(id, cx);
        }
        if resubscribed || assignor != self.assignor(cx.config) {
            self.blame(if seat.is_none() { Cause::Joined } else { Cause::Resubscribed }, id, cx);
            self.raise_epoch(cx);
        }
    }

    fn depart(&mut self, beat: ConsumerHeartbeat, cx: &mut Context) -> Result<Orders, Refusal> {
        let (old, id) = (&self.verify(&beat.member, cx)?.holding, beat.member.member_id);
        if beat.epoch == LEAVE_EPOCH {
            self.dismiss(&id, cx);
        } else {
            // Its partitions wait for its next process, except those that it was giving up.
            let (progress, revoking) = (Progress::Arrived, Tenure::new());
            let away = Holding { epoch: AWAY_EPOCH, progress, revoking, ..old.clone() };
            self.members.set_holding(&id, away, cx);
            self.overdue.cancel(&id);
        }
        Ok(Orders { member_id: id, epoch: beat.epoch, interval: Duration::ZERO, assignment: None })
    }
}

/// A member may be one epoch behind, having lost an answer, if it reads nothing but its own.
fn check_epoch(holding: &Holding, beat: &ConsumerHeartbeat) -> Result<(), Refusal> {
    let (sent, known) = (beat.epoch, holding.epoch);
    let mut owned = beat.owned.iter().flatten();
    let is_harmless = beat.owned.is_some() && owned.all(|id| holding.since(id).is_some());
    if sent == known || (sent < known && sent == holding.previous_epoch && is_harmless) {
        return Ok(());
    }
    let cause = format!(
        "The member sent epoch {sent}, and the group knows it in epoch {known}. It must give up \
         its partitions and join again."
    );
    Err(Refusal::new(ErrorCode::FencedMemberEpoch, cause))
}

fn fenced_instance(owner: &str) -> Refusal {
    let cause = format!("The instance id belongs to member {owner}.");
    Refusal::new(ErrorCode::FencedInstanceId, cause)
}

/// The assignment that a member is known to have heard of.
fn last_heard(member: &Member, beat: &ConsumerHeartbeat) -> Option<PartitionSet> {
    if is_complete(beat) {
        None
    } else if beat.epoch == member.holding.epoch {
        Some(member.assigned())
    } else {
        beat.owned.clone()
    }
}

/// A client sends every field when it joins and after any error, and then expects everything too.
fn is_complete(beat: &ConsumerHeartbeat) -> bool {
    let subscribes = beat.topics.is_some() || beat.pattern.is_some();
    subscribes && beat.rebalance_timeout.is_some() && beat.owned.is_some()
}

fn updated(old: Profile, beat: &ConsumerHeartbeat) -> Profile {
    Profile {
        instance_id: beat.member.instance_id.clone().or(old.instance_id),
        rack: beat.rack.clone().or(old.rack),
        client: beat.client.bounded(),
        topics: beat.topics.clone().unwrap_or(old.topics),
        pattern: beat.pattern.clone().unwrap_or(old.pattern),
        rebalance_timeout: beat.rebalance_timeout.unwrap_or(old.rebalance_timeout),
        assignor: beat.assignor.clone().or(old.assignor),
        classic: None,
    }
}

/// What can be said against a heartbeat without looking at its group.
pub fn check_heartbeat(beat: &ConsumerHeartbeat, config: &Config) -> Result<(), Refusal> {
    // librdkafka sends this if it subscribes while it leaves. Kafka's INVALID_REQUEST is fatal to
    // it; with this code it gives up its partitions and joins properly.
    if beat.epoch == JOIN_EPOCH && beat.rebalance_timeout.is_none() && beat.owned.is_none() {
        let cause = "A join needs RebalanceTimeoutMs and an empty TopicPartitions.";
        return Err(Refusal::new(ErrorCode::UnknownMemberId, cause));
    }
    if let Some(fault) = find_fault(beat) {
        return Err(Refusal::new(ErrorCode::InvalidRequest, fault));
    }
    let offered = || config.consumer.assignors.iter().map(|assignor| assignor.name());
    match beat.assignor.as_deref() {
        Some(name) if !offered().any(|known| known == name) => {
            let offered = offered().collect::<Vec<_>>().join(", ");
            let cause =
                format!("ServerAssignor {name} is not supported. Supported assignors: {offered}.");
            Err(Refusal::new(ErrorCode::UnsupportedAssignor, cause))
        }
        _ => Ok(()),
    }
}

fn find_fault(beat: &ConsumerHeartbeat) -> Option<&'static str> {
    let Identity { member_id, instance_id } = &beat.member;
    let is_blank = |text: &String| text.trim().is_empty();
    let is_long = |text: &String| text.len() > MAX_ID_BYTES;
    let joins = beat.epoch == JOIN_EPOCH;
    let owns_nothing = beat.owned.as_ref().is_some_and(|owned| owned.is_empty());
    let faults = [
        (!joins && is_blank(member_id), "MemberId can't be empty."),
        (is_blank(&beat.group_id), "GroupId can't be empty."),
        (instance_id.iter().any(is_blank), "InstanceId can't be empty."),
        (beat.rack.iter().any(is_blank), "RackId can't be empty."),
        (beat.epoch < AWAY_EPOCH, "MemberEpoch must be at least -2."),
        (beat.epoch == AWAY_EPOCH && instance_id.is_none(), "InstanceId can't be null."),
        (joins && beat.rebalance_timeout.is_none(), "Joining takes a RebalanceTimeoutMs."),
        (joins && !owns_nothing, "Joining takes an empty list of TopicPartitions."),
        (joins && !is_complete(beat), "Joining takes topic names or a regular expression."),
        (
            instance_id.iter().chain(&beat.rack).chain([member_id]).any(is_long),
            "MemberId, InstanceId and RackId have at most 1024 bytes.",
        ),
        (
            beat.topics.iter().flatten().any(|topic| topic.len() > MAX_STRING_BYTES),
            "A topic name has at most 32767 bytes.",
        ),
    ];
    faults.into_iter().find_map(|(is_found, fault)| is_found.then_some(fault))
}
