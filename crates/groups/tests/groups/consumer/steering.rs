//! The balancer's moves, and what later assignments make of them.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use super::crew::*;
use crate::calls::*;
use crate::stage::TIMINGS;
use crate::steering::clients::{Hand, orders};

fn committed(mut crew: Crew) -> Crew {
    for (id, reader) in crew.members.clone() {
        crew.commit(&id, reader.epoch, &crew.hand(&id)).unwrap();
    }
    crew
}

/// Member `a` is left with partition 0, and `b` has received 1 to 3.
fn relieved() -> Crew {
    let mut crew = committed(Crew::of(&["a", "b", "c"]));
    assert_eq!(crew.hand("a"), orders(0..4));
    crew.stage.steer(&orders(1..4), &dynamic("b")).unwrap();
    crew.settle();
    assert_eq!(crew.counts(), [1, 7, 4]);
    crew
}

#[test]
fn each_rebalance_is_told_with_its_cause() {
    let mut crew = relieved();
    crew.stage.provide("orders", 15);
    crew.settle();
    crew.send(ConsumerHeartbeat { assignor: Some("range".into()), ..crew.next("a") }).unwrap();
    crew.settle();
    crew.wait_with(&["a", "b"], 60);
    let latest = [
        (Cause::Balancer, Some(3)),
        (Cause::TopicsChanged, Some(3)),
        (Cause::Resubscribed, Some(3)),
        (Cause::SessionExpired, Some(2)),
    ];
    assert!(crew.stage.rebalances.ends_with(&latest), "{:?}", crew.stage.rebalances);
}

#[test]
fn the_roster_tells_who_reads_what() {
    let mut crew = committed(Crew::with([matching("a", "ord.*"), enrol("b", &["refunds"])]));
    let roster = crew.stage.roster().unwrap();
    assert_eq!((roster.assignor, roster.generation), (Assignor::Unnamed, 3));
    assert!(roster.is_settled && !roster.is_steered);
    assert_eq!(roster.seats[0].topics, ["orders".to_owned()].into());
    assert_eq!(roster.seats[0].owned, [("orders".into(), (0..12).collect())].into());
    crew.send(ConsumerHeartbeat { assignor: Some("uniform".into()), ..crew.next("a") }).unwrap();
    assert_eq!(crew.stage.roster().unwrap().assignor, Assignor::Uniform);
}

#[test]
fn the_donor_reads_on_until_the_recipient_has_been_told_to_hurry() {
    let mut crew = committed(Crew::of(&["a", "b", "c"]));
    crew.stage.steer(&orders([1]), &dynamic("b")).unwrap();
    let held_back = crew.beat("a");
    assert_eq!((held_back.assignment, held_back.interval), (None, millis(500)));
    assert_eq!(crew.beat("c").interval, TIMINGS.heartbeat_interval);

    assert_eq!(crew.beat("b").interval, millis(500));
    crew.beat("a");
    crew.wait_with(&["a", "b", "c"], 30);
    assert_eq!(crew.commit("a", 4, &orders(0..4)), Ok(()), "a slow donor still commits");
    assert_eq!(crew.commit("b", 4, &crew.hand("b")), Ok(()));
    assert!(!crew.stage.roster().unwrap().is_settled);

    crew.settle();
    let roster = crew.stage.roster().unwrap();
    assert!(roster.is_settled && roster.is_steered && crew.hand("b").is_superset(&orders([1])));
}

#[test]
fn two_members_can_swap_partitions() {
    let mut crew = committed(Crew::of(&["a", "b"]));
    let moves = [("orders".into(), [(0, "b".into()), (6, "a".into())].into())].into();
    crew.stage.call(Steer { group_id: "g".into(), generation: 3, moves }).unwrap();
    crew.settle();
    crew.settle();
    assert_eq!(crew.hand("a"), orders(1..7));
}

