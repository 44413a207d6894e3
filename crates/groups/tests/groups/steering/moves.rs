//! Which moves are made, and how they run to their end.

use carril_groups::*;
use carril_wire::ErrorCode::*;
use carril_wire::consumer_protocol::Assignment;

use super::clients::*;
use super::team::Team;
use crate::calls::*;

#[test]
fn an_eager_move_takes_one_round_that_closes_with_the_last_join() {
    for assignor in ["range", "roundrobin", "sticky"] {
        let mut team = Team::of(assignor);
        let began = team.stage.now;
        team.steer([0, 3], 1).unwrap();
        assert_eq!(team.stage.call(team.players[2].seat.heartbeat()), Err(RebalanceInProgress));
        team.rebalance();
        let moved = [orders([6, 9]), orders([0, 1, 3, 4, 7, 10]), orders([2, 5, 8, 11])];
        assert_eq!((team.hands(), team.stage.now), (moved.to_vec(), began));
        assert!(team.roster().is_settled && team.roster().is_steered);
        assert_eq!(team.leader().place.protocol_name, assignor);
        assert_eq!(team.stage.rebalances.last(), Some(&(Cause::Balancer, Some(3))));
    }
}

#[test]
fn a_cooperative_move_leaves_the_partition_unassigned_for_a_generation() {
    let mut team = Team::of(COOPERATIVE);
    team.steer([0], 1).unwrap();
    team.rebalance();
    assert_eq!((team.readers(0), team.counts()), (vec![], vec![3, 4, 4]));
    assert_eq!(team.steer([3], 1), Err(RebalanceInProgress));
    team.rebalance();
    assert_eq!((team.readers(0), team.roster().is_settled), (vec![1], true));
}

#[test]
fn a_partition_waits_while_its_old_owner_claims_it_but_not_for_ever() {
    let mut team = Team::of(COOPERATIVE);
    team.steer([0], 1).unwrap();
    for _ in 0..8 {
        team.rebalance();
        assert_eq!(team.readers(0), []);
        team.players[0].reads.extend(orders([0]));
    }
    team.rebalance();
    assert_eq!((team.readers(0), team.roster().is_settled), (vec![0], true));
}

#[test]
fn a_claim_to_what_was_never_assigned_holds_nothing_up() {
    let mut team = Team::steered(COOPERATIVE);
    let before = team.hands();
    team.players[2].reads.extend(orders([0, 3]));
    team.rebalance();
    assert_eq!(team.hands(), before);
}

#[test]
fn a_move_ends_though_the_old_owner_does_not_rejoin_by_itself() {
    let mut team = Team::of(COOPERATIVE);
    team.steer([0], 1).unwrap();
    team.rebalance();
    team.wait_with(&[0, 1, 2], 5);
    assert_eq!(team.stage.state(), GroupState::PreparingRebalance);
    team.rebalance();
    team.wait_with(&[0, 1, 2], 30);
    assert_eq!((team.readers(0), team.stage.state()), (vec![1], GroupState::Stable));
}

#[test]
fn a_cooperative_member_that_reports_no_claims_still_gets_a_generation_to_let_go() {
    let mut team = Team::of(COOPERATIVE);
    team.steer([0], 1).unwrap();
    team.players[0].reads.clear();
    team.rebalance();
    assert_eq!(team.readers(0), []);
}

#[test]
fn no_round_is_opened_until_every_member_has_its_assignment() {
    let mut team = Team::of(COOPERATIVE);
    team.join();
    team.stage.call(team.leader().propose()).unwrap();
    assert_eq!(team.steer([0], 1), Err(RebalanceInProgress));
    team.sync();
    team.steer([0], 1).unwrap();
    team.join();
    team.stage.call(team.leader().propose()).unwrap();
    team.wait_with(&[0, 1, 2], 20);
    assert_eq!(team.stage.state(), GroupState::Stable);
}

#[test]
fn a_move_survives_a_failover_at_any_point() {
    for failover_after in 0..4 {
        let mut team = Team::of(COOPERATIVE);
        team.steer([0], 1).unwrap();
        let steps = [Team::join, Team::sync, Team::join];
        steps[..failover_after].iter().for_each(|step| step(&mut team));
        team.stage = team.stage.replica();
        assert_eq!(team.stage.state(), GroupState::PreparingRebalance);
        team.settle();
        team.stage.fail_over();
        assert!(team.roster().is_settled);
        team.rebalance();
        assert_eq!((team.readers(0), team.counts()), (vec![1], vec![3, 5, 4]));
    }
}

#[test]
fn an_unsound_move_is_refused_whole() {
    let mut team = Team::of("range");
    team.players[2].topics = vec!["refunds"];
    team.rebalance();
    let (to, refunds) = (team.players[0].seat.member.clone(), [("refunds".into(), 0)].into());
    let moves = by_topic(&orders([1]), &to.member_id);
    let stale = Steer { group_id: "g".into(), generation: 1, moves };
    assert_eq!(team.stage.call(stale.clone()), Err(IllegalGeneration));
    assert_eq!(team.stage.call(Steer { group_id: "h".into(), ..stale }), Err(GroupIdNotFound));
    assert_eq!(team.stage.steer(&orders([1]), &dynamic("nobody")), Err(InvalidRequest));
    team.stage.store(team.players[2].seat.commit("refunds", 1)).unwrap();
    assert_eq!(team.stage.steer(&(&orders([1]) | &refunds), &to), Err(InvalidRequest));
    assert_eq!(team.steer([1], 2), Err(InvalidRequest));
    assert_eq!(team.steer([0], 0), Err(InvalidRequest));
    assert!(team.roster().is_settled && !team.roster().is_steered);
}

