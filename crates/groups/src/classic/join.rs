//! JoinGroup: who is let in, and whether that takes a rebalance.

use carril_wire::consumer_protocol::subscribed_topics;
use carril_wire::{ErrorCode, Refusal};

use super::members::Member;
use super::{Classic, INVITATION_BYTES, Phase};
use crate::context::Context;
use crate::{
    Cause, Config, Dialect, Identity, Join, JoinOutcome, Joined, MAX_ID_BYTES, MAX_PROTOCOLS,
    Reply, Ticket,
};

/// Who is at the door.
enum Entrant {
    /// It has no member id yet.
    Stranger,
    /// It brings the id that MEMBER_ID_REQUIRED gave it.
    Invited,
    /// The member with this id.
    Returning(String),
    /// A new process of the static member that has had this id.
    Restarted(String),
}

impl Entrant {
    /// The member whose place it takes.
    fn seat(&self) -> Option<&str> {
        match self {
            Self::Stranger | Self::Invited => None,
            Self::Returning(id) | Self::Restarted(id) => Some(id),
        }
    }
}

impl Classic {
    /// It has passed [`check_join`]. Unless it is refused, the ticket is answered here or parked.
    pub fn join(&mut self, ticket: Ticket, join: Join, cx: &mut Context) -> Result<(), Refusal> {
        let entrant = self.recognise(&join.member)?;
        self.check_protocols(&join, &entrant)?;
        self.check_size(&entrant, cx)?;
        let (dialect, protocol_type) = (join.dialect, join.protocol_type.clone());
        let member = self.candidate(join, &entrant, cx);
        if matches!(entrant, Entrant::Stranger)
            && dialect >= Dialect::MemberIdRequired
            && !member.is_static()
        {
            return self.invite(ticket, member, cx);
        }
        self.check_room(self.bytes_held_by(&entrant), member.bytes(), cx)?;
        self.protocol_type = protocol_type;
        match entrant {
            Entrant::Stranger | Entrant::Invited => self.admit(ticket, member, cx),
            Entrant::Returning(_) => self.rejoin(ticket, member, cx),
            Entrant::Restarted(old_id) => self.take_over(ticket, member, &old_id, dialect, cx),
        }
        Ok(())
    }

    fn recognise(&self, claim: &Identity) -> Result<Entrant, ErrorCode> {
        let instance = claim.instance_id.as_deref();
        Ok(if claim.member_id.is_empty() {
            let seated = instance.and_then(|instance| self.members.of_instance(instance));
            seated.map_or(Entrant::Stranger, |old| Entrant::Restarted(old.id().to_owned()))
        } else if instance.is_none() && self.invited.contains(&claim.member_id) {
            Entrant::Invited
        } else {
            Entrant::Returning(self.members.verify(claim)?.id().to_owned())
        })
    }

    fn seated(&self, entrant: &Entrant) -> Option<&Member> {
        self.members.get(entrant.seat()?)
    }

    fn bytes_held_by(&self, entrant: &Entrant) -> usize {
        match entrant {
            Entrant::Invited => INVITATION_BYTES,
            _ => self.seated(entrant).map_or(0, Member::bytes),
        }
    }

    fn check_protocols(&self, join: &Join, entrant: &Entrant) -> Result<(), Refusal> {
        let same_type = self.members.is_empty() || join.protocol_type == self.protocol_type;
        if same_type && self.members.share_one_of(&join.protocols, self.seated(entrant)) {
            return Ok(());
        }
        let cause = "the member has no protocol in common with the group";
        Err(Refusal::new(ErrorCode::InconsistentGroupProtocol, cause))
    }

    /// While a round is open, places go to those who join first. That is also how a group
    /// shrinks to a lowered `group.max.size`.
    fn check_size(&mut self, entrant: &Entrant, cx: &mut Context) -> Result<(), Refusal> {
        let (taken, has_place) = match self.phase {
            Phase::Joining(_) => {
                (self.parked.len(), entrant.seat().is_some_and(|id| self.parked.contains_key(id)))
            }
            _ => (self.members.len(), entrant.seat().is_some()),
        };
        let limit = cx.config.max_group_size;
        if has_place || taken < limit {
            return Ok(());
        }
        if let Some(id) = entrant.seat() {
            self.evict(id, ErrorCode::UnknownMemberId, cx);
            self.advance(cx);
        }
        Err(Refusal::new(ErrorCode::GroupMaxSizeReached, format!("group.max.size is {limit}")))
    }

    /// The member that this join would make.
    fn candidate(&self, join: Join, entrant: &Entrant, cx: &mut Context) -> Member {
        let client = join.client.bounded();
        let seated = self.seated(entrant);
        let instance_id =
            seated.map_or(join.member.instance_id, |m| m.identity.instance_id.clone());
        let mut member_id = join.member.member_id;
        if member_id.is_empty() {
            member_id = cx.new_member_id(instance_id.as_ref().unwrap_or(&client.id));
        }
        Member {
            identity: Identity { member_id, instance_id },
            client,
            session_timeout: join.session_timeout,
            rebalance_timeout: join.rebalance_timeout.unwrap_or(join.session_timeout),
            protocols: join.protocols,
            assignment: seated.map(|member| member.assignment.clone()).unwrap_or_default(),
            share: seated.map(|member| member.share.clone()).unwrap_or_default(),
        }
    }