#[test]
fn unsound_moves_are_refused() {
    let mut crew = Crew::with([enrol("a", ORDERS), enrol("b", ORDERS), enrol("c", &["refunds"])]);
    crew.commit("a", 4, &orders([1])).unwrap();
    assert_eq!(crew.stage.steer(&orders([0]), &dynamic("b")), Err(InvalidRequest));
    let mut crew = committed(crew);
    for recipient in ["a", "c", "z"] {
        assert_eq!(crew.stage.steer(&orders([0]), &dynamic(recipient)), Err(InvalidRequest));
    }
    crew.stage.provide("orders", 13);
    assert_eq!(crew.stage.steer(&orders([0]), &dynamic("b")), Err(IllegalGeneration));
    assert_eq!(crew.stage.steer(&orders([0]), &dynamic("b")), Err(RebalanceInProgress));
}

#[test]
fn moves_outlast_failovers_and_new_assignments_and_nothing_flows_back() {
    let mut crew = relieved();
    crew.stage = crew.stage.replica();
    crew.admit(enrol("x", &["refunds"]));
    crew.leave("x", LEAVE_EPOCH);
    crew.settle();
    assert_eq!(crew.counts(), [1, 7, 4]);

    crew.admit(enrol("d", ORDERS));
    assert_eq!((crew.hand("a"), crew.counts()), (orders([0]), vec![1, 6, 3, 2]));
    crew.stage.provide("orders", 14);
    crew.leave("c", LEAVE_EPOCH);
    crew.settle();
    assert!(crew.hand("b").is_superset(&orders(1..4)));
    assert_eq!(crew.counts().iter().sum::<usize>(), 14);
}

#[test]
fn a_move_ends_with_its_recipient_or_with_a_release() {
    let mut crew = relieved();
    crew.leave("b", LEAVE_EPOCH);
    crew.settle();
    assert_eq!((crew.counts(), crew.stage.roster().unwrap().is_steered), (vec![6, 6], false));

    let mut crew = relieved();
    crew.stage.release();
    crew.stage.fail_over();
    crew.settle();
    assert_eq!((crew.counts(), crew.stage.roster().unwrap().is_steered), (vec![1, 7, 4], false));
    crew.admit(enrol("d", ORDERS));
    assert_eq!(crew.counts(), [3; 4]);
}

#[test]
fn a_static_recipient_keeps_its_moves_through_a_restart() {
    let mut crew = committed(Crew::with([enrol("a", ORDERS), enrol_static("b", "i")]));
    crew.stage.steer(&orders(1..6), &dynamic("b")).unwrap();
    crew.settle();
    crew.leave("b", AWAY_EPOCH);
    crew.admit(enrol_static("z", "i"));
    crew.admit(enrol("c", ORDERS));
    assert!(crew.hand("z").is_superset(&orders(1..6)));
}

#[test]
fn a_newcomer_gets_work_even_if_every_partition_was_moved() {
    let mut crew = committed(Crew::of(&["a", "b"]));
    for (moved, recipient) in [(0..6, "b"), (6..12, "a")] {
        crew.stage.steer(&orders(moved), &dynamic(recipient)).unwrap();
        crew.settle();
    }
    crew.admit(enrol("c", ORDERS));
    assert_eq!(crew.hand("c").len(), 1);
}

#[test]
fn under_range_equal_indexes_move_and_stay_together() {
    let join = |id| with_range(matching(id, ".*"));
    let mut crew = committed(Crew::with(["a", "b"].map(join)));
    assert_eq!(crew.stage.steer(&orders([0]), &dynamic("b")), Err(InvalidRequest));
    let unit: Hand = ["orders", "refunds"].map(|topic| (topic.to_owned(), 0)).into();
    crew.stage.steer(&unit, &dynamic("b")).unwrap();
    crew.stage.provide("returns", 12);
    crew.admit(join("c"));

    assert!(crew.hand("b").is_superset(&unit));
    assert_eq!(crew.counts(), [9, 15, 12]);
    for hand in ["a", "b", "c"].map(|id| crew.hand(id)) {
        assert!(
            hand.iter().all(|(_, at)| hand.iter().filter(|(_, other)| other == at).count() == 3)
        );
    }
}
