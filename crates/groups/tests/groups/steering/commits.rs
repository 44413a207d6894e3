//! A move fails no owner's commit, and lets none through that would undo the next owner's.

use carril_wire::ErrorCode::*;

use super::clients::*;
use super::team::Team;

#[test]
fn an_owner_commits_throughout_a_move() {
    let mut team = Team::of(COOPERATIVE);
    let old = team.players[2].seat.clone();
    team.steer([0], 1).unwrap();
    for step in [Team::join, Team::sync, Team::join, Team::sync, |t: &mut Team| t.stage.fail_over()]
    {
        step(&mut team);
        for seat in [&old, &team.players[2].seat] {
            assert_eq!(team.stage.store(seat.commit_all(&orders([2, 5]), 9)), Ok(()));
        }
    }
}

#[test]
fn the_next_coordinator_knows_a_generation_that_has_no_assignment_yet() {
    let mut team = Team::of(COOPERATIVE);
    team.steer([0], 1).unwrap();
    team.join();
    team.stage.fail_over();
    assert_eq!(team.stage.store(team.players[0].seat.commit("orders", 5)), Ok(()));
}

#[test]
fn the_old_owner_commits_until_the_partition_is_anothers() {
    let mut team = Team::of(COOPERATIVE);
    let old = team.players[0].seat.clone();
    team.steer([0], 1).unwrap();
    for step in [Team::join, Team::sync, Team::join] {
        step(&mut team);
        assert_eq!(team.stage.store(old.commit("orders", 5)), Ok(()));
    }
    assert_eq!(
        team.stage.store(team.players[1].seat.commit("orders", 6)),
        Err(RebalanceInProgress)
    );
    team.sync();
    team.stage.store(team.players[1].seat.commit("orders", 8)).unwrap();
    assert_eq!(team.stage.store(old.commit("orders", 7)), Err(IllegalGeneration));
    let mixed = team.stage.call(old.commit_all(&orders([0, 3]), 7)).unwrap();
    assert_eq!(mixed["orders"], [(0, Err(IllegalGeneration)), (3, Ok(()))].into());
    assert_eq!(team.stage.committed("orders"), Some(8));
}

#[test]
fn a_member_that_has_not_heard_of_its_loss_cannot_overwrite_the_new_owner() {
    let mut team = Team::of("range");
    let slow = (0..3).find(|at| team.players[*at].seat.place.members.is_empty()).unwrap();
    let moved = slow as i32;
    team.steer([moved], (slow + 1) % 3).unwrap();
    team.join();
    team.stage.call(team.leader().propose()).unwrap();
    let commit = |index| team.players[slow].seat.commit_all(&orders([index]), 5);
    let (lost, kept) = (commit(moved), commit(moved + 3));
    assert_eq!(
        (team.stage.store(lost), team.stage.store(kept)),
        (Err(RebalanceInProgress), Ok(()))
    );
}

#[test]
fn a_partition_that_came_back_takes_no_commit_from_before_it_left() {
    let mut team = Team::of("range");
    let old = team.players[0].seat.clone();
    for to in [1, 0] {
        team.steer([0], to).unwrap();
        team.rebalance();
    }
    assert_eq!(team.stage.store(old.commit("orders", 5)), Err(IllegalGeneration));
}

#[test]
fn a_generation_that_is_yet_to_come_is_refused() {
    let mut team = Team::steered("range");
    let mut seat = team.players[1].seat.clone();
    seat.place.generation += 1;
    assert_eq!(team.stage.store(seat.commit("orders", 5)), Err(IllegalGeneration));
}

#[test]
fn a_group_that_was_never_steered_keeps_kafkas_rules() {
    let mut team = Team::of("range");
    let old = team.players[0].seat.clone();
    team.join();
    assert_eq!(
        team.stage.store(team.players[0].seat.commit("orders", 5)),
        Err(RebalanceInProgress)
    );
    team.sync();
    assert_eq!(team.stage.store(old.commit("orders", 5)), Err(IllegalGeneration));
}
