//! Every bound refuses at once, and gives its room back.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use crate::calls::*;
use crate::stage::Stage;

fn bulky(group_id: &str, bytes: usize) -> Join {
    let protocols = vec![protocol("range", &vec![0; bytes])];
    Join { group_id: group_id.into(), protocols, ..newcomer() }
}

fn commit_for(group_id: &str) -> Commit {
    Commit { group_id: group_id.into(), ..commit("orders", 1) }
}

#[test]
fn malformed_joins_are_refused_and_leave_nothing_behind() {
    let mut stage = Stage::new();
    let long = "x".repeat(MAX_ID_BYTES + 1);
    let many = vec![protocol("range", b""); MAX_PROTOCOLS + 1];
    for (join, code) in [
        (Join { group_id: String::new(), ..newcomer() }, InvalidGroupId),
        (Join { group_id: long.clone(), ..newcomer() }, InvalidGroupId),
        (Join { session_timeout: millis(5_999), ..newcomer() }, InvalidSessionTimeout),
        (Join { session_timeout: secs(1_801), ..newcomer() }, InvalidSessionTimeout),
        (Join { protocol_type: String::new(), ..newcomer() }, InconsistentGroupProtocol),
        (Join { protocols: many, ..newcomer() }, InconsistentGroupProtocol),
        (Join { protocols: vec![protocol(&long, b"")], ..newcomer() }, InvalidRequest),
        (Join { protocol_type: long.clone(), ..newcomer() }, InvalidRequest),
        (join(&instance(&long)), InvalidRequest),
    ] {
        assert_eq!(stage.call(join), Err(code));
    }
    assert_eq!(stage.store(commit_for(&long)), Err(InvalidGroupId));
    assert_eq!(stage.call(List), Ok(vec![]));
}

#[test]
fn a_huge_client_id_is_cut_to_fit_the_record() {
    let mut stage = Stage::new();
    let client = Client { id: "€".repeat(20_000), ..Client::default() };
    let member = stage.enter(Join { client, ..newcomer() });
    stage.call(member.sync()).unwrap();
    stage.fail_over();
    assert_eq!(stage.describe().unwrap().members[0].client.id, "€".repeat(MAX_ID_BYTES / 3));
}

#[test]
fn groups_are_bounded() {
    let mut stage = Stage::with(|config| config.limits.groups = 1);
    stage.store(commit_for("a")).unwrap();
    assert_eq!(stage.store(commit_for("b")), Err(PolicyViolation));
    assert_eq!(stage.call(newcomer()), Err(PolicyViolation));
    assert_eq!(stage.store(commit_for("a")), Ok(()));
    stage.call(Delete { group_id: "a".into() }).unwrap();
    assert_eq!(stage.store(commit_for("b")), Ok(()));
}

#[test]
fn a_full_group_refuses_newcomers_but_not_restarts() {
    let mut stage = Stage::with(|config| config.max_group_size = 2);
    stage.stable_pair(newcomer(), join(&instance("b")));
    assert_eq!(stage.call(modern(newcomer())), Err(GroupMaxSizeReached));
    stage.enter(join(&instance("b")));
    assert_eq!(stage.state(), GroupState::Stable);
}

#[test]
fn unused_member_ids_are_bounded() {
    let mut stage = Stage::with(|config| config.limits.pending_members = 1);
    let id = stage.ask_for_id();
    assert_eq!(stage.call(modern(newcomer())), Err(CoordinatorLoadInProgress));
    assert_eq!(stage.call(leave(&id)), Ok(vec![Ok(())]));
    stage.ask_for_id();
}

#[test]
fn member_metadata_is_bounded_per_group_and_per_coordinator() {
    let mut stage = Stage::with(|config| {
        config.limits.group_bytes = 10_000;
        config.limits.member_bytes = 15_000;
    });
    assert!(stage.call(bulky("a", 6_000)).is_ok());
    assert_eq!(stage.call(bulky("a", 6_000)), Err(GroupMaxSizeReached));
    assert!(stage.call(bulky("b", 6_000)).is_ok());
    assert_eq!(stage.call(bulky("c", 6_000)), Err(GroupMaxSizeReached));
    stage.wait(SESSION);
    assert!(stage.call(bulky("c", 6_000)).is_ok());
}

#[test]
fn parked_joins_are_bounded() {
    let mut stage = Stage::with(|config| config.limits.group_bytes = 10_000);
    for _ in 0..100 {
        stage.send(newcomer());
    }
    assert!((1..20).contains(&stage.parked()));
}

#[test]
fn an_oversized_assignment_is_refused_and_releases_the_followers() {
    let mut stage = Stage::with(|config| config.limits.group_bytes = 10_000);
    let (leader, follower) = stage.joined_pair(newcomer(), newcomer());
    let waiting = stage.send(follower.sync());
    let assignments = vec![(follower.member.member_id, vec![0; 10_000].into())];
    assert_eq!(stage.call(SyncGroup { assignments, ..leader.sync() }), Err(GroupMaxSizeReached));
    assert_eq!(stage.answer(waiting), Err(RebalanceInProgress));
}

#[test]
fn a_coordinator_full_of_offsets_still_lets_consumers_advance() {
    let mut stage = Stage::with(|config| config.limits.offset_bytes = 200);
    stage.store(commit("orders", 1)).unwrap();
    stage.fail_over();
    assert_eq!(stage.store(commit_for("other")), Err(InvalidCommitOffsetSize));
    stage.configure(|config| config.limits.offset_bytes = 0);
    assert_eq!(stage.store(commit("orders", 2)), Ok(()));
}

#[test]
fn a_commit_that_would_write_too_much_writes_nothing() {
    let mut stage = Stage::with(|config| config.limits.commit_bytes = 1_000);
    let offsets = [("orders".to_owned(), (0..10).map(|i| (i, position(1))).collect())].into();
    assert_eq!(stage.call(Commit { offsets, ..commit_for("g") }), Err(InvalidCommitOffsetSize));
    assert_eq!(stage.log, []);
}

#[test]
fn thousands_of_groups_expire_in_batches_of_bounded_size() {
    let mut stage = Stage::with(|config| config.offsets_retention = secs(1));
    for group in 0..5_000 {
        stage.store(commit_for(&format!("g{group}"))).unwrap();
    }
    stage.wait(Config::default().retention_check_interval);
    assert_eq!((stage.call(List), stage.log.len()), (Ok(vec![]), 15_000));
    assert!(stage.largest_batch <= 2_000);
}
