//! When nothing must move, and the cause that is given.

use std::time::Duration;

use crate::client::Commits;
use crate::world::{World, each_world};

#[track_caller]
fn check_abstains(world: &World, cause: &str) {
    world.check(world.plans.is_empty(), "something moved");
    world.check(world.complaints.contains(cause), &format!("it never said {cause}"));
}

#[track_caller]
fn check_is_silent(world: &World) {
    world.check(world.plans.is_empty() && world.complaints.is_empty(), "it saw a problem");
}

#[test]
fn even_traffic_moves_nothing() {
    each_world(20, |world| {
        let rate = 10.0 + 115.0 * world.rng.f64();
        world.set_rates(|_| rate);
        world.run(200);
        check_is_silent(world);
    });
}

#[test]
fn uneven_traffic_that_everyone_keeps_up_with_moves_nothing() {
    each_world(12, |world| {
        world.set_rates(|n| if n < 3 { 120.0 } else { 1.0 });
        world.run(200);
        check_is_silent(world);
    });
}

#[test]
fn short_bursts_move_nothing() {
    each_world(24, |world| {
        for _ in 0..4 {
            let (seconds, rate) = (world.rng.i64(1..=10), 200.0 + 200.0 * world.rng.f64());
            world.set_rates(|n| if n < 3 { rate } else { 50.0 });
            world.run(seconds);
            world.set_rates(|_| 50.0);
            world.run(45);
        }
        check_is_silent(world);
    });
}

#[test]
fn a_second_burst_on_a_member_that_is_catching_up_moves_nothing() {
    each_world(8, |world| {
        for (seconds, rate) in [(10, 300.0), (20, 85.0), (6, 300.0), (60, 50.0)] {
            world.set_rates(|n| if n < 3 { rate } else { 50.0 });
            world.run(seconds);
        }
        check_is_silent(world);
    });
}

#[test]
fn a_producer_that_writes_in_lumps_moves_nothing() {
    each_world(12, |world| {
        let lump = 350.0 + 200.0 * world.rng.f64();
        for second in 0..200 {
            world.set_rates(|n| if n < 3 && second % 5 == 0 { lump } else { 5.0 });
            world.run(1);
        }
        check_is_silent(world);
    });
}

#[test]
fn rare_commits_are_not_taken_for_lag() {
    for seed in 0..8 {
        let mut world = World::new(seed, &["orders"], 12, 4);
        world.clients[0].commits = Commits::InPoll(60_000);
        world.run(300);
        check_is_silent(&world);
    }
}

#[test]
fn nothing_moves_when_everyone_lags() {
    each_world(24, |world| {
        let rate = 145.0 + 100.0 * world.rng.f64();
        for client in &mut world.clients {
            client.capacity *= 0.97 + 0.06 * world.rng.f64();
        }
        world.set_rates(|_| rate);
        world.run(150);
        check_abstains(world, "everyone_lags");
    });
}

#[test]
fn nothing_moves_to_members_that_are_full() {
    each_world(8, |world| {
        world.set_rates(|n| if n < 6 { 200.0 } else { 125.0 });
        world.run(150);
        check_abstains(world, "no_room");
    });
}

#[test]
fn a_member_that_has_stopped_loses_nothing() {
    each_world(8, |world| {
        world.clients[0].capacity = 0.0;
        world.run(90);
        check_abstains(world, "no_progress");
    });
}

#[test]
fn a_member_that_has_stopped_is_given_nothing() {
    each_world(8, |world| {
        world.clients[3].capacity = 0.0;
        world.run(10);
        world.heat(0);
        world.run(90);
        let moves = world.moves();
        world.check(!moves.is_empty() && moves.iter().all(|m| m.to != "m3"), "it got a partition");
    });
}

#[test]
fn a_member_with_one_partition_keeps_it() {
    for seed in 0..8 {
        let mut world = World::new(seed, &["orders"], 4, 4);
        world.set_rates(|n| if n == 0 { 600.0 } else { 100.0 });
        world.run(150);
        check_abstains(&world, "one_partition");
    }
}

#[test]
fn a_partition_without_a_committed_offset_stays() {
    for seed in 0..8 {
        let mut world = World::new(seed, &["orders"], 12, 4);
        world.partitions[1..3].iter_mut().for_each(|each| each.takes_commits = false);
        world.set_rates(|n| [300.0, 200.0, 200.0].get(n).copied().unwrap_or(20.0));
        world.run(100);
        world.check(world.moves().iter().all(|m| m.partition == 0 || m.partition > 2), "it moved");
        world.check(world.complaints.contains("no_committed_offset"), "it does not say why");
    }
}

#[test]
fn a_partition_whose_committed_offset_has_left_the_log_stays() {
    each_world(8, |world| {
        world.set_rates(|n| [500.0, 100.0, 100.0].get(n).copied().unwrap_or(20.0));
        for partition in &mut world.partitions[1..3] {
            (partition.takes_commits, partition.start) = (false, partition.watermark() + 1);
        }
        world.run(100);
        world.check(world.partitions[1..3].iter().all(|each| each.owner == Some(0)), "it moved");
    });
}

#[test]
fn nothing_moves_while_a_leader_is_silent() {
    each_world(8, |world| {
        world.heat(0);
        world.run(12);
        world.partitions[7].has_leader = false;
        world.run(60);
        check_abstains(world, "missing_samples");

        world.partitions[7].has_leader = true;
        world.run(30);
        world.check(world.plans.len() == 1, "it did not resume");
    });
}

#[test]
fn samples_from_before_a_gap_are_not_trusted() {
    each_world(8, |world| {
        world.heat(0);
        world.run(12);
        world.run_unobserved(30);
        world.run(10);
        check_is_silent(world);
    });
}

#[test]
fn a_rebalance_starts_the_watch_again() {
    each_world(8, |world| {
        world.heat(0);
        for _ in 0..6 {
            world.run(11);
            world.generation += 1;
        }
        world.is_rebalancing = true;
        world.run(30);
        check_is_silent(world);
        world.check(world.decision().cause == "rebalancing", "it does not say why");
    });
}

#[test]
fn a_rewind_moves_nothing() {
    each_world(8, |world| {
        world.set_rates(|n| if n < 3 { 125.0 } else { 20.0 });
        world.run(40);
        world.partitions[..3].iter_mut().for_each(|each| each.position -= 5000);
        world.run(100);
        check_abstains(world, "offsets_jumped");
    });
}

#[test]
fn skipped_records_are_not_taken_for_capacity() {
    each_world(8, |world| {
        world.obeys = false;
        world.set_rates(|n| if n < 3 { 2000.0 } else { 20.0 });
        world.run(40);
        world.partitions[..3].iter_mut().for_each(|each| each.position += 30_000);
        world.run(40);
        world.check(world.decision().cause == "offsets_jumped", "it was not noticed");
    });
}

#[test]
fn a_lag_under_the_threshold_moves_nothing() {
    each_world(8, |world| {
        world.tuning.min_lag = Duration::from_secs(60);
        world.heat(0);
        world.run(100);
        check_is_silent(world);

        world.run(80);
        world.check(world.plans.len() == 1, "it did not act beyond the threshold");
    });
}
