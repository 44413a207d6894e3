//! Clusters drawn from a seed.

use carril_controller::SetDuty;
use carril_wire::NodeId;

use crate::world::*;

const RACKS: [&str; 3] = ["a", "b", "c"];

/// Up to nine nodes, perhaps in racks, and two topics under Zipf traffic.
fn draw(seed: u64) -> World {
    let mut world = World::of(0, seed);
    let (nodes, has_racks) = (world.rng.i32(3..10), world.rng.bool());
    (1..=nodes).for_each(|id| world.join(id, has_racks.then_some(RACKS[id as usize % 3])));
    for name in [TOPIC, "other"] {
        let (partitions, factor) = (world.rng.i32(nodes * 2..nodes * 5), world.rng.i16(1..=3));
        world.create(name, partitions, factor);
    }
    reshuffle(&mut world);
    world
}

fn reshuffle(world: &mut World) {
    let mut ids: Vec<_> = world.image.partitions().map(|(id, _)| id).collect();
    world.rng.shuffle(&mut ids);
    for (rank, id) in (4..).zip(ids) {
        let (written, size) = (40.0 * MIB / rank as f32, world.rng.u64(..DISK / 1000));
        world.uses.insert(id, Use { written, read: written, requests: 0.0, size });
    }
}

#[test]
fn steady_traffic_is_evened_out_and_then_nothing_moves_back_or_forth() {
    let mut worst = 0.0_f32;
    for seed in 0..16 {
        let mut world = draw(seed);
        world.noise = 0.05;
        world.set("cooldown.ms", 10_000);
        world.run(70);
        world.rest(60);
        assert!(world.moves().len() <= world.image.partition_count(), "seed {seed}");
        worst = worst.max(world.imbalance());
    }
    assert!(worst <= 1.15, "{worst}");
}

/// The least imbalance of any assignment of these rates to `nodes` nodes.
fn best_possible(rates: &[f32], nodes: usize) -> f32 {
    fn least_peak(rates: &[f32], loads: &mut [f32], bound: f32) -> f32 {
        let peak = loads.iter().copied().fold(0.0, f32::max);
        let Some((rate, rest)) = rates.split_first().filter(|_| peak < bound) else {
            return peak.min(bound);
        };
        (0..loads.len()).fold(bound, |bound, node| {
            let before = loads[node];
            loads[node] += rate;
            let least = least_peak(rest, loads, bound);
            loads[node] = before;
            least
        })
    }
    least_peak(rates, &mut vec![0.0; nodes], f32::MAX) * nodes as f32 / rates.iter().sum::<f32>()
}

#[test]
fn small_cases_end_near_the_best_placement_there_is() {
    let gap = |seed: u64| {
        let nodes = 3 + seed as usize % 2;
        let mut world = World::of(nodes as i32, seed);
        world.create(TOPIC, 9, [1, nodes as i16][seed as usize / 2 % 2]);
        world.set("cooldown.ms", 0);
        let rates: Vec<_> = (0..9).map(|_| (0.2 + 4.0 * world.rng.f32().powi(2)) * MIB).collect();
        (0..).zip(&rates).for_each(|(index, rate)| world.usage(index).written = *rate);
        world.run(20);
        world.imbalance() / best_possible(&rates, nodes)
    };
    let gaps: Vec<_> = (0..120).map(gap).collect();
    let (mean, worst) = (gaps.iter().sum::<f32>() / 120.0, gaps.into_iter().fold(0.0, f32::max));
    println!("the busiest node has {mean:.3} times the least possible, and at worst {worst:.3}");
    assert!(mean <= 1.04 && worst <= 1.15, "{mean} on average, {worst} at worst");
}

fn upset(world: &mut World) {
    let nodes = world.image.nodes().count() as i32;
    let node = world.rng.i32(1..=nodes);
    match world.rng.u32(..9) {
        0 | 1 => world.kill(node),
        2 | 3 => world.revive(node),
        4 => world.drain(node),
        5 => world.call(SetDuty { node: NodeId(node), duty: None }),
        6 => {
            let has_racks = world.image.nodes().any(|node| node.rack.is_some());
            world.join(nodes + 1, has_racks.then_some(RACKS[node as usize % 3]));
        }
        7 => world.fail_over(),
        _ => reshuffle(world),
    }
}

/// The world checks the limits in each round.
#[test]
fn the_hard_limits_hold_whatever_happens_and_every_move_ends() {
    for seed in 0..20 {
        let mut world = draw(seed);
        let factors = |world: &World| -> Vec<_> {
            world.image.partitions().map(|(_, p)| p.replication_factor()).collect()
        };
        let before = factors(&world);
        world.set("dead.node.timeout.ms", 8000);
        world.set("max.copies", 1 + seed % 5);
        for _ in 0..20 {
            upset(&mut world);
            let rounds = world.rng.u32(1..6);
            world.run(rounds);
            assert_eq!(factors(&world), before, "seed {seed}");
        }
        (1..=world.image.nodes().count()).for_each(|node| world.revive(node as i32));
        world.set("paused", true);
        world.run(10);
        assert!(world.image.partitions().all(|(_, p)| p.isr == p.replicas), "seed {seed}");
        assert!(world.image.moving().next().is_none(), "seed {seed}");
    }
}
