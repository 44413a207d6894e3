//! What moves for load.

use carril_metadata::{MoveKind, Verdict};
use carril_wire::NodeId;

use crate::world::*;

fn kinds(world: &World) -> Vec<MoveKind> {
    let mut kinds: Vec<_> = world.moves().iter().map(|made| made.kind).collect();
    kinds.dedup();
    kinds
}

#[test]
fn a_node_with_most_of_the_traffic_is_relieved_at_once_and_then_nothing_moves() {
    for seed in 0..40 {
        let mut world = World::skewed(3, seed);
        world.noise = [0.0, 0.05, 0.1, 0.15][seed as usize % 4];
        world.run(5);
        assert!(world.imbalance() <= 1.08, "seed {seed}: {}", world.imbalance());
        assert!(world.moves().len() <= 10, "seed {seed}: {:#?}", world.moves());
        assert_eq!(kinds(&world), [MoveKind::Leader]);
        world.rest(150);
    }
}

#[test]
fn a_shift_after_even_traffic_is_met_by_one_plan() {
    let mut world = World::skewed(3, 1);
    (0..18).for_each(|index| world.usage(index).written = MIB / 3.0);
    assert_eq!(world.rest(40), "balanced");
    world.heat(2);
    world.run(5);
    assert!(world.imbalance() <= 1.04 && world.moves().len() <= 10);
    world.rest(100);
}

#[test]
fn a_decision_gives_its_reasons_and_both_effects_even_after_a_failover() {
    let mut world = World::skewed(3, 1);
    world.run(4);
    world.fail_over();
    world.run(6);
    let [decision] = world.history()[..] else { panic!("{:?}", world.causes()) };
    assert_eq!((decision.verdict, &*decision.cause), (Verdict::Move, "leader_traffic"));
    assert!(decision.reason.starts_with("Node 1 has 2.70 times the mean leader traffic."));
    assert!(decision.moves[0].reason.starts_with("It carries 921.6 KiB/s."));
    assert_eq!(f64::from(decision.effect.before), 2.7);
    assert_eq!(decision.measured.unwrap().value, decision.effect.predicted);
    assert!((f64::from(decision.effect.predicted) - f64::from(world.imbalance())).abs() < 0.002);
}

#[test]
fn reads_and_requests_count_as_well_as_writes() {
    let strains: [fn(&mut Use); 2] = [|used| used.read = MIB, |used| used.requests = 4000.0];
    for strain in strains {
        let mut world = World::of(2, 1);
        world.lay_out(&[(&[1, 2], 0.5), (&[1, 2], 0.5), (&[2, 1], 0.5), (&[2, 1], 0.5)]);
        (0..2).for_each(|index| strain(world.usage(index)));
        world.run(5);
        assert_ne!(world.partition(0).leader, world.partition(1).leader);
    }
}

#[test]
fn leaders_are_swapped_where_no_single_move_helps() {
    let mut world = World::of(2, 1);
    world.lay_out(&[(&[1, 2], 3.0), (&[1, 2], 3.0), (&[2, 1], 2.0), (&[2, 1], 2.0)]);
    world.run(5);
    assert_eq!((world.imbalance(), world.moves().len()), (1.0, 2));
}

#[test]
fn a_heavy_partition_is_traded_for_several_light_ones() {
    for replicas in [[&[1, 2][..], &[2, 1]], [&[1], &[2]]] {
        let mut world = World::of(2, 1);
        let heavy =
            [(replicas[0], 6.0), (replicas[0], 6.0), (replicas[0], 6.0), (replicas[1], 6.0)];
        world.lay_out(&[&heavy[..], &[(replicas[1], 1.0); 8]].concat());
        world.run(8);
        assert_eq!((world.imbalance(), world.moves().len()), (1.0, 5));
    }
}

#[test]
fn whatever_the_light_partitions_weigh_the_heavy_ones_are_shared_out_in_ten_moves() {
    for seed in 0..120 {
        let mut world = World::skewed([3, 1][seed as usize % 2], seed);
        world.noise = 0.03;
        world.uses.values_mut().for_each(|used| used.requests = seed as f32 * 8.0);
        world.run(12);
        let hot = (0..18).filter(|index| world.uses[&world.id(*index)].written > MIB / 2.0);
        let mut leaders: Vec<_> = hot.filter_map(|index| world.partition(index).leader).collect();
        leaders.sort();
        assert_eq!(leaders, ids(&[1, 1, 2, 2, 3, 3]), "seed {seed}");
        assert!(world.moves().len() <= 10, "seed {seed}: {:#?}", world.moves());
    }
}

