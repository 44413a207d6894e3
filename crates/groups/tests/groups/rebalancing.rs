//! Members come, go and fall silent.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use crate::calls::{Seat, *};
use crate::stage::Stage;

#[test]
fn groups_hash_to_the_partitions_that_kafka_picks() {
    let ids = ["", "orders", "console-consumer-12345", "grüße😀", "polygenelubricants"];
    assert_eq!(ids.map(|id| partition_for(id, 50)), [0, 31, 6, 40, 0]);
}

#[test]
fn followers_wait_in_sync_for_the_leader() {
    let mut stage = Stage::new();
    let (leader, follower) = stage.joined_pair(newcomer(), newcomer());
    assert_eq!((leader.place.members.len(), follower.place.members.len()), (2, 0));
    assert_eq!(follower.place.leader, leader.member.member_id);

    let waiting = stage.send(follower.sync());
    stage.wait_alive(&leader, SESSION * 2);
    assert!(stage.is_parked(&waiting));
    assert_eq!(stage.call(leader.sync()).unwrap().assignment, leader.member.member_id);
    assert_eq!(stage.answer(waiting).unwrap().assignment, follower.member.member_id);
    assert_eq!(stage.state(), GroupState::Stable);
}

#[test]
fn a_cooperative_rebalance_takes_two_generations_and_members_commit_while_they_wait() {
    let mut stage = Stage::new();
    let owning = |member: &Identity, owned: &[u8]| Join {
        protocols: vec![protocol("cooperative-sticky", owned)],
        ..join(member)
    };
    let old = stage.enter(owning(&Identity::default(), b""));
    stage.call(old.sync()).unwrap();

    let new = stage.send(owning(&Identity::default(), b""));
    assert_eq!(stage.call(old.heartbeat()), Err(RebalanceInProgress));
    let rejoined = stage.send(owning(&old.member, b"0123"));
    assert_eq!(stage.store(old.commit("orders", 1)), Ok(()));
    stage.wait(millis(500));
    assert_eq!(stage.store(old.commit("orders", 2)), Err(IllegalGeneration));

    let (old, new) = (stage.seat(rejoined), stage.seat(new));
    assert_eq!(stage.call(old.heartbeat()), Ok(()));
    assert_eq!(stage.store(old.commit("orders", 2)), Err(RebalanceInProgress));
    stage.call(old.sync()).unwrap();
    stage.call(new.sync()).unwrap();
    assert_eq!(stage.store(old.commit("orders", 2)), Ok(()));

    let after_revoking = stage.send(owning(&old.member, b"01"));
    assert_eq!(stage.call(new.heartbeat()), Err(RebalanceInProgress));
    assert_eq!(stage.enter(owning(&new.member, b"")).place.generation, 3);
    assert_eq!(stage.seat(after_revoking).place.generation, 3);
}

#[test]
fn a_followers_rejoin_rebalances_only_if_its_metadata_changed() {
    let mut stage = Stage::new();
    let (_, follower) = stage.stable_pair(newcomer(), newcomer());
    assert_eq!(stage.enter(join(&follower.member)).place, follower.place);
    assert_eq!(stage.state(), GroupState::Stable);

    stage.send(Join { protocols: vec![protocol("range", b"new")], ..join(&follower.member) });
    assert_eq!(stage.state(), GroupState::PreparingRebalance);
}

#[test]
fn a_leaders_rejoin_rebalances_once_it_has_synced() {
    let mut stage = Stage::new();
    let leader = stage.enter(newcomer());
    assert_eq!(stage.enter(join(&leader.member)).place, leader.place);
    stage.call(leader.sync()).unwrap();
    assert_eq!(stage.enter(join(&leader.member)).place.generation, 2);
}

#[test]
fn a_silent_leader_is_replaced_when_its_session_ends() {
    let mut stage = Stage::new();
    let (leader, follower) = stage.stable_pair(newcomer(), newcomer());
    stage.wait_alive(&follower, SESSION - secs(1));
    assert_eq!(stage.call(follower.heartbeat()), Ok(()));
    stage.wait(secs(1));
    assert_eq!(stage.call(follower.heartbeat()), Err(RebalanceInProgress));
    assert_eq!(stage.call(leader.heartbeat()), Err(UnknownMemberId));
    assert_eq!(stage.enter(join(&follower.member)).place.leader, follower.member.member_id);
}

#[test]
fn a_commit_counts_as_a_heartbeat() {
    let mut stage = Stage::new();
    let member = stage.enter(newcomer());
    stage.call(member.sync()).unwrap();
    for offset in 0..3 {
        stage.wait(SESSION - secs(1));
        assert_eq!(stage.store(member.commit("orders", offset)), Ok(()));
    }
}

#[test]
fn a_round_outlasts_the_sessions_of_those_waiting_and_drops_who_never_rejoins() {
    for (rebalance_timeout, patience) in [(Some(REBALANCE), REBALANCE), (None, SESSION)] {
        let mut stage = Stage::new();
        let stuck = stage.enter(Join { rebalance_timeout, ..newcomer() });
        let waiting = stage.send(Join { rebalance_timeout, ..newcomer() });
        stage.wait_alive(&stuck, patience - secs(1));
        assert!(stage.is_parked(&waiting));
        stage.wait(secs(1));
        assert_eq!(stage.seat(waiting).place.members.len(), 1);
        assert_eq!(stage.call(stuck.heartbeat()), Err(UnknownMemberId));
    }
}

