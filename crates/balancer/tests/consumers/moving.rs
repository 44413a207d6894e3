//! Skew that moves can cure.

use std::collections::BTreeSet;
use std::time::Duration;

use carril_balancer::consumers::Coupling;

use crate::client::Commits;
use crate::world::{World, each_world};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_hot_member_is_relieved_in_time_and_in_few_moves() {
    each_world(80, |world| {
        let shift = world.now();
        world.heat(0);
        world.run(120);
        let delay = world.delay_over(20);

        // The rest of 30 s is for the rebalance.
        world.check(world.plans[0].at - shift <= 21 * SECOND, "the first plan came late");
        world.check(delay < SECOND, "the backlog is not gone");
        world.check(world.moves().len() <= 8, "too many moves");
        world.check(world.plans.len() == 1, "one plan was not enough");
        world.check(world.decision().cause == "keeping_up", "it is not at rest");
    });
}

#[test]
fn a_plan_predicts_its_effect() {
    each_world(16, |world| {
        world.heat(0);
        while world.plans.is_empty() {
            world.run(1);
        }
        world.run(world.tuning.horizon().as_secs() as i64);

        let effect = &world.plans[0].effect;
        let (before, predicted) = (f64::from(effect.before), f64::from(effect.predicted));
        let measured = world.last.as_ref().unwrap().lag.unwrap();
        world.check((3000.0..8000.0).contains(&before), "the lag before is wrong");
        world.check((measured - predicted).abs() < 0.6 * before, &format!("measured {measured}"));
    });
}

#[test]
fn the_busiest_partition_stays_with_its_state() {
    each_world(8, |world| {
        world.set_rates(|n| [200.0, 290.0, 200.0].get(n).copied().unwrap_or(20.0));
        world.run(60);
        world.check(world.peak_load() < 0.9, "nobody was relieved");
        world.check(world.partitions[1].owner == Some(0), "it moved");
    });
}

#[test]
fn a_member_that_is_three_times_slower_keeps_what_it_can_handle() {
    each_world(24, |world| {
        world.clients[2].capacity = 400.0 / 3.0;
        world.run(150);
        let delay = world.delay_over(20);
        world.check(delay < SECOND, "the backlog is not gone");
        world.check(world.moves().len() == 2, "two moves do it");
    });
}

#[test]
fn a_slow_member_gives_up_its_only_partition_to_one_that_has_proved_faster() {
    for seed in 0..8 {
        let mut world = World::new(seed, &["orders"], 3, 3);
        world.set_rates(|n| if n == 0 { 100.0 } else { 250.0 });
        world.clients[0].capacity = 60.0;
        world.run(120);
        world.check(world.moves().len() == 1 && world.peak_load() < 0.9, "it was not relieved");
    }
}

#[test]
fn a_member_that_is_a_little_slower_is_relieved_once_it_proves_to_be_the_only_one() {
    each_world(12, |world| {
        world.clients[1].capacity = 220.0;
        world.run(200);
        world.check(world.plans.len() == 1 && world.peak_load() < 0.9, "it was not relieved");
    });
}

/// The lowest peak load of any assignment to members of 400 records/s.
fn best_peak(rates: &[f64], loads: &mut [f64], best: f64) -> f64 {
    let peak = loads.iter().copied().fold(0.0, f64::max);
    let Some((rate, rest)) = rates.split_first().filter(|_| peak < best) else {
        return peak.min(best);
    };
    (0..loads.len()).fold(best, |best, member| {
        let before = loads[member];
        if loads[..member].contains(&before) {
            return best;
        }
        loads[member] += rate / 400.0;
        let best = best_peak(rest, loads, best);
        loads[member] = before;
        best
    })
}

/// The highest first.
fn zipf(total: f64) -> Vec<f64> {
    let harmonic: f64 = (1..=12).map(|rank| 1.0 / f64::from(rank)).sum();
    (1..=12).map(|rank| total / harmonic / f64::from(rank)).collect()
}

#[test]
fn zipf_traffic_with_its_head_on_one_member_is_caught_up_with_in_two_minutes() {
    each_world(16, |world| {
        let rates = zipf(1000.0);
        world.set_rates(|n| rates[n]);
        world.run(120);
        let delay = world.delay_over(10);
        world.check(delay < SECOND, "the backlog is not gone");
    });
}

