//! What becomes of an offset between its transaction's write and its marker.

use carril_groups::*;
use carril_wire::ErrorCode::*;
use carril_wire::batch::Ending::{self, Abort};

use super::within;
use crate::calls::*;
use crate::stage::Stage;

/// Partition 0 of `orders` is committed at 1, and pending at 5 for producer 7.
fn mid_transaction(mut stage: Stage) -> Stage {
    stage.store(commit("orders", 1)).unwrap();
    stage.send_offsets(7, commit("orders", 5)).unwrap();
    stage
}

#[track_caller]
fn assert_settled_at(stage: &mut Stage, expected: Option<i64>) {
    assert_eq!(stage.stable("g", "orders"), Ok(expected));
    assert_eq!(stage.replica().stable("g", "orders"), Ok(expected));
    stage.fail_over();
    assert_eq!(stage.stable("g", "orders"), Ok(expected));
}

#[test]
fn a_pending_offset_is_unstable_until_its_marker_even_across_a_failover() {
    for (ending, expected) in [(Ending::Commit, 5), (Abort, 1)] {
        let mut stage = mid_transaction(Stage::new());
        for _ in 0..2 {
            assert_eq!(stage.stable("g", "orders"), Err(UnstableOffsetCommit));
            assert_eq!(
                (stage.committed("orders"), stage.stable("g", "refunds")),
                (Some(1), Ok(None))
            );
            stage.end(8, ending);
            stage.fail_over();
        }
        stage.end(7, ending);
        assert_settled_at(&mut stage, Some(expected));
    }
}

#[test]
fn one_marker_settles_every_group_and_an_abort_leaves_no_new_one() {
    for (ending, expected) in [(Ending::Commit, vec![Some(5); 2]), (Abort, vec![])] {
        let mut stage = Stage::new();
        for group_id in ["a", "b"].map(String::from) {
            stage.send_offsets(7, Commit { group_id, ..commit("orders", 5) }).unwrap();
        }
        stage.end(7, ending);
        let groups = stage.call(List).unwrap();
        let found = groups.iter().map(|group| stage.stable(&group.group_id, "orders").unwrap());
        assert_eq!(Vec::from_iter(found), expected);
    }
}

#[test]
fn the_later_record_wins_whichever_commits_first() {
    for order in [[7, 8], [8, 7]] {
        let mut stage = mid_transaction(Stage::new());
        stage.send_offsets(8, commit("orders", 3)).unwrap();
        order.into_iter().for_each(|producer| stage.end(producer, Ending::Commit));
        assert_settled_at(&mut stage, Some(3));
    }
    let mut stage = mid_transaction(Stage::new());
    stage.store(commit("orders", 2)).unwrap();
    stage.end(7, Ending::Commit);
    assert_settled_at(&mut stage, Some(2));
}

#[test]
fn an_aborted_record_overrules_nothing() {
    let mut stage = mid_transaction(Stage::new());
    stage.send_offsets(8, commit("orders", 9)).unwrap();
    stage.end(8, Abort);
    assert_eq!(stage.stable("g", "orders"), Err(UnstableOffsetCommit));
    stage.end(7, Ending::Commit);
    assert_settled_at(&mut stage, Some(5));
}

#[test]
fn a_deletion_takes_pending_offsets_with_it() {
    let deletions: [fn(&mut Stage); 3] = [
        |stage| stage.call(Delete { group_id: "g".into() }).unwrap(),
        |stage| {
            let partitions = [("orders".to_owned(), [0].into())].into();
            stage.call(DeleteOffsets { group_id: "g".into(), partitions }).unwrap();
        },
        |stage| {
            stage.delete_topic("orders");
            stage.create_topic("orders");
        },
    ];
    for delete in deletions {
        let mut stage = Stage::new();
        stage.send_offsets(7, commit("orders", 5)).unwrap();
        delete(&mut stage);
        stage.end(7, Ending::Commit);
        assert_settled_at(&mut stage, None);
        assert!(stage.replica().log.iter().all(|entry| entry.record().is_none()));
    }
}

#[test]
fn cleaning_up_after_a_topic_spares_what_is_pending_for_its_next_life() {
    for (ending, expected) in [(Ending::Commit, Some(5)), (Abort, None)] {
        let mut stage = Stage::new();
        stage.store(commit("orders", 90)).unwrap();
        stage.create_topic("orders");
        stage.send_offsets(7, commit("orders", 5)).unwrap();
        stage.fail_over();
        stage.end(7, ending);
        assert_settled_at(&mut stage, expected);
    }
}

#[test]
fn nothing_expires_under_an_open_transaction() {
    let mut stage = mid_transaction(Stage::with(|config| {
        (config.offsets_retention, config.retention_check_interval) = (secs(20), secs(1));
    }));
    stage.wait(secs(60));
    assert_eq!(stage.committed("orders"), Some(1));
    stage.end(7, Ending::Commit);
    assert_eq!(stage.committed("orders"), Some(5));
    stage.wait(secs(2));
    assert_eq!(stage.call(List), Ok(vec![]));
}

#[test]
fn pending_offsets_are_bounded_and_their_room_comes_back() {
    let mut stage = Stage::with(|config| config.limits.pending_bytes = 10_000);
    let refused =
        (0..100).find(|id| stage.send_offsets(*id, commit("orders", 1)).is_err()).unwrap();
    let written = stage.log.len();
    assert_eq!(stage.send_offsets(refused, commit("orders", 1)), Err(CoordinatorLoadInProgress));
    assert_eq!(stage.log.len(), written);
    assert_eq!(stage.store(commit("orders", 2)), Ok(()));
    stage.end(0, Abort);
    assert_eq!(stage.send_offsets(refused, commit("orders", 1)), Ok(()));
}

#[test]
fn each_partition_is_checked_as_in_a_plain_commit() {
    let (mut stage, mut commit) = (Stage::new(), commit("orders", 5));
    let wordy = Position { metadata: "x".repeat(5000), ..position(5) };
    commit.offsets.get_mut("orders").unwrap().extend([(1, wordy), (99, position(5))]);
    let outcomes = stage.call(within(7, commit)).unwrap();
    let expected =
        [(0, Ok(())), (1, Err(OffsetMetadataTooLarge)), (99, Err(UnknownTopicOrPartition))];
    assert_eq!((&outcomes["orders"], stage.log.len()), (&expected.into(), 1));
}

#[test]
fn lag_and_surveys_see_an_offset_from_its_marker_on() {
    let mut stage = Stage::new();
    let (seat, _) = stage.stable_pair(newcomer(), newcomer());
    stage.send_offsets(7, seat.commit("orders", 5)).unwrap();
    stage.wait(secs(1));
    let survey = Survey { since: stage.now };
    assert!(stage.call(Stats).unwrap()[0].offsets.is_empty());
    stage.wait(secs(1));
    stage.end(7, Ending::Commit);
    assert_eq!(stage.call(Stats).unwrap()[0].offsets["orders"][&0].0, 5);
    assert_eq!(stage.call(survey).unwrap()[0].commits["orders"][&0].0.0, 5);
}