#[test]
fn load_is_relayed_through_a_node_in_between_before_anything_is_copied() {
    let mut world = World::of(3, 1);
    world.lay_out(&[(&[1, 2], 1.0), (&[1, 2], 1.0), (&[2, 3], 1.0)]);
    world.run(4);
    assert_eq!((world.imbalance(), kinds(&world)), (1.0, vec![MoveKind::Leader]));
}

#[test]
fn replicas_move_where_there_is_only_one_and_count_as_moved_while_they_are_copied() {
    for seed in 0..8 {
        let mut world = World::skewed(1, seed);
        (world.noise, world.copy_rounds) = (0.1, 30);
        world.run(5);
        assert_eq!((kinds(&world), world.moves().len() <= 10), (vec![MoveKind::Replica], true));
        world.rest(25);
        assert_eq!(world.history()[0].measured, None);
        world.rest(100);
        assert!(world.imbalance() <= 1.08 && world.history()[0].measured.is_some());
    }
}

#[test]
fn of_two_replicas_that_would_help_alike_the_smaller_is_copied() {
    for small in [0, 1] {
        let mut world = World::of(2, 1);
        world.lay_out(&[(&[1], 2.0), (&[1], 2.0)]);
        (world.usage(small).size, world.usage(1 - small).size) = (1 << 30, 10 << 30);
        world.run(8);
        assert_eq!(world.partition(small).replicas, ids(&[2]));
    }
}

#[test]
fn followers_spread_over_nodes_that_hold_none() {
    let mut world = World::of(4, 1);
    let replicas: [&[i32]; 4] = [&[1, 2], &[2, 1], &[3, 1], &[4, 1]];
    world.lay_out(&[replicas, replicas].concat().into_iter().map(|r| (r, 1.0)).collect::<Vec<_>>());
    world.run(10);
    assert_eq!(world.causes(), ["replica_traffic"]);
    let held = world.peak(|p, node, used| f32::from(p.replicas.contains(&node)) * used.written);
    assert_eq!((world.imbalance(), held), (1.0, 1.0));
}

#[test]
fn a_partition_that_exceeds_the_mean_is_isolated_and_then_left() {
    let mut world = World::skewed(3, 1);
    world.noise = 0.1;
    (0..18).for_each(|index| world.usage(index).written = 0.035 * MIB);
    world.usage(7).written = 5.4 * MIB;
    world.run(6);
    assert_eq!(world.holdings(TOPIC, world.partition(7).leader.unwrap().0).1, 1);
    assert_eq!(world.rest(200), "hot_partition");
    assert_eq!(world.causes(), ["leader_traffic", "hot_partition"]);
    assert!(world.history()[1].reason.contains("orders-7 alone"));
}

#[test]
fn a_hot_partition_hides_no_other_overload() {
    let mut world = World::of(4, 1);
    let all: [&[i32]; 2] = [&[1, 2, 3, 4], &[2, 1, 3, 4]];
    world.lay_out(&[(all[0], 10.0), (all[1], 2.0), (all[1], 2.0), (all[1], 2.0)]);
    world.run(5);
    assert_eq!([1, 2].map(|node| world.holdings(TOPIC, node).1), [1, 2]);
}

#[test]
fn a_disk_near_the_limit_is_relieved_while_there_is_traffic() {
    let mut world = World::of(2, 1);
    world.lay_out(&[(&[1], 0.0), (&[1], 0.0), (&[1], 0.0), (&[1], 0.0), (&[2], 0.0)]);
    (1..4).for_each(|index| world.usage(index).size = DISK / 4);
    world.rest(10);
    [0, 4].into_iter().for_each(|index| world.usage(index).written = 2.0 * MIB);
    world.run(20);
    assert_eq!((world.causes(), world.disk_used(2)), (vec!["disk_use"], DISK / 4));
    assert_eq!(world.partition(0).leader, Some(NodeId(1)));
}
