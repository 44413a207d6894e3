//! Bounds on what members can make a coordinator hold.

use carril_groups::*;
use carril_wire::ErrorCode::GroupMaxSizeReached;

use super::crew::*;
use crate::stage::Stage;

fn in_group(group_id: &str, beat: ConsumerHeartbeat) -> ConsumerHeartbeat {
    ConsumerHeartbeat { group_id: group_id.into(), ..beat }
}

/// It has room for `big`, with its 1,000 partitions, in one group.
fn cramped() -> Stage {
    let mut stage = Stage::with(|config| config.limits.member_bytes = 200_000);
    stage.provide("big", 1_000);
    stage
}

#[test]
fn a_full_group_admits_only_those_that_take_a_place_over() {
    let mut crew = Crew::on(Stage::with(|config| config.consumer.max_size = 1));
    crew.admit(enrol_static("a", "i"));
    assert_eq!(crew.send(enrol("b", ORDERS)), Err(GroupMaxSizeReached));
    crew.leave("a", AWAY_EPOCH);
    crew.admit(enrol_static("b", "i"));
}

#[test]
fn subscriptions_and_patterns_are_bounded_per_group() {
    let mut stage = Stage::with(|config| config.limits.group_bytes = 20_000);
    assert_eq!(stage.call(enrol("a", &[&"x".repeat(20_000)])), Err(GroupMaxSizeReached));
    assert_eq!(stage.call(matching("a", "(orders){500}")), Err(GroupMaxSizeReached));

    let mut stage = Stage::new();
    let mut join = |id: i32, pattern| stage.call(matching(&id.to_string(), &format!("t{pattern}")));
    assert!((0..200).all(|pattern| join(0, pattern).is_ok()), "unused patterns are dropped");
    assert_eq!((0..).find(|&id| join(id, id).is_err()), Some(128));
}

#[test]
fn partitions_count_against_the_coordinator_until_they_are_released() {
    let mut stage = cramped();
    let other = in_group("h", enrol("a", &["big"]));
    stage.call(enrol("a", &["big"])).unwrap();
    assert_eq!(stage.call(other.clone()), Err(GroupMaxSizeReached));
    stage.call(ConsumerHeartbeat { topics: Some([].into()), ..bare("a", 2) }).unwrap();
    stage.fail_over();
    assert_eq!(stage.call(other.clone()), Err(GroupMaxSizeReached));
    stage.call(ConsumerHeartbeat { owned: Some([].into()), ..bare("a", 2) }).unwrap();
    assert!(stage.call(other).is_ok());
}

#[test]
fn a_topic_that_grows_past_the_bound_is_refused_loudly() {
    let mut stage = cramped();
    stage.call(enrol("a", &["big"])).unwrap();
    stage.provide("big", 2_000);
    assert_eq!(stage.call(bare("a", 2)), Err(GroupMaxSizeReached));
}