#[test]
fn zipf_traffic_ends_near_the_best_assignment() {
    each_world(24, |world| {
        let ranked = zipf(1000.0 + 150.0 * world.rng.f64());
        let mut rates = ranked.clone();
        world.rng.shuffle(&mut rates);
        world.set_rates(|n| rates[n]);
        let first_peak = world.peak_load();
        world.run(300);

        // Nothing moves for a member that keeps up, however busy it is.
        let best = best_peak(&ranked, &mut [0.0; 4], f64::MAX);
        let bound = if world.plans.is_empty() { 1.02 } else { (1.2 * best).min(1.01) };
        world.check(world.peak_load() <= bound, &format!("the best is {best}"));
        world.check(first_peak > 0.97 || world.plans.is_empty(), "nobody was overloaded");
        world.check(world.moves().len() <= 7, "too many moves");
    });
}

#[test]
fn a_wandering_hot_spot_is_followed() {
    each_world(16, |world| {
        for member in [0, 1, 2, 3, 0] {
            world.heat(member);
            world.run(60);
            world.check(world.peak_load() < 1.0, &format!("the spot at {member} was not followed"));
        }
        world.run(60);
        let delay = world.delay_over(10);
        world.check(delay < SECOND, "the backlog is not gone");
        world.check(world.plans.len() <= 6 && world.moves().len() <= 30, "too many moves");
    });
}

#[test]
fn a_key_that_exceeds_any_member_is_isolated_and_then_left_alone() {
    each_world(16, |world| {
        world.set_rates(|n| if n == 4 { 600.0 } else { 36.0 });
        world.partitions[4].top_key_share = 0.95;
        world.run(300);

        let of_owner = world.partitions.iter().filter(|each| each.owner == Some(1));
        world.check(of_owner.map(|each| each.index).eq([4]), "it is not alone");
        world.check(world.moves().len() == 2, "two moves do it");
        for decision in [&world.plans[0], world.decision()] {
            let advises = decision.reason.contains("only spreading the key will help");
            world.check(decision.cause == "hot_key" && advises, "it does not say so");
        }
        let key = world.last.as_ref().and_then(|last| last.hot_key.as_ref());
        let is_found = key.is_some_and(|key| key.index == 4 && key.handled < key.rate);
        world.check(is_found, "the key's partition is not named");
    });
}

#[test]
fn two_partitions_that_each_fill_a_member_get_one_each() {
    each_world(8, |world| {
        world.set_rates(|n| if n < 2 { 390.0 } else { 20.0 });
        world.run(90);
        world.check(world.peak_load() < 0.98, "they are not alone");
    });
}

#[test]
fn coupled_partitions_move_together() {
    for seed in 0..8 {
        let mut world = World::new(seed, &["clicks", "views"], 12, 4);
        world.coupling = Coupling::ByIndex;
        world.warm_up();
        world.set_rates(|n| if n < 3 { 230.0 } else { 14.0 });
        world.run(60);

        let (clicks, views) = world.partitions.split_at(12);
        world.check(clicks.iter().zip(views).all(|(a, b)| a.owner == b.owner), "a join is split");
        world.check(world.peak_load() < 0.95, "nobody was relieved");
    }
}

#[test]
fn a_partition_goes_only_to_a_subscriber() {
    for seed in 0..8 {
        let mut world = World::new(seed, &["orders"], 12, 4);
        world.clients.push(World::new(seed, &["other"], 5, 5).clients.remove(4));
        world.warm_up();
        world.heat(0);
        world.run(60);

        let takers: BTreeSet<_> = world.moves().iter().map(|each| each.to.clone()).collect();
        world.check(!takers.is_empty() && !takers.contains("m4"), "it took a partition");
    }
}

#[test]
fn members_that_commit_twice_a_minute_are_relieved_too() {
    each_world(8, |world| {
        world.clients.iter_mut().for_each(|client| client.commits = Commits::InPoll(30_000));
        world.run(90);
        world.heat(0);
        world.run(120);
        world.check(world.peak_load() < 0.95 && world.plans.len() == 1, "it was not relieved");
    });
}

#[test]
fn a_few_records_a_second_are_balanced_like_many() {
    each_world(8, |world| {
        world.clients.iter_mut().for_each(|client| client.capacity = 8.0);
        world.clients.iter_mut().for_each(|client| client.commits = Commits::EveryRecord);
        world.set_rates(|_| 1.5);
        world.run(40);
        world.planner = Default::default();
        world.set_rates(|n| if n < 3 { 5.0 } else { 0.5 });
        world.run(60);
        world.check(world.peak_load() < 0.95, "it was not relieved");
    });
}
