//! What the balancer's moves must satisfy, in a group of either protocol.

use std::collections::BTreeMap;

use carril_wire::{ErrorCode, Refusal};

use crate::{Assignor, ByPartition, Roster, Seat};

/// One partition on its way between two members, which are given by id.
pub struct Move<'a> {
    pub topic: &'a str,
    pub index: i32,
    pub from: &'a str,
    pub to: &'a str,
}

/// The moves were planned for `generation`, and for a group at rest.
pub fn check_settled(roster: &Roster, generation: i32) -> Result<(), Refusal> {
    if generation != roster.generation {
        Err(Refusal::new(ErrorCode::IllegalGeneration, "the group has rebalanced since"))
    } else if !roster.is_settled {
        Err(Refusal::new(ErrorCode::RebalanceInProgress, "the group is rebalancing"))
    } else {
        Ok(())
    }
}

/// The moves that change an owner, if there are some and every one is sound.
pub fn between_members<'a>(
    roster: &'a Roster,
    moves: &'a ByPartition<String>,
) -> Result<Vec<Move<'a>>, Refusal> {
    let by_id: BTreeMap<_, _> = roster.seats.iter().map(|s| (&s.member.member_id, s)).collect();
    let owners = owners(roster);
    let mut changes = Vec::new();
    for (topic, &index, to) in
        moves.iter().flat_map(|(t, m)| m.iter().map(move |(i, to)| (t, i, to)))
    {
        let refuse = |cause| invalid(format!("partition {index} of {topic} {cause}"));
        let from = owners.get(&(topic, index)).ok_or_else(|| refuse("has no owner"))?;
        if !by_id.get(to).is_some_and(|seat| seat.topics.contains(topic)) {
            return Err(refuse("can only go to a member that subscribes to it"));
        }
        if roster.assignor == Assignor::Range && !moves_whole(from, index, to, moves) {
            return Err(refuse("must stay with that partition of the other topics"));
        }
        let from = &from.member.member_id;
        changes.extend((from != to).then_some(Move { topic, index, from, to }));
    }
    if changes.is_empty() {
        Err(invalid("no partition would change its owner"))
    } else {
        Ok(changes)
    }
}

fn owners(roster: &Roster) -> BTreeMap<(&String, i32), &Seat> {
    let topics = roster.seats.iter().flat_map(|seat| seat.owned.iter().map(move |own| (seat, own)));
    topics.flat_map(|(seat, (topic, all))| all.iter().map(move |i| ((topic, *i), seat))).collect()
}

/// Whether all that a member owns at this index ends up with `to`.
fn moves_whole(from: &Seat, index: i32, to: &String, moves: &ByPartition<String>) -> bool {
    from.owned.iter().filter(|(_, owned)| owned.contains(&index)).all(|(topic, _)| {
        moves.get(topic).and_then(|moves| moves.get(&index)).unwrap_or(&from.member.member_id) == to
    })
}

pub fn invalid(cause: impl Into<String>) -> Refusal {
    Refusal::new(ErrorCode::InvalidRequest, cause.into())
}
