//! Who reads what in a classic group, read out of its members' opaque bytes.

use std::collections::BTreeSet;

use carril_wire::consumer_protocol::{Assignment, PROTOCOL_TYPE, Subscription};

use super::each;
use crate::classic::{Classic, Phase};
use crate::{Assignor, Partitions, Roster, Seat};

impl Classic {
    /// `None` unless the group has members and they are consumers. One whose bytes cannot be
    /// read counts as having an assignor of its own.
    pub fn roster(&self) -> Option<Roster> {
        if self.protocol_type != PROTOCOL_TYPE || self.members.is_empty() {
            return None;
        }
        let (mut assignor, mut seats, mut claims) = (self.assignor(), Vec::new(), Vec::new());
        for member in self.members.iter() {
            let subscription = Subscription::read(&member.metadata(&self.protocol_name));
            let assignment = Assignment::read(&member.assignment);
            if subscription.is_none() || assignment.is_none() {
                assignor = Assignor::Other;
            }
            let Subscription { topics, owned: claimed, .. } = subscription.unwrap_or_default();
            let (client_id, owned) =
                (member.client.id.clone(), assignment.unwrap_or_default().partitions);
            seats.push(Seat { member: member.identity.clone(), client_id, topics, owned });
            claims.push(claimed);
        }
        let is_settled = self.is_settled(&seats, &claims);
        let (generation, is_steered) = (self.generation, self.is_steered());
        Some(Roster { assignor, generation, is_settled, is_steered, seats })
    }

    fn is_settled(&self, seats: &[Seat], claims: &[Partitions]) -> bool {
        let is_handing_over = match self.steering {
            Some(_) => self.is_moving(),
            None => {
                self.assignor() == Assignor::CooperativeSticky && is_any_withheld(seats, claims)
            }
        };
        matches!(self.phase, Phase::Stable) && self.unsynced.is_empty() && !is_handing_over
    }

    pub fn assignor(&self) -> Assignor {
        match self.protocol_name.as_str() {
            _ if self.protocol_type != PROTOCOL_TYPE => Assignor::Other,
            "cooperative-sticky" => Assignor::CooperativeSticky,
            "range" => Assignor::Range,
            "roundrobin" => Assignor::RoundRobin,
            "sticky" => Assignor::Sticky,
            _ => Assignor::Other,
        }
    }
}

/// Whether the leader took a partition from a member, to hand it out in the next generation.
fn is_any_withheld(seats: &[Seat], claims: &[Partitions]) -> bool {
    let assigned: BTreeSet<_> = seats.iter().flat_map(|seat| each(&seat.owned)).collect();
    seats.iter().zip(claims).any(|(seat, claimed)| {
        each(claimed).any(|claim| seat.topics.contains(claim.0) && !assigned.contains(&claim))
    })
}
