//! Members with a `group.instance.id` keep their place across restarts.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use crate::calls::*;
use crate::stage::Stage;

fn start(name: &str) -> Join {
    modern(join(&instance(name)))
}

#[test]
fn a_restart_inherits_the_assignment_and_fences_the_old_process() {
    let mut stage = Stage::new();
    let (leader, old) = stage.stable_pair(start("a"), start("b"));
    let new = stage.enter(start("b"));
    assert_eq!((&new.member.member_id[..2], new.member.member_id.len()), ("b-", 38));
    assert_eq!(stage.call(new.sync()).unwrap().assignment, old.member.member_id);
    assert_eq!(stage.call(leader.heartbeat()), Ok(()));

    assert_eq!(stage.call(old.heartbeat()), Err(FencedInstanceId));
    assert_eq!(stage.call(old.sync()), Err(FencedInstanceId));
    assert_eq!(stage.call(join(&old.member)), Err(FencedInstanceId));
    assert_eq!(stage.store(old.commit("orders", 1)), Err(FencedInstanceId));
    assert_eq!(stage.call(leave(&old.member)), Ok(vec![Err(FencedInstanceId)]));
}

#[test]
fn a_restarted_leader_does_not_assign_again() {
    let mut stage = Stage::new();
    stage.stable_pair(start("a"), start("b"));
    let told = stage.enter(start("a")).place;
    assert_eq!((&told.leader, told.skip_assignment), (&told.member_id, true));
    assert_eq!(told.members.len(), 2);

    let misled = stage.enter(Join { dialect: Dialect::MemberIdRequired, ..start("a") }).place;
    assert_eq!((misled.leader, misled.skip_assignment), (told.member_id, false));
    assert_eq!((misled.members.len(), stage.state()), (0, GroupState::Stable));
}

#[test]
fn a_restart_brings_its_own_session_timeout() {
    let mut stage = Stage::new();
    let (leader, _) = stage.stable_pair(start("a"), start("b"));
    stage.enter(Join { session_timeout: SESSION * 3, ..start("b") });
    stage.wait_alive(&leader, SESSION * 2);
    assert_eq!(stage.state(), GroupState::Stable);
    stage.wait_alive(&leader, SESSION);
    assert_eq!(stage.state(), GroupState::PreparingRebalance);
}

#[test]
fn a_restart_while_the_leader_assigns_starts_a_rebalance() {
    let mut stage = Stage::new();
    let (leader, old) = stage.joined_pair(start("a"), start("b"));
    let waiting = stage.send(old.sync());
    stage.send(start("b"));
    assert_eq!(stage.answer(waiting), Err(FencedInstanceId));
    assert_eq!(stage.call(leader.sync()), Err(RebalanceInProgress));
}

#[test]
fn a_restart_with_another_assignor_starts_a_rebalance() {
    let mut stage = Stage::new();
    let old = stage.enter(start("a"));
    stage.call(old.sync()).unwrap();
    let new = stage.enter(Join { protocols: vec![protocol("sticky", b"")], ..start("a") }).place;
    assert_eq!((new.generation, &*new.protocol_name), (2, "sticky"));
}

#[test]
fn an_absent_member_keeps_its_place_through_a_rebalance_but_not_the_lead() {
    let mut stage = Stage::new();
    let patient = Join { session_timeout: REBALANCE * 5, ..start("a") };
    let (absent, _) = stage.stable_pair(patient, start("b"));
    let sent = stage.send(newcomer());
    stage.wait(REBALANCE);
    let leader = stage.seat(sent);
    assert_eq!(leader.place.members.len(), 2);
    stage.call(leader.sync()).unwrap();
    stage.wait_alive(&leader, REBALANCE * 2);

    let back = stage.enter(start("a"));
    assert_eq!(stage.call(back.sync()).unwrap().assignment, absent.member.member_id);
}

#[test]
fn a_round_of_absent_members_waits_for_one_of_them() {
    let mut stage = Stage::new();
    let patient = Join { session_timeout: REBALANCE * 5, ..start("a") };
    stage.stable_pair(patient, start("b"));
    stage.wait(REBALANCE * 3);
    assert_eq!(stage.state(), GroupState::PreparingRebalance);
    assert_eq!(stage.enter(start("a")).place.generation, 3);
}

#[test]
fn an_administrator_removes_a_member_by_its_instance_id() {
    let mut stage = Stage::new();
    let (leader, removed) = stage.stable_pair(start("a"), start("b"));
    assert_eq!(stage.call(leave(&instance("c"))), Ok(vec![Err(UnknownMemberId)]));
    assert_eq!(stage.call(leave(&instance("b"))), Ok(vec![Ok(())]));
    assert_eq!(stage.call(removed.heartbeat()), Err(UnknownMemberId));
    assert_eq!(stage.call(leader.heartbeat()), Err(RebalanceInProgress));
}
