//! A producer whose consumer has lost its place in the group commits nothing.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use crate::calls::*;
use crate::consumer::crew::{Crew, enrol_static};
use crate::consumer::membership::mid_handover;
use crate::stage::Stage;
use crate::steering::clients::{COOPERATIVE, orders};
use crate::steering::team::Team;

fn claim(member: Identity, generation: i32, index: i32) -> Commit {
    let offsets = [("orders".to_owned(), [(index, position(5))].into())].into();
    Commit { member, generation, offsets, ..commit("orders", 5) }
}

#[test]
fn a_classic_group_checks_generation_member_and_instance() {
    let mut stage = Stage::new();
    let (seat, _) = stage.stable_pair(join(&instance("a")), newcomer());
    let (own, now) = (seat.member.clone(), seat.place.generation);
    let replaced = Identity { member_id: "earlier".into(), ..own.clone() };
    let written = stage.log.len();
    for (member, generation, code) in [
        (own.clone(), now - 1, IllegalGeneration),
        (own.clone(), -1, IllegalGeneration),
        (dynamic("stranger"), now, UnknownMemberId),
        (Identity::default(), now, UnknownMemberId),
        (replaced, now, FencedInstanceId),
    ] {
        assert_eq!(stage.send_offsets(7, claim(member, generation, 0)), Err(code));
    }
    assert_eq!((stage.log.len(), stage.stable("g", "orders")), (written, Ok(None)));
    assert_eq!(stage.send_offsets(7, claim(own, now, 0)), Ok(()));
}

#[test]
fn a_producer_that_names_no_consumer_is_let_through() {
    assert_eq!(Team::of("range").stage.send_offsets(7, commit("orders", 5)), Ok(()));
    assert_eq!(Crew::of(&["a"]).stage.send_offsets(7, commit("orders", 5)), Ok(()));
}

#[test]
fn an_unknown_group_has_no_generation() {
    let mut stage = Stage::new();
    assert_eq!(stage.send_offsets(7, claim(dynamic("a"), 1, 0)), Err(IllegalGeneration));
    assert_eq!(stage.call(List), Ok(vec![]));
}

#[test]
fn a_generation_counts_before_its_assignment_is_known() {
    let mut stage = Stage::new();
    let (seat, _) = stage.joined_pair(newcomer(), newcomer());
    assert_eq!(stage.send_offsets(7, seat.commit("orders", 5)), Ok(()));
}

#[test]
fn a_steered_group_is_not_lenient_with_a_transaction() {
    for assignor in ["range", COOPERATIVE] {
        let mut team = Team::of(assignor);
        let old = team.players[2].seat.commit_all(&orders([2]), 9);
        team.steer([0], 1).unwrap();
        team.settle();
        assert_eq!(team.stage.store(old.clone()), Ok(()));
        assert_eq!(team.stage.send_offsets(7, old), Err(IllegalGeneration));
    }
}

#[test]
fn a_member_that_has_not_heard_of_a_move_commits_only_what_it_keeps() {
    let mut team = Team::of("range");
    let slow = (0..3).find(|at| team.players[*at].seat.place.members.is_empty()).unwrap();
    let moved = slow as i32;
    team.steer([moved], (slow + 1) % 3).unwrap();
    team.join();
    team.stage.call(team.leader().propose()).unwrap();
    let seat = &team.players[slow].seat;
    let both = seat.commit_all(&orders([moved, moved + 3]), 5);
    assert_eq!(team.stage.send_offsets(7, both), Err(IllegalGeneration));
    assert_eq!(team.stage.send_offsets(7, seat.commit_all(&orders([moved + 3]), 5)), Ok(()));
}

#[test]
fn a_consumer_group_checks_the_epoch_for_each_partition() {
    let mut crew = mid_handover();
    crew.settle();
    for (id, epoch, index, expected) in [
        ("a", 2, 0, Ok(())),
        ("a", 2, 6, Err(IllegalGeneration)),
        ("a", 99, 0, Err(IllegalGeneration)),
        ("z", 2, 0, Err(UnknownMemberId)),
    ] {
        assert_eq!(crew.stage.send_offsets(7, claim(dynamic(id), epoch, index)), expected);
    }
}

#[test]
fn a_consumer_group_fences_an_instances_earlier_member() {
    let mut crew = Crew::with([enrol_static("new", "one")]);
    let epoch = crew.members["new"].epoch;
    for (id, expected) in [("old", Err(FencedInstanceId)), ("new", Ok(()))] {
        let member = Identity { member_id: id.into(), ..instance("one") };
        assert_eq!(crew.stage.send_offsets(7, claim(member, epoch, 0)), expected);
    }
}
