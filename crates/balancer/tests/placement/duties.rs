//! New, draining and dead nodes.

use carril_controller::{CreateTopic, Reassign, UnregisterNode};
use carril_metadata::{OFFSETS_TOPIC, Verdict};
use carril_wire::NodeId;

use crate::world::*;

/// The rounds in the default `carril.balance.dead.node.timeout.ms`.
const DEAD: u32 = 150;

fn with_topic(nodes: i32, partitions: i32, factor: i16) -> World {
    let mut world = World::of(nodes, 1);
    world.create(TOPIC, partitions, factor);
    world
}

fn in_racks(racks: &[&str], partitions: i32) -> World {
    let mut world = World::of(0, 1);
    (1..).zip(racks).for_each(|(id, rack)| world.join(id, Some(rack)));
    world.create(TOPIC, partitions, 3);
    world
}

#[test]
fn without_traffic_uneven_counts_are_left() {
    let mut world = World::of(3, 1);
    world.lay_out(&[(&[1][..], 0.0); 9]);
    assert_eq!(world.rest(20), "low_traffic");
}

#[test]
fn a_new_node_gets_its_share_of_each_topic_and_of_the_leaders() {
    let mut world = with_topic(3, 40, 3);
    world.create("single", 12, 1);
    world.join(4, None);
    world.run(20);
    assert_eq!(world.image.duty(NodeId(4)), None);
    let [(replicas, leaders), single] = [TOPIC, "single"].map(|topic| world.holdings(topic, 4));
    assert_eq!((replicas, single.0, leaders + single.1), (30, 3, 13));
    assert_eq!(world.moves().len(), 33);
    assert!(world.history().iter().all(|d| d.cause == "new_node" && d.measured.is_some()));
    world.rest(20);
}

#[test]
fn nodes_that_join_a_lone_one_share_its_partitions() {
    let mut world = with_topic(1, 30, 1);
    (2..=3).for_each(|id| world.join(id, None));
    world.run(20);
    assert_eq!([1, 2, 3].map(|node| world.holdings(TOPIC, node).0), [10; 3]);
}

#[test]
fn a_new_node_takes_only_from_its_own_rack() {
    let mut world = in_racks(&["a", "b", "c"], 12);
    world.join(4, Some("a"));
    world.run(20);
    assert_eq!([1, 2, 3, 4].map(|node| world.holdings(TOPIC, node).0), [6, 12, 12, 6]);
    assert_eq!((world.holdings(TOPIC, 4).1, world.image.duty(NodeId(4))), (3, None));
}

#[test]
fn a_node_is_drained_evenly_in_every_mode_with_pinned_topics_and_coordinators() {
    for mode in ["auto", "advise", "off"] {
        let mut world = with_topic(5, 60, 3);
        world.call(CreateTopic::named(OFFSETS_TOPIC));
        world.pin(TOPIC);
        world.set("mode", mode);
        world.set("max.copies", 4);
        world.drain(2);
        world.run(40);
        assert_eq!([TOPIC, OFFSETS_TOPIC].map(|topic| world.holdings(topic, 2)), [(0, 0); 2]);
        for (replicas, leaders) in [1, 3, 4, 5].map(|node| world.holdings(TOPIC, node)) {
            assert!(
                replicas.abs_diff(45) <= 3 && leaders.abs_diff(15) <= 3,
                "{replicas} {leaders}"
            );
        }
        assert_eq!(world.history().last().unwrap().measured.unwrap().value, 0.0.into());
    }
}

#[test]
fn a_pause_holds_a_drain_back() {
    let mut world = with_topic(4, 8, 3);
    world.set("paused", true);
    world.drain(1);
    world.rest(10);
    assert_eq!(world.history()[0].verdict, Verdict::Advise);
}

