//! One plan does not chase another.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_balancer::consumers::Planner;

use crate::world::{World, each_world};

/// Relieves member 0, and then slows down everyone that was given a hot partition.
fn relieve_onto_slow_members(world: &mut World) {
    world.heat(0);
    while world.plans.is_empty() {
        world.run(1);
    }
    world.run(10);
    let takers: Vec<_> = world.partitions[..3].iter().filter_map(|each| each.owner).collect();
    let slow = takers.into_iter().find(|taker| *taker != 0).unwrap();
    world.clients[slow].capacity = 100.0;
}

fn shortest_stay(world: &World) -> Option<Duration> {
    let (mut moved_at, mut stays) = (BTreeMap::new(), Vec::new());
    for plan in &world.plans {
        let earlier = plan.moves.iter().filter_map(|each| moved_at.insert(each.partition, plan.at));
        stays.extend(earlier.map(|at| plan.at - at));
    }
    stays.into_iter().min()
}

#[test]
fn a_moved_partition_stays_for_the_cooldown() {
    each_world(8, |world| {
        world.tuning.cooldown = Duration::from_secs(200);
        relieve_onto_slow_members(world);
        world.run(400);
        let stay = shortest_stay(world);
        world.check(stay.is_some_and(|stay| stay >= world.tuning.cooldown), &format!("{stay:?}"));
    });
}

#[test]
fn a_new_planner_honours_the_moves_of_the_last() {
    each_world(8, |world| {
        relieve_onto_slow_members(world);
        world.planner = Planner::default();
        world.planner.carried_out(&world.plans[0], world.tuning);
        world.run(300);
        let stay = shortest_stay(world);
        world.check(stay.is_some_and(|stay| stay >= world.tuning.cooldown), &format!("{stay:?}"));
    });
}

#[test]
fn nothing_moves_back_when_the_load_falls() {
    each_world(8, |world| {
        world.heat(0);
        world.run(100);
        world.set_rates(|_| 30.0);
        world.run(300);
        world.check(world.plans.len() == 1, "it planned again");
    });
}

#[test]
fn plans_that_do_not_help_come_ever_more_rarely() {
    for seed in 0..4 {
        let mut world = World::new(seed, &["orders"], 96, 4);
        world.tuning.cooldown = Duration::ZERO;
        world.set_rates(|_| 5.0);
        // Whatever it is left with, it is too slow for it.
        for _ in 0..400 {
            let owned = world.partitions.iter().filter(|each| each.owner == Some(0)).count();
            world.clients[0].capacity = 4.6 * owned as f64;
            world.run(1);
        }
        let gaps: Vec<_> = world.plans.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
        world.check(gaps.len() >= 2 && gaps[0] >= Duration::from_secs(36), &format!("{gaps:?}"));
        world.check(gaps[gaps.len() - 1] >= Duration::from_secs(140), &format!("{gaps:?}"));
    }
}

#[test]
fn any_steady_traffic_comes_to_rest_no_worse_than_it_began() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let members = rng.usize(2..7);
        let mut world = World::new(seed, &["orders"], members * rng.usize(2..5), members);
        let shares: Vec<_> = world.partitions.iter().map(|_| 0.02 + rng.f64().powi(3)).collect();
        world.clients.iter_mut().for_each(|client| client.capacity = 200.0 + 300.0 * rng.f64());
        let capacity: f64 = world.clients.iter().map(|client| client.capacity).sum();
        let scale = capacity * (0.4 + 0.4 * rng.f64()) / shares.iter().sum::<f64>();
        world.set_rates(|n| scale * shares[n]);
        let first_peak = world.peak_load();

        world.run(600);
        let plans = world.plans.len();
        world.run(200);

        world.check(world.plans.len() == plans, "it still moves");
        world.check(world.peak_load() <= first_peak.max(1.0), &format!("it was {first_peak}"));
        world.check(world.moves().len() <= world.partitions.len() + 2, "too many moves");
    }
}
