//! A group of 500 members and 10,000 partitions.

use std::time::{Duration, Instant};

use carril_metadata::Verdict;

use crate::world::World;

#[test]
fn one_plan_relieves_fifty_members_of_five_hundred_at_once() {
    let mut world = World::new(0, &["orders"], 10_000, 500);
    world.obeys = false;
    world.set_rates(|n| if n < 1000 { 37.5 } else { 10.0 });
    world.run(24);

    let (mut planner, began) = (std::mem::take(&mut world.planner), Instant::now());
    let decision = planner.observe(&world.observation(), world.tuning).decision;
    let took = began.elapsed();

    assert_eq!(decision.verdict, Verdict::Move);
    for each in &decision.moves {
        world.partitions[each.partition as usize].owner = each.to[1..].parse().ok();
    }
    assert!(world.peak_load() < 0.9, "the peak is {}", world.peak_load());
    assert!(decision.moves.len() < 800, "{} moves", decision.moves.len());
    // Generous: only a search that has gone quadratic would fail.
    assert!(took < Duration::from_secs(20), "it took {took:?}");
    println!("{} moves in {took:?}", decision.moves.len());
}
