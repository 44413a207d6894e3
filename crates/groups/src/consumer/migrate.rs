//! Turns a classic group with members into a consumer group, and back.

use carril_wire::consumer_protocol::{Assignment, PROTOCOL_TYPE, Subscription};
use carril_wire::{ErrorCode, Refusal};

use super::guests::{assignment, by_id, profile_of};
use super::members::Member;
use super::{Consumers, FIRST_EPOCH};
use crate::classic::{Classic, ClassicMember};
use crate::context::Context;
use crate::records::consumer::{ClassicProfile, Holding, Profile, Progress, Target};
use crate::{Assignor, Cause, GroupState, PartitionSet, Partitions};

/// A classic member, with its bytes read.
struct Migrant<'a> {
    member: &'a ClassicMember,
    subscription: Subscription,
    assigned: Partitions,
}

impl Consumers {
    /// A group in which the members of `classic` hold what they hold there.
    pub fn upgrade(classic: &Classic, cx: &mut Context) -> Result<Self, Refusal> {
        let migrants = migrants(classic, cx).map_err(|obstacle| {
            let id = cx.group_id;
            let cause = format!("Classic group {id} cannot become a consumer group: {obstacle}.");
            Refusal::new(ErrorCode::GroupIdNotFound, cause)
        })?;
        let mut group = Self::found_in(classic.generation().max(FIRST_EPOCH), cx);
        let mut taken = PartitionSet::new();
        let mut take = |partitions: &Partitions| -> PartitionSet {
            by_id(partitions, cx.metadata).into_iter().filter(|id| taken.insert(*id)).collect()
        };
        let assigned: Vec<_> = migrants.iter().map(|migrant| take(&migrant.assigned)).collect();
        // What a cooperative member claims and nobody was assigned, it may still be reading.
        let revoking: Vec<_> = migrants.iter().map(|m| take(&m.subscription.owned)).collect();
        for (migrant, (assigned, revoking)) in
            migrants.into_iter().zip(assigned.into_iter().zip(revoking))
        {
            let id = migrant.member.id();
            let member = migrant.settle(classic.generation(), assigned, revoking, cx);
            group.members.insert(id, member, cx);
        }
        group.resume(cx);
        // A static member that takes its own place over would not ask for a new target.
        if classic.state() != GroupState::Stable {
            cx.blame(Cause::ProtocolChanged, None);
            group.raise_epoch(cx);
        }
        cx.check_coordinator_bytes(group.bytes())?;
        Ok(group)
    }

    /// The generation and the members of the classic group that this one should become now.
    ///
    /// It waits for the members to agree on their epoch. A classic group has one generation, and
    /// a member in any other would have its commits refused and its partitions taken.
    pub fn downgrade(&self, cx: &Context) -> Option<(i32, Vec<ClassicMember>)> {
        let is_allowed =
            cx.config.consumer.migration.downgrades && self.size() <= cx.config.max_group_size;
        if !is_allowed || !self.members.are_all_classic() {
            return None;
        }
        let mut epochs = self.members.iter().map(|(_, member)| member.holding.epoch);
        let generation = epochs.next().filter(|first| epochs.all(|epoch| epoch == *first))?;
        let members = self.members.iter().map(|(id, member)| classic_member(id, member, cx));
        Some((generation, members.collect::<Option<_>>()?))
    }
}

fn migrants<'a>(classic: &'a Classic, cx: &Context) -> Result<Vec<Migrant<'a>>, &'static str> {
    if !cx.config.consumer.migration.upgrades {
        Err("group.consumer.migration.policy does not allow it")
    } else if classic.protocol_type() != PROTOCOL_TYPE {
        Err("its members are not consumers")
    } else if classic.size() > cx.config.consumer.max_size {
        Err("it has more members than group.consumer.max.size")
    } else {
        classic.members().map(|member| Migrant::read(member, classic.assignor())).collect()
    }
}

impl<'a> Migrant<'a> {
    fn read(member: &'a ClassicMember, assignor: Assignor) -> Result<Self, &'static str> {
        let subscription = member.protocols.first().and_then(|p| Subscription::read(&p.metadata));
        let (subscription, assignment) =
            (subscription.zip(Assignment::read(&member.assignment)))
                .ok_or("a member's subscription or assignment cannot be read")?;
        // librdkafka's leader hands each member its own sticky state back, which nobody misses.
        if assignor == Assignor::Other && !assignment.user_data.is_empty() {
            return Err("the data that its custom assignor sends to members would be lost");
        }
        Ok(Self { member, subscription, assigned: assignment.partitions })
    }

    fn settle(
        self,
        epoch: i32,
        assigned: PartitionSet,
        revoking: PartitionSet,
        cx: &Context,
    ) -> Member {
        let ClassicMember { identity, client, session_timeout, protocols, .. } = self.member;
        let classic =
            ClassicProfile { session_timeout: *session_timeout, protocols: protocols.clone() };
        let profile = Profile {
            instance_id: identity.instance_id.clone(),
            client: client.clone(),
            rebalance_timeout: self.member.rebalance_timeout,
            ..profile_of(self.subscription, classic)
        };
        let is_wanted =
            |topic| cx.metadata.name_of(topic).is_some_and(|n| profile.topics.contains(n));
        let partitions = assigned.iter().copied().filter(|id| is_wanted(id.topic)).collect();
        let tenure = |set: PartitionSet| set.into_iter().map(|id| (id, epoch)).collect();
        let holding = Holding {
            epoch,
            previous_epoch: epoch,
            progress: if revoking.is_empty() { Progress::Arrived } else { Progress::Revoking },
            assigned: tenure(assigned),
            revoking: tenure(revoking),
        };
        Member { profile, target: Target { partitions, ..Target::default() }, holding }
    }
}

fn classic_member(id: &str, member: &Member, cx: &Context) -> Option<ClassicMember> {
    let Member { profile, holding, .. } = member;
    let ClassicProfile { session_timeout, protocols } = profile.classic.clone()?;
    let held: PartitionSet = holding.partitions().copied().collect();
    Some(ClassicMember {
        identity: member.identity(id),
        client: profile.client.clone(),
        session_timeout,
        rebalance_timeout: profile.rebalance_timeout,
        assignment: assignment(protocols.first()?, &held, cx.metadata).write(),
        protocols,
        share: Default::default(),
    })
}
