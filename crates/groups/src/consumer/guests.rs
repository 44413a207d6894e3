//! Serves members of the classic protocol inside a consumer group, while it migrates.
//!
//! None of them leads. A join reconciles the member and names its epoch as the generation, a sync
//! fetches its assignment, and a heartbeat tells it when to join again.

use carril_wire::consumer_protocol::{Assignment, PROTOCOL_TYPE, Subscription};
use carril_wire::{ErrorCode, PartitionId, Refusal};

use super::Consumers;
use super::describe::by_name;
use super::members::Member;
use crate::context::Context;
use crate::records::consumer::{ClassicProfile, Profile, Progress};
use crate::{
    Dialect, Heartbeat, Identity, Join, JoinOutcome, Joined, MAX_ID_BYTES, Metadata, Outcome,
    PartitionSet, Partitions, Protocol, SyncGroup, Synced,
};

/// Room for the ids that we hand out: an instance id or a client id, and a UUID.
const MAX_MEMBER_ID_BYTES: usize = MAX_ID_BYTES + 64;

impl Consumers {
    /// It has passed [`crate::classic::check_join`].
    pub fn join(&mut self, mut join: Join, cx: &mut Context) -> Result<JoinOutcome, Refusal> {
        let seat = self.seat_of_guest(&join.member, cx)?;
        self.check_guest(&join, seat.as_deref(), cx)?;
        let subscription = Subscription::read(&join.protocols[0].metadata);
        let subscription = subscription.ok_or_else(|| inconsistent("has no valid subscription"))?;
        let Identity { member_id, instance_id } = &mut join.member;
        if member_id.is_empty() {
            *member_id =
                cx.new_member_id(instance_id.as_ref().unwrap_or(&join.client.bounded().id));
            if instance_id.is_none() && join.dialect >= Dialect::MemberIdRequired {
                return Ok(JoinOutcome::MemberIdRequired(join.member.member_id));
            }
        }
        self.admit_guest(join, subscription, seat.as_deref(), cx).map(JoinOutcome::Joined)
    }

    /// Ids that were handed out are not remembered, so a dynamic member may bring any.
    fn seat_of_guest(&self, claim: &Identity, cx: &Context) -> Result<Option<String>, Refusal> {
        if claim.member_id.len() > MAX_MEMBER_ID_BYTES {
            return Err(ErrorCode::UnknownMemberId.into());
        }
        if claim.instance_id.is_some() && !claim.member_id.is_empty() {
            self.verify(claim, cx)?;
        }
        Ok(self.seat_of(claim)?.map(str::to_owned))
    }

    /// Guests keep an assignor in common, for the day when their group is a classic one again.
    fn check_guest(&self, join: &Join, seat: Option<&str>, cx: &Context) -> Result<(), Refusal> {
        let is_known = seat.is_some_and(|seat| self.members[seat].is_classic());
        let policy = cx.config.consumer.migration;
        if !is_known && !policy.upgrades && !policy.downgrades {
            return Err(inconsistent(
                "is classic, and group.consumer.migration.policy is disabled",
            ));
        }
        self.check_size(seat, cx)?;
        let others = self.members.iter().filter(|(id, _)| Some(*id) != seat);
        let others: Vec<_> = others.filter_map(|(_, m)| m.profile.classic.as_ref()).collect();
        let is_shared = |own: &Protocol| {
            others.iter().all(|other| other.protocols.iter().any(|p| p.name == own.name))
        };
        let fits = join.protocol_type == PROTOCOL_TYPE && join.protocols.iter().any(is_shared);
        fits.then_some(()).ok_or_else(|| inconsistent("has no protocol in common with the group"))
    }

    fn admit_guest(
        &mut self,
        join: Join,
        subscription: Subscription,
        seat: Option<&str>,
        cx: &mut Context,
    ) -> Result<Joined, Refusal> {
        let (id, owned) = (join.member.member_id, by_id(&subscription.owned, cx.metadata));
        let known_instance = seat.and_then(|seat| self.members[seat].profile.instance_id.clone());
        let protocol_name = join.protocols[0].name.clone();
        let (session_timeout, protocols) = (join.session_timeout, join.protocols);
        let profile = Profile {
            instance_id: join.member.instance_id.or(known_instance),
            client: join.client.bounded(),
            rebalance_timeout: join.rebalance_timeout.unwrap_or(session_timeout),
            ..profile_of(subscription, ClassicProfile { session_timeout, protocols })
        };
        self.seat(&id, profile, seat, cx)?;
        self.reconcile(&id, self.members[&id].holding.epoch, Some(&owned), cx);
        self.start_rebalance_timeout(&id, cx);
        Ok(Joined {
            generation: self.members[&id].holding.epoch,
            protocol_type: PROTOCOL_TYPE.to_owned(),
            protocol_name,
            leader: String::new(),
            member_id: id,
            skip_assignment: false,
            members: Vec::new(),
        })
    }