#[test]
fn a_partition_without_a_committed_offset_does_not_move() {
    let mut team = Team::of("range");
    team.stage.store(team.players[0].seat.commit("orders", -1)).unwrap();
    assert_eq!(team.steer([0, 3], 1), Err(InvalidRequest));
    team.stage.create_topic("orders");
    assert_eq!(team.steer([3], 1), Err(InvalidRequest));
}

#[test]
fn an_assignor_of_the_application_is_never_overruled() {
    let mut team = Team::of("stream");
    assert_eq!(team.roster().assignor, Assignor::Other);
    assert_eq!(team.steer([0], 1), Err(InvalidRequest));
}

#[test]
fn no_move_starts_while_the_leader_is_handing_partitions_over() {
    let mut team = Team::of(COOPERATIVE);
    team.admit(&Identity::default(), &["orders"]);
    team.sync();
    assert_eq!(team.stage.state(), GroupState::Stable);
    assert_eq!(team.steer([0], 1), Err(RebalanceInProgress));
}

#[test]
fn no_move_starts_while_a_static_member_is_silent() {
    let mut team = Team::of_instances(COOPERATIVE);
    team.wait_with(&[0, 1], 6);
    assert_eq!(team.steer([0], 1), Err(RebalanceInProgress));
    team.wait_with(&[2], 1);
    assert_eq!(team.steer([0], 1), Ok(()));
}

#[test]
fn an_absent_static_member_may_still_be_reading() {
    let mut team = Team::of_instances("range");
    let patient = subscribe(&instance("a"), "range", &["orders"], &Hand::new());
    team.stage.enter(Join { session_timeout: REBALANCE * 5, ..patient.clone() });
    team.steer([0], 1).unwrap();
    team.players.remove(0);
    let sent = [0, 1].map(|at| team.send_join(at));
    team.stage.wait(REBALANCE);
    team.players
        .iter_mut()
        .zip(sent)
        .for_each(|(player, sent)| player.seat = team.stage.seat(sent));
    team.sync();
    team.wait_with(&[0, 1], 20);
    assert_eq!((team.readers(0), team.stage.state()), (vec![], GroupState::Stable));

    team.stage.enter(patient);
    team.wait_with(&[0, 1], 5);
    assert_eq!(team.stage.state(), GroupState::PreparingRebalance);
}

#[test]
fn a_restarted_static_member_keeps_its_steered_share() {
    let mut team = Team::of_instances("range");
    team.steer([0], 1).unwrap();
    team.rebalance();
    let before = team.hands();
    team.players[1].seat =
        team.stage.enter(subscribe(&instance("b"), "range", &["orders"], &Hand::new()));
    team.stage.fail_over();
    team.rebalance();
    assert_eq!(team.hands(), before);
}

#[test]
fn a_member_gets_the_version_and_user_data_that_the_leader_meant_for_it() {
    let mut team = Team::steered("sticky");
    let synced = team.stage.call(team.players[1].seat.sync()).unwrap();
    let Assignment { version, user_data, .. } = Assignment::read(&synced.assignment).unwrap();
    assert_eq!((version, user_data), (1, "memo".into()));
}

#[test]
fn a_released_group_gets_its_leaders_assignment_at_its_next_rebalance() {
    let mut team = Team::steered("range");
    team.stage.release();
    team.stage.fail_over();
    assert!(team.roster().is_settled && !team.roster().is_steered);
    team.rebalance();
    assert_eq!(team.counts(), [4, 4, 4]);
}

#[test]
fn a_release_in_mid_move_leaves_no_partition_unread() {
    let mut team = Team::of(COOPERATIVE);
    team.steer([0], 1).unwrap();
    team.rebalance();
    team.stage.release();
    team.wait_with(&[0, 1, 2], 5);
    assert_eq!(team.stage.state(), GroupState::PreparingRebalance);
    team.rebalance();
    assert_eq!(team.counts(), [4, 4, 4]);
}

#[test]
fn unreadable_bytes_hand_the_group_back_to_its_leader() {
    let mut team = Team::steered("range");
    team.join();
    team.stage.call(team.leader().sync()).unwrap();
    let seat = &team.players[0].seat;
    assert_eq!(team.stage.call(seat.sync()).unwrap().assignment, seat.member.member_id);
    assert!(!team.roster().is_steered);
}

#[test]
fn an_unknown_assignor_hands_the_group_back_to_its_leader() {
    let mut team = Team::steered("range");
    team.remove(2);
    team.remove(1);
    team.assignor = "custom";
    team.rebalance();
    assert!(!team.roster().is_steered);
}

#[test]
fn steering_and_its_record_end_with_the_last_member() {
    let mut team = Team::steered("range");
    (0..3).for_each(|_| team.remove(0));
    team.stage.call(Delete { group_id: "g".into() }).unwrap();
    assert_eq!(team.stage.replica().log, []);
}

#[test]
fn a_group_record_from_a_release_without_steering_ends_it() {
    let mut team = Team::steered("range");
    let group = team.stage.log.iter().rfind(|entry| entry.is_classic_group()).cloned();
    team.stage.log.extend(group);
    team.stage.fail_over();
    assert!(team.roster().is_settled && !team.roster().is_steered);
}

#[test]
fn shares_count_against_the_groups_memory() {
    let mut team = Team::of("range");
    team.stage.configure(|config| config.limits.group_bytes = 3_000);
    assert_eq!(team.steer([0], 1), Err(GroupMaxSizeReached));
}
