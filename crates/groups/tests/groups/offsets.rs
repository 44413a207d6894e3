//! Offsets are committed, read, deleted and expired.

use std::time::Duration;

use carril_groups::*;
use carril_wire::ErrorCode::*;
use carril_wire::{LeaderEpoch, Offset};

use crate::calls::{Seat, *};
use crate::log::Entry;
use crate::stage::{PARTITIONS, Stage};

const RETENTION: Duration = secs(100);

fn with_short_retention() -> Stage {
    Stage::with(|config| {
        config.offsets_retention = RETENTION;
        config.retention_check_interval = secs(1);
    })
}

/// A member that reads `orders`, and has also committed for `refunds`.
fn consume(stage: &mut Stage, join: Join) -> Seat {
    let member = stage.enter(join);
    stage.call(member.sync()).unwrap();
    stage.store(member.commit("orders", 1)).unwrap();
    stage.store(member.commit("refunds", 2)).unwrap();
    member
}

fn both(stage: &mut Stage) -> [Option<i64>; 2] {
    ["orders", "refunds"].map(|topic| stage.committed(topic))
}

fn delete(topics: &[&str]) -> DeleteOffsets {
    let partitions = topics.iter().map(|topic| (topic.to_string(), [0].into())).collect();
    DeleteOffsets { group_id: "g".into(), partitions }
}

#[test]
fn each_partition_of_a_commit_stands_alone() {
    let mut stage = Stage::new();
    let full =
        Position { leader_epoch: Some(LeaderEpoch(3)), metadata: "é".into(), ..position(5) };
    let wordy = Position { metadata: "x".repeat(4097), ..position(5) };
    let positions = [(-1, position(5)), (0, full.clone()), (1, wordy), (PARTITIONS, position(5))];
    let offsets = [("orders".to_owned(), positions.into())].into();
    let outcomes = stage.call(Commit { offsets, ..commit("orders", 0) }).unwrap();
    let unknown = Err(UnknownTopicOrPartition);
    let expected = [unknown, Ok(()), Err(OffsetMetadataTooLarge), unknown];
    assert!(outcomes["orders"].values().eq(&expected));

    stage.fail_over();
    let all = stage.call(FetchOffsets { group_id: "g".into(), member: None, partitions: None });
    assert_eq!(all, Ok([("orders".to_owned(), [(0, Some(full))].into())].into()));
    assert_eq!(stage.call(Stats).unwrap()[0].offsets["orders"][&0], Offset(5));
    let listing = Listing {
        group_id: "g".into(),
        group_type: GroupType::Classic,
        protocol_type: String::new(),
        state: GroupState::Empty,
    };
    assert_eq!(stage.call(List), Ok(vec![listing]));
}

#[test]
fn an_outsider_commits_only_while_the_group_is_empty() {
    let mut stage = Stage::new();
    let member = consume(&mut stage, newcomer());
    assert_eq!(stage.store(commit("orders", 0)), Err(UnknownMemberId));
    stage.call(leave(&member.member)).unwrap();
    assert_eq!(stage.store(member.commit("orders", 9)), Err(UnknownMemberId));
    assert_eq!(stage.store(commit("orders", 0)), Ok(()));
    assert_eq!(stage.committed("orders"), Some(0));
}

#[test]
fn offsets_of_subscribed_topics_cannot_be_deleted() {
    let mut stage = Stage::new();
    assert_eq!(stage.call(delete(&["orders"])), Err(GroupIdNotFound));
    consume(&mut stage, newcomer());
    let outcomes = stage.call(delete(&["missing", "orders", "refunds"])).unwrap();
    let expected = [Err(UnknownTopicOrPartition), Err(GroupSubscribedToTopic), Ok(())];
    assert!(outcomes.values().map(|outcomes| outcomes[&0]).eq(expected));
    stage.fail_over();
    assert_eq!(both(&mut stage), [Some(1), None]);
}

#[test]
fn members_whose_subscriptions_are_unreadable_keep_every_offset() {
    let garbled = vec![Protocol { name: "range".into(), metadata: "?".into() }];
    let connect = Join { protocol_type: "connect".into(), ..newcomer() };
    for join in [connect, Join { protocols: garbled, ..newcomer() }] {
        let mut stage = with_short_retention();
        let member = consume(&mut stage, join);
        assert_eq!(stage.call(delete(&["refunds"])), Err(NonEmptyGroup));
        stage.wait_alive(&member, RETENTION * 2);
        assert_eq!(both(&mut stage), [Some(1), Some(2)]);
    }
}

#[test]
fn subscribed_offsets_last_until_the_group_has_been_empty_for_the_retention() {
    let mut stage = with_short_retention();
    let member = consume(&mut stage, newcomer());
    stage.wait_alive(&member, RETENTION * 2);
    assert_eq!(both(&mut stage), [Some(1), None]);

    stage.call(leave(&member.member)).unwrap();
    stage.wait(RETENTION / 2);
    stage.fail_over();
    stage.wait(RETENTION / 2 - secs(1));
    assert_eq!(stage.committed("orders"), Some(1));
    stage.wait(secs(1));
    assert_eq!((stage.describe(), stage.coordinator.deadline()), (None, None));
    assert_eq!(stage.replica().log, []);
}

#[test]
fn a_commit_to_an_empty_group_lasts_a_full_retention() {
    let mut stage = with_short_retention();
    let member = consume(&mut stage, newcomer());
    stage.call(leave(&member.member)).unwrap();
    stage.wait(RETENTION / 2);
    stage.store(commit("orders", 9)).unwrap();
    stage.wait(RETENTION - secs(1));
    assert_eq!(both(&mut stage), [Some(9), None]);
    stage.wait(secs(1));
    assert_eq!(both(&mut stage), [None, None]);
}

#[test]
fn an_old_client_chooses_its_own_retention() {
    let mut stage = with_short_retention();
    stage.store(Commit { retention: Some(RETENTION * 2), ..commit("orders", 1) }).unwrap();
    stage.store(Commit { retention: Some(secs(5)), ..commit("refunds", 2) }).unwrap();
    stage.fail_over();
    stage.wait(secs(5));
    assert_eq!(both(&mut stage), [Some(1), None]);
    stage.wait(RETENTION);
    assert_eq!(both(&mut stage), [Some(1), None]);
}

#[test]
fn deleting_a_topic_deletes_its_offsets() {
    let mut stage = Stage::new();
    consume(&mut stage, newcomer());
    stage.delete_topic("refunds");
    assert_eq!(stage.log.last().and_then(Entry::record).unwrap().value, None);
    assert!(stage.call(Stats).unwrap()[0].offsets.keys().eq(["orders"]));
}

#[test]
fn an_offset_never_applies_to_a_later_life_of_its_topic() {
    let mut stage = Stage::new();
    consume(&mut stage, newcomer());
    stage.create_topic("orders");
    assert_eq!(both(&mut stage), [None, Some(2)]);
    stage.fail_over();
    assert!(stage.call(Stats).unwrap()[0].offsets.keys().eq(["refunds"]));
}

#[test]
fn an_offset_stored_without_a_topic_id_belongs_to_the_topic_found_at_load() {
    let mut stage = Stage::new();
    stage.store(Commit { retention: Some(RETENTION), ..commit("orders", 1) }).unwrap();
    stage.fail_over();
    assert_eq!(stage.committed("orders"), Some(1));
    stage.create_topic("orders");
    assert_eq!(stage.committed("orders"), None);
}
