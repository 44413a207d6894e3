//! When nothing moves for load, and what is then written down.

use carril_controller::{CreateTopic, Reassign};
use carril_metadata::{OFFSETS_TOPIC, Verdict};

use crate::world::*;

#[test]
fn nothing_moves_below_the_minimum_rate() {
    let mut world = World::skewed(3, 1);
    world.set("min.rate", 7 << 20);
    assert_eq!((&*world.rest(20), world.causes()), ("low_traffic", vec![]));
}

#[test]
fn nothing_moves_within_the_tolerance() {
    let mut world = World::skewed(3, 1);
    world.set("tolerance.percent", 200);
    assert_eq!((&*world.rest(20), world.causes()), ("balanced", vec![]));
}

#[test]
fn a_short_burst_moves_nothing() {
    let mut world = World::skewed(3, 1);
    for _ in 0..10 {
        (0..18).for_each(|index| world.usage(index).written = MIB / 3.0);
        world.rest(5);
        world.heat(1);
        assert_eq!(world.rest(3), "not_persistent");
    }
    assert_eq!(world.causes(), [""; 0]);
}

#[test]
fn noise_does_not_pass_an_unavoidable_overload_around() {
    let mut world = World::of(3, 1);
    world.lay_out(&[(&[1, 2, 3], 2.0), (&[1, 2, 3], 2.0), (&[2, 1, 3], 2.0), (&[3, 1, 2], 2.0)]);
    world.set("cooldown.ms", 0);
    world.noise = 0.1;
    world.rest(2000);
    assert_eq!(world.causes()[0], "no_better_placement");
}

#[test]
fn a_missing_report_means_no_move_of_any_kind_and_is_written_down_once() {
    let mut world = World::skewed(2, 1);
    world.silent.insert(3);
    world.drain(2);
    world.rest(50);
    assert_eq!(world.causes(), ["missing_reports"]);
    assert!(world.history()[0].reason.contains("node 3") && world.history()[0].measured.is_some());
    world.silent.clear();
    assert_eq!(world.run(1).cause, "drain");
}

#[test]
fn a_report_that_leaves_a_partition_out_is_stale() {
    let mut world = World::skewed(3, 1);
    world.run(1);
    world.unlisted.insert(world.id(0));
    assert_eq!(world.rest(20), "stale_reports");
}

#[test]
fn rates_that_are_no_numbers_count_as_none() {
    let mut world = World::skewed(3, 1);
    (world.usage(0).read, world.usage(1).read, world.usage(2).requests) =
        (f32::NAN, -1.0, f32::NAN);
    world.run(5);
    assert_eq!(f64::from(world.history()[0].effect.before), 2.7);
    world.usage(3).read = f32::INFINITY;
    assert_eq!(f64::from(world.run(9).effect.before), 3.0);
}

#[test]
fn nothing_moves_for_load_while_a_node_may_yet_return() {
    let mut world = World::skewed(3, 1);
    world.kill(3);
    assert_eq!(world.rest(100), "node_down");
    world.run(60);
    assert!(world.causes().contains(&"leader_traffic"));
}

#[test]
fn advice_is_written_once_and_moves_nothing() {
    for (setting, value) in [("mode", "advise"), ("paused", "true")] {
        let mut world = World::skewed(3, 1);
        world.set(setting, value);
        world.rest(20);
        world.fail_over();
        world.rest(20);
        let [advice] = world.history()[..] else { panic!("{:?}", world.causes()) };
        assert_eq!((advice.verdict, advice.moves.len()), (Verdict::Advise, 6));
        assert!(advice.reason.contains(setting));
    }
}

#[test]
fn switched_off_it_looks_at_nothing() {
    let mut world = World::skewed(3, 1);
    world.set("mode", "off");
    world.join(4, None);
    world.kill(1);
    assert_eq!((&*world.rest(200), world.causes()), ("off", vec![]));
}

#[test]
fn a_pinned_topic_stays() {
    let mut world = World::skewed(3, 1);
    world.pin(TOPIC);
    world.join(4, None);
    assert_eq!(world.rest(20), "pinned");
}

#[test]
fn coordinators_do_not_move_for_load() {
    let mut world = World::of(3, 1);
    world.call(CreateTopic::named(OFFSETS_TOPIC));
    world.heat(1);
    assert_eq!(world.rest(20), "no_better_placement");
}

#[test]
fn a_partition_that_an_operator_is_reassigning_is_left_alone() {
    let mut world = World::of(3, 1);
    world.lay_out(&[(&[1, 2], 2.0), (&[1, 2], 2.0)]);
    world.copy_rounds = 100;
    for index in 0..2 {
        let (topic, target) = (TOPIC.into(), Some(ids(&[1, 3])));
        world.call(Reassign { topic, index, target, allow_replication_factor_change: false });
    }
    world.rest(10);
    world.drain(3);
    assert_eq!(world.rest(10), "cannot_drain");
}

#[test]
fn a_partition_that_has_moved_cools_down_even_across_a_failover() {
    let mut world = World::of(2, 1);
    world.lay_out(&[(&[1, 2], 2.0), (&[1, 2], 2.0), (&[1, 2], 2.0), (&[1, 2], 2.0)]);
    world.run(5);
    let moved: Vec<_> = world.moves().iter().map(|made| made.partition).collect();
    (0..4)
        .filter(|index| !moved.contains(index))
        .for_each(|index| world.usage(index).written = 0.0);
    world.fail_over();
    assert_eq!(world.rest(55), "cooling_down");
    world.run(5);
    assert_eq!(world.imbalance(), 1.0);
}

#[test]
fn a_wandering_hot_spot_spends_the_churn_budget_even_across_failovers() {
    let mut world = World::of(3, 1);
    world.create(TOPIC, 90, 3);
    for node in [1, 2, 3, 1, 2] {
        world.heat(node);
        world.run(10);
        world.fail_over();
    }
    assert_eq!(world.moves().len(), 3 * 4 + 90 / 10);
    assert!(world.causes().contains(&"churn_budget"));
}