#[test]
fn a_leader_that_never_assigns_is_dropped() {
    let mut stage = Stage::new();
    let (leader, follower) = stage.joined_pair(newcomer(), newcomer());
    let waiting = stage.send(follower.sync());
    stage.wait_alive(&leader, REBALANCE);
    assert_eq!(stage.answer(waiting), Err(RebalanceInProgress));
    assert_eq!(stage.call(leader.heartbeat()), Err(UnknownMemberId));
}

#[test]
fn a_repeated_join_takes_the_place_of_the_parked_one() {
    let mut stage = Stage::new();
    let (leader, follower) = stage.stable_pair(newcomer(), newcomer());
    let (first, second) = (stage.send(join(&leader.member)), stage.send(join(&leader.member)));
    assert_eq!(stage.answer(first), Err(RebalanceInProgress));
    assert_eq!(stage.call(follower.sync()), Err(RebalanceInProgress));
    stage.call(leave(&leader.member)).unwrap();
    assert_eq!(stage.answer(second), Err(UnknownMemberId));
}

#[test]
fn members_leave_together_in_one_rebalance() {
    let mut stage = Stage::new();
    let (a, b) = stage.stable_pair(newcomer(), newcomer());
    let members = vec![a.member, dynamic("nobody"), b.member];
    let outcomes = stage.call(Leave { group_id: "g".into(), members });
    assert_eq!(outcomes, Ok(vec![Ok(()), Err(UnknownMemberId), Ok(())]));
    let stats = &stage.call(Stats).unwrap()[0];
    assert_eq!((stats.state, stats.members, stats.rebalances), (GroupState::Empty, 0, 3));
}

#[test]
fn the_group_uses_a_protocol_that_every_member_offers() {
    let mut stage = Stage::new();
    let offering = |names: &[&str]| Join {
        protocols: names.iter().map(|name| protocol(name, name.as_bytes())).collect(),
        ..newcomer()
    };
    let (leader, _) = stage.stable_pair(offering(&["a", "a", "b"]), offering(&["c", "b"]));
    assert_eq!(leader.place.protocol_name, "b");
    assert!(leader.place.members.iter().all(|listed| listed.metadata.ends_with(b"b")));

    let connect = Join { protocol_type: "connect".into(), ..offering(&["b"]) };
    for misfit in [offering(&["a", "c"]), offering(&[]), connect] {
        assert_eq!(stage.call(misfit), Err(InconsistentGroupProtocol));
    }
    let sync = SyncGroup { protocol_name: Some("a".into()), ..leader.sync() };
    assert_eq!(stage.call(sync), Err(InconsistentGroupProtocol));
    assert_eq!(stage.state(), GroupState::Stable);
}

#[test]
fn stale_and_unknown_members_are_told_apart() {
    let mut stage = Stage::new();
    let (member, _) = stage.stable_pair(newcomer(), newcomer());
    let stale = Seat { place: Joined { generation: 1, ..member.place.clone() }, ..member.clone() };
    let unknown = Seat { member: dynamic("nobody"), ..member };
    for (seat, code) in [(stale, IllegalGeneration), (unknown, UnknownMemberId)] {
        assert_eq!(stage.call(seat.heartbeat()), Err(code));
        assert_eq!(stage.call(seat.sync()), Err(code));
        assert_eq!(stage.store(seat.commit("orders", 1)), Err(code));
    }
}

#[test]
fn requests_for_an_unknown_group_get_kafkas_answers_and_create_nothing() {
    let ghost = Stage::new().enter(newcomer());
    let mut stage = Stage::new();
    assert_eq!(stage.call(join(&ghost.member)), Err(UnknownMemberId));
    assert_eq!(stage.call(ghost.sync()), Err(UnknownMemberId));
    assert_eq!(stage.call(ghost.heartbeat()), Err(UnknownMemberId));
    assert_eq!(stage.call(leave(&ghost.member)), Ok(vec![Err(UnknownMemberId)]));
    assert_eq!(stage.store(ghost.commit("orders", 1)), Err(IllegalGeneration));
    assert_eq!(stage.store(commit("missing", 1)), Err(UnknownTopicOrPartition));
    assert_eq!(stage.call(Delete { group_id: "g".into() }), Err(GroupIdNotFound));
    assert_eq!((stage.describe(), stage.committed("orders")), (None, None));
    assert_eq!(stage.call(List), Ok(vec![]));
    assert_eq!((stage.coordinator.deadline(), stage.log.len()), (None, 0));
}

#[test]
fn a_rebalancing_group_describes_its_last_assignments_and_no_protocol() {
    let mut stage = Stage::new();
    let member = stage.enter(newcomer());
    stage.call(member.sync()).unwrap();
    let stable = stage.describe().unwrap();
    assert_eq!(stable.protocol_name, "range");
    assert_eq!(stable.members[0].assignment, member.member.member_id);
    assert_eq!(stable.members[0].client.host, "/127.0.0.1");

    stage.send(newcomer());
    let moving = stage.describe().unwrap();
    assert_eq!((moving.state.name(), &*moving.protocol_name), ("PreparingRebalance", ""));
    assert!(moving.members.iter().all(|m| m.metadata.is_empty()));
    assert!(moving.members.iter().any(|m| m.assignment == member.member.member_id));
}

#[test]
fn committing_while_waiting_to_join_does_not_start_a_session() {
    let mut stage = Stage::new();
    let (waiting, slow) = stage.stable_pair(newcomer(), newcomer());
    let sent = stage.send(join(&waiting.member));
    stage.store(waiting.commit("orders", 1)).unwrap();
    stage.wait_alive(&slow, SESSION * 2);
    assert!(stage.is_parked(&sent));
}