    pub fn sync(&mut self, sync: &SyncGroup, cx: &Context) -> Result<Synced, Refusal> {
        let id = &sync.member.member_id;
        let protocol = self.hear_from_guest(&sync.member, sync.generation, cx)?;
        if sync.protocol_type.as_ref().is_some_and(|named| named != PROTOCOL_TYPE)
            || sync.protocol_name.as_ref().is_some_and(|named| *named != protocol.name)
        {
            return Err(ErrorCode::InconsistentGroupProtocol.into());
        }
        let holding = &self.members[id].holding;
        if holding.epoch != self.target_epoch && holding.progress != Progress::Revoking {
            return Err(self.recall(id, cx).into());
        }
        self.overdue.cancel(id);
        Ok(Synced {
            protocol_type: PROTOCOL_TYPE.to_owned(),
            assignment: assignment(&protocol, holding.assigned.keys(), cx.metadata).write(),
            protocol_name: protocol.name,
        })
    }

    pub fn guest_heartbeat(&mut self, beat: &Heartbeat, cx: &mut Context) -> Result<(), Refusal> {
        let id = &beat.member.member_id;
        self.hear_from_guest(&beat.member, beat.generation, cx)?;
        self.update_target(cx)?;
        if self.would_gain_by_joining(&self.members[id]) {
            return Err(self.recall(id, cx).into());
        }
        Ok(())
    }

    /// A join may cost it all its partitions for a moment, so it waits until all of them are free.
    fn would_gain_by_joining(&self, Member { target, holding, .. }: &Member) -> bool {
        let is_ready = |id| holding.assigned.contains_key(id) || !self.members.is_held(id);
        holding.epoch != self.epoch
            || match holding.progress {
                Progress::Arrived => false,
                Progress::Revoking => true,
                Progress::Waiting => target.partitions.iter().all(is_ready),
            }
    }

    /// Tells a member to join again, within its rebalance timeout.
    fn recall(&mut self, id: &str, cx: &Context) -> ErrorCode {
        if !self.overdue.contains(id) {
            self.start_rebalance_timeout(id, cx);
        }
        ErrorCode::RebalanceInProgress
    }

    /// Checks a classic member's generation and renews its session. Returns its protocol.
    fn hear_from_guest(
        &mut self,
        claim: &Identity,
        generation: i32,
        cx: &Context,
    ) -> Result<Protocol, Refusal> {
        let member = self.verify(claim, cx)?;
        let protocol = member.profile.classic.as_ref().and_then(|own| own.protocols.first());
        let protocol = protocol.ok_or(ErrorCode::UnknownMemberId)?.clone();
        if generation != member.holding.epoch {
            return Err(ErrorCode::IllegalGeneration.into());
        }
        self.renew_session(&claim.member_id, cx);
        Ok(protocol)
    }

    /// Administrators remove members of either protocol this way.
    pub fn leave(&mut self, leavers: &[Identity], cx: &mut Context) -> Vec<Outcome> {
        leavers.iter().map(|leaver| self.release(leaver, cx)).collect()
    }

    fn release(&mut self, leaver: &Identity, cx: &mut Context) -> Outcome {
        let id = match &leaver.instance_id {
            Some(instance) if leaver.member_id.is_empty() => {
                self.members.of_instance(instance).ok_or(ErrorCode::UnknownMemberId)?
            }
            _ => self.verify(leaver, cx).map(|_| &leaver.member_id).map_err(|no| no.code)?,
        };
        self.dismiss(&String::from(id), cx);
        Ok(())
    }
}

/// The part of a classic member's profile that its protocols tell.
pub fn profile_of(subscription: Subscription, classic: ClassicProfile) -> Profile {
    let Subscription { topics, rack, .. } = subscription;
    Profile { topics, rack, classic: Some(classic), ..Profile::default() }
}

/// In the version of the member's subscription, which it can therefore read.
pub fn assignment<'a>(
    protocol: &Protocol,
    partitions: impl IntoIterator<Item = &'a PartitionId>,
    metadata: &dyn Metadata,
) -> Assignment {
    let version = Subscription::read(&protocol.metadata).map_or(0, |own| own.version);
    Assignment { version, partitions: by_name(partitions, metadata), ..Assignment::default() }
}

/// Partitions that do not exist are left out.
pub fn by_id(partitions: &Partitions, metadata: &dyn Metadata) -> PartitionSet {
    let known = partitions.iter().filter_map(|(name, all)| Some((metadata.find(name)?, all)));
    let ids = known.flat_map(|((topic, count), all)| {
        all.range(0..count.max(0)).map(move |&index| PartitionId { topic, index })
    });
    ids.collect()
}

fn inconsistent(fault: &str) -> Refusal {
    Refusal::new(ErrorCode::InconsistentGroupProtocol, format!("the member {fault}"))
}