#[test]
fn a_drain_that_a_hard_limit_forbids_says_which() {
    let mut full = with_topic(4, 8, 3);
    full.clutter.extend([1, 2, 4].map(|node| (node, DISK / 100 * 85)));
    (0..8).for_each(|index| full.usage(index).size = DISK / 100);
    let cases = [
        (with_topic(3, 8, 3), "add a node, or"),
        (in_racks(&["a", "b", "c", "a"], 8), "share a rack"),
        (full, "carril.balance.max.disk.percent"),
    ];
    for (mut world, words) in cases {
        world.drain(3);
        world.rest(20);
        assert_eq!(world.causes(), ["cannot_drain"]);
        assert!(world.history()[0].reason.contains(words), "{}", world.history()[0].reason);
    }
}

#[test]
fn copies_in_flight_count_against_a_disk() {
    let mut world = World::of(2, 1);
    world.lay_out(&[(&[1][..], 0.0); 4]);
    (0..4).for_each(|index| world.usage(index).size = DISK / 5);
    world.clutter.insert(2, DISK / 5 * 2);
    world.copy_rounds = 5;
    world.drain(1);
    assert_eq!(world.run(20).cause, "cannot_drain");
    assert_eq!(world.holdings(TOPIC, 2).0, 2);
}

#[test]
fn a_dead_node_is_rebuilt_only_after_the_timeout_and_a_return_restarts_that() {
    let mut world = with_topic(4, 12, 3);
    world.kill(4);
    world.rest(DEAD - 5);
    world.revive(4);
    world.rest(5);
    world.kill(4);
    world.rest(DEAD);
    world.run(10);
    assert_eq!((world.holdings(TOPIC, 4), world.causes()), ((0, 0), vec!["dead_node"]));
    assert!((0..12).all(|index| world.partition(index).isr.len() == 3));
}

#[test]
fn without_a_timeout_a_dead_node_is_rebuilt_only_when_it_is_drained() {
    let mut world = with_topic(4, 12, 3);
    world.set("dead.node.timeout.ms", -1);
    world.kill(4);
    world.rest(DEAD * 2);
    world.drain(4);
    world.run(5);
    assert_eq!(world.holdings(TOPIC, 4), (0, 0));
}

#[test]
fn two_dead_replicas_of_a_partition_are_replaced_together_also_if_unregistered() {
    let mut world = World::of(5, 1);
    world.lay_out(&[(&[1, 2, 3], 0.0)]);
    (1..=2).for_each(|node| world.kill(node));
    world.call(UnregisterNode(NodeId(1)));
    world.run(DEAD + 5);
    assert_eq!(world.partition(0).isr, ids(&[4, 5, 3]));
}

#[test]
fn a_partition_without_a_leader_waits_for_its_node() {
    let mut world = with_topic(3, 3, 1);
    world.kill(1);
    assert_eq!(world.rest(DEAD + 5), "cannot_rebuild");
}

#[test]
fn nothing_is_rebuilt_when_half_of_the_nodes_are_down() {
    let mut world = with_topic(6, 12, 2);
    (1..=3).for_each(|node| world.kill(node));
    assert_eq!(world.rest(DEAD + 5), "too_many_down");
}

#[test]
fn a_move_whose_target_dies_is_taken_back_and_goes_elsewhere() {
    let mut world = World::of(3, 1);
    world.lay_out(&[(&[1], 0.0)]);
    world.drain(1);
    world.run(1);
    world.kill(2);
    world.fail_over();
    world.run(20);
    assert_eq!(world.causes(), ["drain", "cannot_drain", "move_stalled", "drain"]);
    assert_eq!(world.partition(0).replicas, ids(&[3]));
}

#[test]
fn a_move_whose_target_fills_up_is_taken_back_even_while_paused() {
    let mut world = World::of(2, 1);
    world.lay_out(&[(&[1], 0.0)]);
    world.copy_rounds = 100;
    world.drain(1);
    world.run(1);
    world.set("paused", true);
    world.clutter.insert(2, DISK);
    world.run(1);
    assert_eq!(world.partition(0).replicas, ids(&[1]));
}

