//! Which groups get moves, and what the others are told.

use carril_groups::{Assignor, Roster};
use carril_metadata::settings::AssignmentMode;
use carril_metadata::{Decision, Verdict};

/// Why a plan is only advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bar {
    Paused,
    AdviseOnly,
    OwnAssignor,
    NamedAssignor,
    StaticMembers,
}

impl Bar {
    /// `None` if the group's setting covers it.
    pub fn of(mode: AssignmentMode, roster: &Roster) -> Option<Self> {
        let has_static = roster.seats.iter().any(|seat| seat.member.instance_id.is_some());
        match (mode, roster.assignor) {
            (_, Assignor::Other) => Some(Self::OwnAssignor),
            (AssignmentMode::Advise | AssignmentMode::Off, _) => Some(Self::AdviseOnly),
            (AssignmentMode::Load, _) => None,
            (AssignmentMode::Auto, Assignor::Unnamed | Assignor::CooperativeSticky) => {
                has_static.then_some(Self::StaticMembers)
            }
            (AssignmentMode::Auto, _) => Some(Self::NamedAssignor),
        }
    }

    pub fn turn_into_advice(self, plan: &mut Decision) {
        let (cause, why) = match self {
            Self::Paused => ("paused", "the balancer is paused; `carril balance resume` ends that"),
            Self::AdviseOnly => ("advise_only", "the group's carril.assignment is advise"),
            Self::OwnAssignor => {
                ("own_assignor", "an application's own assignor is never overruled")
            }
            Self::NamedAssignor => (
                "not_covered",
                "with this assignor, moves need carril.assignment=load on the group",
            ),
            Self::StaticMembers => (
                "not_covered",
                "with static members, moves need carril.assignment=load on the group",
            ),
        };
        plan.verdict = Verdict::Advise;
        plan.cause = cause.into();
        plan.reason = format!("{} This is only advice: {why}.", plan.reason);
    }
}

#[cfg(test)]
mod tests {
    use carril_groups::{Identity, Seat};

    use super::*;

    fn bar(mode: AssignmentMode, assignor: Assignor, instance_id: Option<&str>) -> Option<Bar> {
        let seat = Seat {
            member: Identity { member_id: "a".into(), instance_id: instance_id.map(Into::into) },
            client_id: String::new(),
            topics: Default::default(),
            owned: Default::default(),
        };
        let seats = vec![seat];
        Bar::of(
            mode,
            &Roster { assignor, generation: 1, is_settled: true, is_steered: false, seats },
        )
    }

    #[test]
    fn auto_covers_only_groups_that_a_move_does_not_stop() {
        for assignor in [Assignor::Unnamed, Assignor::CooperativeSticky] {
            assert_eq!(bar(AssignmentMode::Auto, assignor, None), None);
            assert_eq!(bar(AssignmentMode::Auto, assignor, Some("a")), Some(Bar::StaticMembers));
            assert_eq!(bar(AssignmentMode::Advise, assignor, None), Some(Bar::AdviseOnly));
        }
    }

    #[test]
    fn the_other_known_assignors_need_load() {
        for assignor in [Assignor::Range, Assignor::RoundRobin, Assignor::Sticky, Assignor::Uniform]
        {
            assert_eq!(bar(AssignmentMode::Auto, assignor, None), Some(Bar::NamedAssignor));
            assert_eq!(bar(AssignmentMode::Load, assignor, Some("a")), None);
        }
    }

    #[test]
    fn an_applications_own_assignor_is_never_overruled() {
        assert_eq!(bar(AssignmentMode::Load, Assignor::Other, None), Some(Bar::OwnAssignor));
    }
}
