//! A new coordinator has only the log to go by.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use crate::calls::*;
use crate::stage::Stage;

#[test]
fn a_stable_group_carries_on_without_a_rebalance() {
    let mut stage = Stage::new();
    let (leader, follower) = stage.stable_pair(newcomer(), newcomer());
    stage.store(leader.commit("orders", 7)).unwrap();
    let before = stage.describe();
    stage.wait(SESSION - secs(1));
    stage.fail_over();
    stage.wait(SESSION - secs(1));
    assert_eq!(stage.call(leader.heartbeat()), Ok(()));
    assert_eq!(stage.call(follower.sync()).unwrap().assignment, follower.member.member_id);
    assert_eq!((stage.describe(), stage.committed("orders")), (before, Some(7)));
}

#[test]
fn members_that_never_find_the_new_coordinator_expire() {
    let mut stage = Stage::new();
    stage.stable_pair(newcomer(), newcomer());
    stage.fail_over();
    stage.wait(SESSION);
    stage.fail_over();
    assert_eq!(stage.state(), GroupState::Empty);
    assert_eq!(stage.enter(newcomer()).place.generation, 4);
}

#[test]
fn a_static_member_keeps_the_id_it_got_in_a_stable_group() {
    let mut stage = Stage::new();
    stage.stable_pair(newcomer(), join(&instance("b")));
    let restarted = stage.enter(join(&instance("b")));
    stage.fail_over();
    assert_eq!(stage.call(restarted.heartbeat()), Ok(()));
}

#[test]
fn a_static_member_keeps_the_id_it_got_in_an_unfinished_rebalance() {
    let mut stage = Stage::new();
    let (leader, _) = stage.stable_pair(newcomer(), join(&instance("b")));
    stage.send(join(&leader.member));
    let restarted = stage.enter(join(&instance("b")));
    stage.fail_over();
    assert_eq!(stage.call(restarted.sync()), Err(RebalanceInProgress));
    stage.send(join(&leader.member));
    assert_eq!(stage.enter(join(&restarted.member)).place.generation, 4);
}

#[test]
fn a_group_above_a_lowered_maximum_shrinks_when_it_is_loaded() {
    let mut stage = Stage::new();
    let (late, early) = stage.stable_pair(newcomer(), newcomer());
    stage.configure(|config| config.max_group_size = 1);
    stage.fail_over();
    assert_eq!(stage.call(early.heartbeat()), Err(RebalanceInProgress));
    let sent = stage.send(join(&early.member));
    assert_eq!(stage.call(join(&late.member)), Err(GroupMaxSizeReached));
    assert_eq!(stage.seat(sent).place.members.len(), 1);
}

#[test]
fn a_deleted_group_stays_deleted() {
    let mut stage = Stage::new();
    let member = stage.enter(newcomer());
    stage.call(member.sync()).unwrap();
    stage.store(member.commit("orders", 7)).unwrap();
    assert_eq!(stage.call(Delete { group_id: "g".into() }), Err(NonEmptyGroup));
    stage.call(leave(&member.member)).unwrap();
    assert_eq!(stage.call(Delete { group_id: "g".into() }), Ok(()));
    stage.fail_over();
    assert_eq!((stage.describe(), stage.committed("orders")), (None, None));
}