    /// A client learns its id before it waits, so that a retry does not leave a ghost behind.
    fn invite(&mut self, ticket: Ticket, member: Member, cx: &mut Context) -> Result<(), Refusal> {
        let limit = cx.config.limits.pending_members;
        if self.invited.len() >= limit {
            let cause = format!("{limit} members are about to join this group; try again");
            return Err(Refusal::new(ErrorCode::CoordinatorLoadInProgress, cause));
        }
        self.check_room(0, INVITATION_BYTES.max(member.bytes()), cx)?;
        self.note_arrival(cx);
        self.invited.set(member.id(), cx.now + member.session_timeout);
        cx.reply(ticket, Reply::Join(JoinOutcome::MemberIdRequired(member.identity.member_id)));
        Ok(())
    }

    fn admit(&mut self, ticket: Ticket, member: Member, cx: &mut Context) {
        let id = member.id().to_owned();
        self.invited.cancel(&id);
        self.note_arrival(cx);
        if let Phase::Joining(round) = &mut self.phase {
            round.note_new_member(cx.now);
        }
        self.leader.get_or_insert_with(|| id.clone());
        self.members.insert(member);
        self.await_generation(&id, Cause::Joined, ticket, cx);
    }

    fn note_arrival(&mut self, cx: &Context) {
        if self.is_deserted() {
            self.arrivals.note_lone(cx.now);
        } else {
            self.arrivals.note_another(cx.now);
        }
    }

    /// An unchanged join repeats one whose answer was lost, except from the leader of a stable
    /// group, which rejoins when it sees partitions come or go.
    fn rejoin(&mut self, ticket: Ticket, member: Member, cx: &mut Context) {
        let id = member.id().to_owned();
        let unchanged = self.members.get(&id).is_some_and(|old| old.protocols == member.protocols);
        let repeated = match self.phase {
            Phase::Syncing => unchanged,
            Phase::Stable => unchanged && !self.leads(&id),
            Phase::Empty { .. } | Phase::Joining(_) => false,
        };
        if repeated {
            self.renew_session(&id, cx);
            cx.reply(ticket, self.place_of(&id).into());
        } else {
            let topics = |member: &Member| subscribed_topics(&member.protocols.first()?.metadata);
            let has_same_topics = self.members.get(&id).and_then(topics) == topics(&member);
            let cause = if has_same_topics { Cause::Rejoined } else { Cause::Resubscribed };
            self.members.insert(member);
            self.await_generation(&id, cause, ticket, cx);
        }
    }

    /// A restarted static member inherits its place, and a stable group need not notice. While
    /// syncing it must, because the leader is assigning to the old id.
    fn take_over(
        &mut self,
        ticket: Ticket,
        member: Member,
        old_id: &str,
        dialect: Dialect,
        cx: &mut Context,
    ) {
        let id = member.id().to_owned();
        if self.leads(old_id) {
            self.leader = Some(id.clone());
        }
        self.evict(old_id, ErrorCode::FencedInstanceId, cx);
        self.members.insert(member);
        if !matches!(self.phase, Phase::Stable)
            || self.members.elect_protocol() != self.protocol_name
        {
            return self.await_generation(&id, Cause::Rejoined, ticket, cx);
        }
        self.store(cx);
        self.renew_session(&id, cx);
        cx.reply(ticket, self.inherited_place(&id, old_id, dialect).into());
    }

    /// A restarted leader must not assign again. One that cannot be told so is made to believe
    /// that its old self still leads.
    fn inherited_place(&self, id: &str, old_id: &str, dialect: Dialect) -> Joined {
        let place = self.place_of(id);
        if !self.leads(id) {
            place
        } else if dialect >= Dialect::SkipAssignment {
            Joined { skip_assignment: true, ..place }
        } else {
            Joined { leader: old_id.to_owned(), members: Vec::new(), ..place }
        }
    }

    fn await_generation(&mut self, id: &str, cause: Cause, ticket: Ticket, cx: &mut Context) {
        self.blame(cause, id, cx);
        self.open_round(cx);
        self.park(id, ticket, cx);
        self.advance(cx);
    }
}

impl From<Joined> for Reply {
    fn from(place: Joined) -> Self {
        Self::Join(JoinOutcome::Joined(place))
    }
}

/// What can be said against a join without looking at its group.
pub fn check_join(join: &Join, config: &Config) -> Result<(), Refusal> {
    let (min, max) = (config.min_session_timeout, config.max_session_timeout);
    if !(min..=max).contains(&join.session_timeout) {
        let (min, max) = (min.as_millis(), max.as_millis());
        let cause = format!("the session timeout must be between {min} and {max} ms");
        return Err(Refusal::new(ErrorCode::InvalidSessionTimeout, cause));
    }
    if join.protocol_type.is_empty() || !(1..=MAX_PROTOCOLS).contains(&join.protocols.len()) {
        let cause = format!("a member needs a protocol type and 1 to {MAX_PROTOCOLS} protocols");
        return Err(Refusal::new(ErrorCode::InconsistentGroupProtocol, cause));
    }
    let names = join.protocols.iter().map(|protocol| &protocol.name);
    let mut names = names.chain([&join.protocol_type]).chain(&join.member.instance_id);
    if names.any(|name| name.len() > MAX_ID_BYTES) {
        let cause = format!("instance ids and protocol names have at most {MAX_ID_BYTES} bytes");
        return Err(Refusal::new(ErrorCode::InvalidRequest, cause));
    }
    Ok(())
}
