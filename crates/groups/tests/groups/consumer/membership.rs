//! Joining, reconciling, fencing, timing out and leaving.

use carril_groups::GroupState::*;
use carril_groups::*;
use carril_wire::ErrorCode::*;

use super::crew::*;
use crate::calls::*;
use crate::stage::{Stage, TIMINGS};
use crate::steering::clients::orders;

const SESSION_SECS: u64 = TIMINGS.session_timeout.as_secs();

/// Member `a` has been told to give half of `orders` to `b`, and has not said that it has.
pub fn mid_handover() -> Crew {
    let mut crew = Crew::of(&["a"]);
    crew.send(enrol("b", ORDERS)).unwrap();
    crew.beat("a");
    crew
}

#[test]
fn the_first_member_gets_everything_at_once_and_is_not_told_twice() {
    let mut crew = Crew::on(Stage::new());
    let first = crew.send(enrol("", ORDERS)).unwrap();
    assert_eq!((first.epoch, first.interval), (2, TIMINGS.heartbeat_interval));
    assert_eq!(crew.hand(&first.member_id), orders(0..12));
    let written = crew.stage.log.len();
    assert_eq!(crew.beat(&first.member_id).assignment, None);
    assert_eq!(crew.stage.log.len(), written);
    let complete = ConsumerHeartbeat { epoch: 2, ..enrol(&first.member_id, ORDERS) };
    assert_eq!(crew.send(complete).unwrap().assignment, first.assignment);
}

#[test]
fn a_partition_is_assigned_only_after_its_owner_has_revoked_it() {
    let mut crew = mid_handover();
    crew.wait_with(&["a"], 10);
    let waiting = crew.beat("b");
    assert_eq!((crew.counts(), waiting.interval), (vec![6, 0], millis(500)));
    assert_eq!((crew.members["a"].epoch, waiting.epoch), (2, 3));
    assert_eq!(crew.stage.listed(), Some((GroupType::Consumer, Reconciling)));

    assert_eq!(crew.beat("a").epoch, 3);
    assert_eq!(crew.beat("b").interval, TIMINGS.heartbeat_interval);
    assert_eq!((crew.hand("a"), crew.hand("b")), (orders(0..6), orders(6..12)));
    assert_eq!(crew.stage.consumers().unwrap().state, Stable);
}

#[test]
fn a_member_is_hurried_only_while_it_has_nothing_to_do() {
    let (usual, hurried) = (TIMINGS.heartbeat_interval, millis(500));
    let mut crew = Crew::of(&["a", "b"]);
    assert_eq!(crew.send(enrol("c", ORDERS)).unwrap().interval, hurried);

    assert_eq!(crew.beat("a").interval, usual, "it is told to revoke");
    let still_revoking = crew.send(bare("a", crew.members["a"].epoch)).unwrap();
    assert_eq!(still_revoking.interval, usual);
    crew.beat("a");

    assert_eq!((crew.beat("c").interval, crew.counts()), (usual, vec![4, 6, 2]));
    assert_eq!(crew.beat("c").interval, hurried, "it has taken those, and waits for b's");
}

#[test]
fn named_topics_come_one_heartbeat_before_those_of_a_new_pattern() {
    let mut crew = Crew::on(Stage::new());
    crew.stage.provide("events", 2);
    crew.send(ConsumerHeartbeat { pattern: Some("ev.*".into()), ..enrol("a", ORDERS) }).unwrap();
    assert_eq!(crew.hand("a"), orders(0..12));
    crew.stage.fail_over();
    crew.beat("a");
    assert_eq!((crew.counts(), crew.stage.consumers().unwrap().state), (vec![14], Stable));

    crew.stage.provide("errors", 1);
    crew.send(ConsumerHeartbeat { pattern: Some("e.*".into()), ..crew.next("a") }).unwrap();
    assert_eq!(crew.counts(), [14], "what it has is not taken away meanwhile");
    crew.beat("a");
    assert_eq!(crew.counts(), [15]);
}

#[test]
fn leaving_frees_partitions_and_the_next_heartbeat_assigns_them() {
    let mut crew = Crew::of(&["a", "b"]);
    crew.leave("b", LEAVE_EPOCH);
    assert_eq!(crew.stage.consumers().unwrap().state, Assigning);
    crew.beat("a");
    assert_eq!(crew.hand("a"), orders(0..12));
    crew.leave("a", LEAVE_EPOCH);
    let group = crew.stage.consumers().unwrap();
    assert_eq!((group.state, group.epoch, group.assignment_epoch), (Empty, 5, 5));
}

#[test]
fn a_silent_member_is_removed_after_its_session() {
    let mut crew = Crew::of(&["a", "b"]);
    crew.wait_with(&["a"], SESSION_SECS - 1);
    assert_eq!(crew.stage.member_ids(), ["a", "b"]);
    crew.wait_with(&["a"], 1);
    assert_eq!(crew.send(crew.next("b")), Err(UnknownMemberId));
}

