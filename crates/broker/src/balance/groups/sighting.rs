//! Translates between what a coordinator says of a group and what its planner is shown.

use carril_balancer::consumers::{Coupling, Judgement, Member, Observation, Reading};
use carril_groups::{Assignor, ByPartition, Seat, Steer, Surveyed};
use carril_load::Backlog;
use carril_metadata::{Decision, Image};
use carril_wire::{Offset, PartitionId, Timestamp};

use crate::balance::{GroupOutlook, MemberLoad};

/// What following a member costs, in partitions.
const MEMBER_COST: usize = 8;

/// One group in one round.
pub(super) struct Sighting<'a> {
    pub group: &'a Surveyed,
    /// Owned partitions of topics that are gone are left out.
    pub image: &'a Image,
}

/// The time and memory that following a group takes, in partitions.
pub(super) fn cost(group: &Surveyed) -> usize {
    let owned = |seat: &Seat| seat.owned.values().map(|indexes| indexes.len()).sum::<usize>();
    group.roster.seats.iter().map(|seat| MEMBER_COST + owned(seat)).sum()
}

impl<'a> Sighting<'a> {
    /// What to ask the leaders.
    pub fn positions(&self) -> impl Iterator<Item = (PartitionId, Offset)> {
        let owned = self.group.roster.seats.iter().flat_map(|seat| self.owned(seat));
        owned.map(|(id, reading)| (id, reading.commit.map_or(Offset(0), |(offset, _)| offset)))
    }

    /// Takes one of `backlogs` for each of [`Sighting::positions`].
    pub fn observation(
        &self,
        now: Timestamp,
        backlogs: &mut impl Iterator<Item = Option<Backlog>>,
    ) -> Observation<'a> {
        let Surveyed { group_id, roster, .. } = self.group;
        let members = roster.seats.iter().map(|seat| {
            let read = |(_, reading)| Reading { backlog: backlogs.next().flatten(), ..reading };
            let partitions = self.owned(seat).map(read).collect();
            Member { id: &seat.member.member_id, topics: &seat.topics, partitions }
        });
        Observation {
            group_id,
            now,
            generation: roster.generation,
            is_settled: roster.is_settled,
            coupling: match roster.assignor {
                // An application's own assignor may well join topics too.
                Assignor::Range | Assignor::Other => Coupling::ByIndex,
                _ => Coupling::None,
            },
            members: members.collect(),
        }
    }

    fn owned(&self, seat: &'a Seat) -> impl Iterator<Item = (PartitionId, Reading<'a>)> + use<'a> {
        let (image, commits) = (self.image, &self.group.commits);
        let known = seat.owned.iter().filter_map(move |(name, indexes)| {
            Some((name, indexes, image.topic_named(name)?.id, commits.get(name)))
        });
        known.flat_map(|(topic, indexes, id, commits)| {
            indexes.iter().map(move |&index| {
                let commit = commits.and_then(|commits| commits.get(&index)).copied();
                let commit = commit.filter(|(offset, _)| offset.0 >= 0);
                (PartitionId { topic: id, index }, Reading { topic, index, commit, backlog: None })
            })
        })
    }
}

pub(super) fn steer(group: &Surveyed, plan: &Decision) -> Steer {
    let mut moves = ByPartition::new();
    for each in &plan.moves {
        moves.entry(each.topic.clone()).or_default().insert(each.partition, each.to.clone());
    }
    Steer { group_id: group.group_id.clone(), generation: group.roster.generation, moves }
}

pub(super) fn outlook(group: &Surveyed, judgement: Judgement, is_covered: bool) -> GroupOutlook {
    let members =
        group.roster.seats.iter().zip(&judgement.gauges).map(|(seat, gauge)| MemberLoad {
            member_id: seat.member.member_id.clone(),
            client_id: seat.client_id.clone(),
            partitions: seat.owned.values().map(|indexes| indexes.len()).sum(),
            arrivals: gauge.arrivals as f32,
            consumed: gauge.consumed as f32,
            lag: gauge.lag.round() as u64,
        });
    GroupOutlook {
        group_id: group.group_id.clone(),
        is_covered,
        members: members.collect(),
        decision: judgement.decision.abridged(),
    }
}
