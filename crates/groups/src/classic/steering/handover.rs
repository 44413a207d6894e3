//! Decides a steered generation: a partition reaches its target once nobody else may be reading it.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use carril_wire::consumer_protocol::{Assignment, Subscription};

use super::sharing::{Reader, share_out};
use super::{MAX_STEERED_PARTITIONS, Partition, contains, each};
use crate::classic::Classic;
use crate::classic::members::Member;
use crate::context::Context;
use crate::records::{Share, Tenure};
use crate::{Assignor, Partitions};

/// A member that claims a partition for this many generations after losing it gets it back,
/// or the group would rebalance for ever.
const MAX_HANDOVER_GENERATIONS: i32 = 8;

/// Assignments by member id.
type Assignments = BTreeMap<String, Bytes>;

/// A member as it enters the generation.
struct Party<'a> {
    member: &'a Member,
    subscription: Subscription,
    proposed: Assignment,
    /// Whether it joined this round, which a static member need not have.
    is_present: bool,
}

/// The last member that was given a partition.
#[derive(Clone, Copy)]
struct Holder {
    party: usize,
    tenure: Tenure,
    may_be_reading: bool,
}

impl Classic {
    /// Makes this generation's assignment: the coordinator's own if the group is steered and all
    /// its bytes can be read, and otherwise the leader's, which ends the steering.
    pub(in crate::classic) fn assign(&mut self, proposal: Assignments, cx: &mut Context) {
        match self.overrule(&proposal, cx) {
            Some((assignments, shares)) => {
                self.members.assign(assignments);
                self.members.share_out(shares);
                self.plan_follow_up(cx);
            }
            None => {
                self.members.assign(proposal);
                self.forget_steering(cx);
            }
        }
    }

    fn overrule(
        &self,
        proposal: &Assignments,
        cx: &Context,
    ) -> Option<(Assignments, BTreeMap<String, Share>)> {
        if !self.is_steered() || self.assignor() == Assignor::Other {
            return None;
        }
        let parties = self.members.iter().map(|member| self.party(member, proposal));
        let parties: Vec<_> = parties.collect::<Option<_>>()?;
        let shares = self.next_shares(&parties, &partitions_to_share(&parties, cx)?);
        let assigned =
            parties.iter().zip(&shares).map(|(p, share)| p.assignment(share, self.generation));
        let assigned: Vec<_> = assigned.collect();
        let old = self.members.iter().map(|m| m.assignment.len() + m.share.bytes()).sum();
        let new = assigned.iter().map(Bytes::len).chain(shares.iter().map(Share::bytes)).sum();
        self.check_room(old, new, cx).ok()?;
        let ids = || self.members.iter().map(|member| member.id().to_owned());
        Some((ids().zip(assigned).collect(), ids().zip(shares).collect()))
    }

    fn party<'a>(&self, member: &'a Member, proposal: &Assignments) -> Option<Party<'a>> {
        Some(Party {
            member,
            subscription: Subscription::read(&member.metadata(&self.protocol_name))?,
            proposed: Assignment::read(proposal.get(member.id()).map_or(&[], |bytes| bytes))?,
            is_present: self.unsynced.contains(member.id())
                || self.parked.contains_key(member.id()),
        })
    }

    fn next_shares(&self, parties: &[Party], partitions: &Partitions) -> Vec<Share> {
        let readers = parties.iter().map(|party| Reader {
            topics: &party.subscription.topics,
            target: &party.member.share.target,
        });
        let readers: Vec<_> = readers.collect();
        let holders = self.holders(parties);
        let mut shares: Vec<_> = readers.iter().map(|r| Share::of_topics(r.topics)).collect();
        for (partition, mut to) in share_out(&readers, partitions, self.assignor()) {
            let holder = holders.get(&partition).filter(|holder| holder.may_be_reading);
            if let Some(holder) = holder.filter(|h| self.will_not_let_go(h, parties, partition)) {
                to = holder.party;
            }
            shares[to].aim_at(partition);
            match holder.filter(|holder| holder.party != to) {
                Some(holder) => shares[holder.party].hold(partition, holder.tenure),
                None => {
                    let tenure =
                        parties[to].member.share.tenure_through(partition, self.generation);
                    shares[to].hold(partition, tenure);
                }
            }
        }
        shares
    }

    /// A claim counts only if it agrees with what we assigned: clients that lost their place in
    /// the group may come back claiming what has long been another's.
    fn holders<'a>(&self, parties: &'a [Party]) -> BTreeMap<Partition<'a>, Holder> {
        let is_cooperative = self.assignor() == Assignor::CooperativeSticky;
        let mut holders = BTreeMap::new();
        for (party, Party { member, subscription, is_present, .. }) in parties.iter().enumerate() {
            let assigned = Assignment::read(&member.assignment).unwrap_or_default().partitions;
            for (topic, tenures) in &member.share.tenures {
                for (&index, &tenure) in tenures {
                    let partition = (topic.as_str(), index);
                    let is_kept =
                        contains(&assigned, partition) || contains(&subscription.owned, partition);
                    let may_be_reading = !is_present || is_cooperative && is_kept;
                    holders.insert(partition, Holder { party, tenure, may_be_reading });
                }
            }
        }
        holders
    }

    fn will_not_let_go(&self, holder: &Holder, parties: &[Party], (topic, _): Partition) -> bool {
        self.assignor() == Assignor::CooperativeSticky
            && self.generation.saturating_sub(holder.tenure.last) > MAX_HANDOVER_GENERATIONS
            && parties[holder.party].subscription.topics.contains(topic)
    }
}

impl Party<'_> {
    /// The version and the user data stay the leader's: some assignors expect theirs back.
    fn assignment(&self, share: &Share, generation: i32) -> Bytes {
        let mut partitions = Partitions::new();
        for (topic, index) in each(&share.target).filter(|p| share.was_assigned(*p, generation)) {
            partitions.entry(topic.to_owned()).or_default().insert(index);
        }
        let Assignment { version, user_data, .. } = &self.proposed;
        Assignment { version: *version, partitions, user_data: user_data.clone() }.write()
    }
}

/// `None` if they are too many. Neither side knows them all: a cooperative leader leaves out what
/// it would move, and it may have heard of a new partition before this node has.
fn partitions_to_share(parties: &[Party], cx: &Context) -> Option<Partitions> {
    let proposed = || parties.iter().flat_map(|party| each(&party.proposed.partitions));
    let targeted = parties.iter().flat_map(|party| each(&party.member.share.target));
    let topics: BTreeSet<_> = proposed().chain(targeted).map(|(topic, _)| topic).collect();
    let known = topics.into_iter().flat_map(|topic| {
        (0..cx.metadata.find(topic).map_or(0, |(_, count)| count)).map(move |index| (topic, index))
    });
    let (mut partitions, mut count) = (Partitions::new(), 0);
    for (topic, index) in known.chain(proposed()) {
        count += usize::from(partitions.entry(topic.to_owned()).or_default().insert(index));
        if count > MAX_STEERED_PARTITIONS {
            return None;
        }
    }
    Some(partitions)
}