#[test]
fn a_member_that_does_not_revoke_is_removed_after_its_rebalance_timeout() {
    for fails_over in [false, true] {
        let mut crew = mid_handover();
        if fails_over {
            crew.stage.fail_over();
        }
        crew.wait_with(&["a", "b"], REBALANCE.as_secs() - 1);
        assert_eq!(crew.stage.member_ids(), ["a", "b"]);
        crew.wait_with(&["a", "b"], 1);
        assert_eq!(crew.stage.member_ids(), ["b"]);
    }
}

#[test]
fn a_member_may_lose_answers_but_not_read_what_it_has_given_up() {
    let mut crew = mid_handover();
    let acknowledgement = crew.next("a");
    crew.stage.call(acknowledgement.clone()).unwrap();
    crew.send(enrol("idle", &["refunds"])).unwrap();
    assert_eq!(crew.stage.call(acknowledgement.clone()).unwrap().epoch, 4);
    assert_eq!(crew.stage.call(acknowledgement.clone()).unwrap().epoch, 4);

    crew.beat("b");
    let trespass = Some(crew.members["b"].reads.clone());
    for (epoch, owned) in [(2, trespass), (2, None), (1, acknowledgement.owned), (5, None)] {
        let beat = ConsumerHeartbeat { owned, ..bare("a", epoch) };
        assert_eq!(crew.stage.call(beat), Err(FencedMemberEpoch));
    }
    crew.send(enrol("a", ORDERS)).unwrap();
    assert_eq!(crew.hand("a"), orders(0..6));
}

#[test]
fn a_static_member_s_partitions_wait_for_its_next_process() {
    let mut crew = Crew::with([enrol_static("a", "i"), enrol("b", ORDERS)]);
    let (before, stale) = (crew.members["a"].clone(), crew.next("a"));
    assert_eq!(crew.send(enrol_static("z", "i")), Err(UnreleasedInstanceId));
    crew.leave("a", AWAY_EPOCH);
    crew.stage.fail_over();
    crew.settle();
    assert_eq!(crew.counts(), [6]);

    crew.send(enrol_static("z", "i")).unwrap();
    assert_eq!(crew.members["z"], before);
    assert_eq!(crew.send(stale), Err(FencedInstanceId));
    assert_eq!(crew.send(enrol_static("b", "i")), Err(FencedInstanceId));
}

#[test]
fn a_static_member_that_stays_away_loses_its_place() {
    let mut crew = Crew::with([enrol_static("a", "i"), enrol_static("b", "j"), enrol("c", ORDERS)]);
    crew.leave("a", AWAY_EPOCH);
    crew.leave("b", AWAY_EPOCH);
    assert_eq!(crew.stage.call(leave(&instance("j"))), Ok(vec![Ok(())]));
    assert_eq!(crew.stage.member_ids(), ["a", "c"]);
    crew.wait_with(&["c"], SESSION_SECS);
    assert_eq!(crew.stage.member_ids(), ["c"]);
}

#[test]
fn a_new_coordinator_carries_on_in_the_middle_of_a_handover() {
    let mut crew = mid_handover();
    let before = crew.stage.consumers();
    crew.stage = crew.stage.replica();
    assert_eq!(crew.stage.consumers(), before);
    crew.beat("b");
    assert_eq!(crew.counts(), [6, 0]);
    crew.settle();
    assert_eq!((crew.counts(), crew.stage.consumers().unwrap().epoch), (vec![6, 6], 3));
}

#[test]
fn faulty_heartbeats_are_refused_and_leave_no_group_behind() {
    let mut stage = Stage::new();
    let join = || enrol("a", ORDERS);
    let long = "x".repeat(40_000);
    for (beat, code) in [
        (ConsumerHeartbeat { group_id: " ".into(), ..join() }, InvalidRequest),
        (ConsumerHeartbeat { rack: Some(String::new()), ..join() }, InvalidRequest),
        (ConsumerHeartbeat { rebalance_timeout: None, ..join() }, InvalidRequest),
        (ConsumerHeartbeat { topics: None, ..join() }, InvalidRequest),
        (ConsumerHeartbeat { owned: None, ..join() }, InvalidRequest),
        (enrol_static("a", ""), InvalidRequest),
        (enrol(&long, ORDERS), InvalidRequest),
        (enrol("a", &[&long]), InvalidRequest),
        (bare("", 1), InvalidRequest),
        (bare("a", AWAY_EPOCH), InvalidRequest),
        (bare("a", -3), InvalidRequest),
        (ConsumerHeartbeat { group_id: long.clone(), ..join() }, InvalidGroupId),
        (ConsumerHeartbeat { assignor: Some("fancy".into()), ..join() }, UnsupportedAssignor),
        (matching("a", "["), InvalidRegularExpression),
        (bare("a", 1), GroupIdNotFound),
        (bare("a", LEAVE_EPOCH), GroupIdNotFound),
    ] {
        assert_eq!(stage.call(beat), Err(code));
    }
    assert_eq!((stage.listed(), stage.log.len()), (None, 0));
}