#[test]
fn a_move_ends_although_a_replica_that_was_to_stay_dies() {
    let mut world = World::of(5, 1);
    world.lay_out(&[(&[1, 2, 3], 0.0)]);
    world.drain(1);
    world.run(1);
    world.kill(3);
    world.run(DEAD + 10);
    assert_eq!(world.partition(0).replicas, ids(&[4, 2, 5]));
}

#[test]
fn replicas_of_unregistered_nodes_are_rebuilt_in_racks_of_their_own() {
    let mut world = World::of(0, 1);
    (1..).zip(["a", "b", "c", "a", "b", "c"]).for_each(|(id, rack)| world.join(id, Some(rack)));
    world.lay_out(&[(&[1, 2, 3], 0.0)]);
    for node in [2, 3] {
        world.kill(node);
        world.call(UnregisterNode(NodeId(node)));
    }
    world.run(DEAD + 5);
    assert_eq!(world.partition(0).replicas, ids(&[1, 5, 6]));
}

#[test]
fn copies_whose_only_source_has_died_hold_no_rebuild_up() {
    let mut world = World::of(3, 1);
    world.lay_out(&[(&[1], 0.0), (&[1], 0.0)]);
    world.set("max.copies", 1);
    world.drain(1);
    world.run(1);
    world.call(CreateTopic { assignment: vec![(0, ids(&[1, 3]))], ..CreateTopic::named("pair") });
    world.kill(1);
    world.run(DEAD + 10);
    assert_eq!([1, 2, 3].map(|node| world.holdings("pair", node).0), [0, 1, 1]);
    // What was copied may be all that is left.
    assert_eq!(world.partition(0).replicas, ids(&[2, 1]));
}

#[test]
fn a_reassignment_that_waits_for_a_dead_node_holds_no_fill_up() {
    let mut world = with_topic(2, 12, 2);
    world.join(3, None);
    world.kill(3);
    let (topic, target) = (TOPIC.into(), Some(ids(&[1, 3])));
    world.call(Reassign { topic, index: 0, target, allow_replication_factor_change: false });
    world.join(4, None);
    world.run(DEAD + 20);
    assert_eq!(world.image.duty(NodeId(4)), None);
}

#[test]
fn the_end_of_a_fill_comes_up_again_if_it_was_lost() {
    let mut world = with_topic(1, 1, 1);
    world.join(2, None);
    assert_eq!(world.plan().filled, ids(&[2]));
    world.run(1);
    assert_eq!(world.image.duty(NodeId(2)), None);
}

#[test]
fn a_move_to_a_full_disk_is_taken_back_even_if_disks_may_be_filled() {
    let mut world = World::of(2, 1);
    world.lay_out(&[(&[1], 0.0)]);
    world.set("max.disk.percent", 100);
    world.copy_rounds = 100;
    world.drain(1);
    world.run(1);
    world.silent.insert(2);
    assert_eq!(world.rest(1), "missing_reports");
    world.silent.clear();
    world.clutter.insert(2, DISK);
    world.run(1);
    assert_eq!(world.partition(0).replicas, ids(&[1]));
}

#[test]
fn a_partition_that_its_leader_leaves_out_stays_while_the_rest_is_drained() {
    let mut world = World::of(2, 1);
    world.lay_out(&[(&[1][..], 0.0); 3]);
    world.unlisted.insert(world.id(0));
    world.drain(1);
    assert_eq!(world.run(10).cause, "cannot_drain");
    assert_eq!((&world.partition(0).replicas, world.holdings(TOPIC, 2).0), (&ids(&[1]), 2));
}

#[test]
fn a_fill_neither_takes_nor_gives_up_on_partitions_that_their_leader_leaves_out() {
    let mut world = with_topic(1, 4, 1);
    world.unlisted = (0..4).map(|index| world.id(index)).collect();
    world.join(2, None);
    assert_eq!(world.rest(5), "stale_reports");
    world.unlisted.clear();
    world.run(10);
    assert_eq!((world.holdings(TOPIC, 2).0, world.image.duty(NodeId(2))), (2, None));
}
