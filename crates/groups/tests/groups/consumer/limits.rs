//! Bounds on what members can make a coordinator hold.

use carril_groups::*;
use carril_wire::ErrorCode::{GroupMaxSizeReached, InvalidRegularExpression};
use carril_wire::Timestamp;

use super::crew::*;
use crate::calls::commit;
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

#[test]
fn a_pattern_that_is_small_but_slow_to_compile_is_refused() {
    // Each of many small states leads, by each of many characters, to one large state.
    let scattered: String = (1..128).step_by(2).map(|byte| format!(r"\x{byte:02x}")).collect();
    let pattern = format!("x{{0,100}}[{scattered}](?:{})", ["z+", "x+"].repeat(600).join("|"));
    assert_eq!(Stage::new().call(matching("a", &pattern)), Err(InvalidRegularExpression));
}

#[test]
fn everyday_patterns_with_many_repetitions_fit() {
    let prefixes: Vec<_> = (0..100).map(|team| format!(r"(^team-{team}\.events\..*)")).collect();
    for pattern in [&prefixes.join("|"), r"[\w.-]{1,249}", r"prod\.[a-z]{1,64}\.\w{1,64}-v\d+"] {
        assert!(Stage::new().call(matching("a", pattern)).is_ok(), "{pattern}");
    }
}

/// Topics whose names are all the numbers of this many binary digits.
fn provide_numbers(stage: &mut Stage, digits: usize) {
    (0..1 << digits).for_each(|number| stage.provide(&format!("{number:0digits$b}"), 1));
}

#[test]
fn patterns_cannot_multiply_members_by_topics_in_an_assignment() {
    let mut stage = Stage::with(|config| config.limits.group_bytes = 100_000);
    let mut join = |id: String, pattern: &str| stage.call(matching(&id, pattern)).unwrap().epoch;
    (0..9).for_each(|digit| _ = join(format!("digit-{digit}"), &format!("[01]{{{digit}}}1.*")));
    let epoch = (0..25).map(|id| join(id.to_string(), "[01]+")).last().unwrap();
    provide_numbers(&mut stage, 9);
    assert_eq!(stage.call(bare("24", epoch)), Err(GroupMaxSizeReached));

    (0..9).for_each(|digit| _ = stage.call(bare(&format!("digit-{digit}"), LEAVE_EPOCH)));
    assert!(stage.call(bare("24", epoch)).is_ok(), "one pattern costs the same for any topics");
}

#[test]
fn a_newcomer_for_which_there_is_no_assignment_leaves_the_others_in_peace() {
    let mut crew = Crew::on(Stage::with(|config| config.limits.group_bytes = 100_000));
    provide_numbers(&mut crew.stage, 9);
    let pattern = |id: usize| if id < 9 { format!("[01]{{{id}}}1.*") } else { "[01]+".into() };
    let refused = (0..).find(|&id| crew.send(matching(&id.to_string(), &pattern(id))).is_err());
    assert_eq!(Some(crew.stage.member_ids().len()), refused);
    crew.settle();
    assert_eq!(crew.counts().iter().sum::<usize>(), 512);
}

#[test]
fn patterns_cannot_multiply_members_by_topics_in_a_survey() {
    let mut stage = Stage::with(|config| config.limits.group_bytes = 50_000);
    provide_numbers(&mut stage, 8);
    stage.store(commit("orders", 1)).unwrap();
    let shown = (0..10).map(|id| {
        stage.call(matching(&id.to_string(), "[01]+")).unwrap();
        stage.roster().map_or(0, |roster| roster.seats.len())
    });
    assert_eq!(shown.max(), Some(3));
}

#[test]
fn the_topics_of_patterns_count_towards_the_size_of_a_survey() {
    let mut stage = Stage::new();
    let groups = ["a", "b", "c", "d"];
    let join = |group_id, id: i32| in_group(group_id, matching(&id.to_string(), r"\d+"));
    for group_id in groups {
        stage.store(Commit { group_id: group_id.into(), ..commit("orders", 1) }).unwrap();
        (0..50).for_each(|id| _ = stage.call(join(group_id, id)).unwrap());
    }
    (0..400).for_each(|number| stage.provide(&format!("{number:0249}"), 1));
    groups.into_iter().for_each(|group_id| _ = stage.call(join(group_id, 0)).unwrap());
    assert_eq!(stage.call(Survey { since: Timestamp(0) }).unwrap().len(), 3);
}

#[test]
fn a_few_small_heartbeats_fill_a_batch_if_they_rewrite_a_large_subscription() {
    let mut stage = Stage::new();
    let topics = Some((0..100).map(|number| format!("{number:030000}")).collect());
    stage.call(ConsumerHeartbeat { topics, ..enrol("a", &[]) }).unwrap();
    let mut out = Outbox::default();
    let is_full = ["east", "west"].map(|rack| {
        let beat = ConsumerHeartbeat { rack: Some(rack.into()), ..bare("a", 2) };
        stage.coordinator.handle(stage.now, Ticket(0), beat.into(), &stage.topics, &mut out);
        out.is_full()
    });
    assert_eq!(is_full, [false, true]);
}
