//! What measuring may cost.

use std::sync::Arc;

use allocation_counter::measure;
use carril_load::{KeyBudget, MAX_SKETCHES};

use crate::rig::{Flow, HOT, Rig, START};

/// The most memory that it held, and the allocations, for ten million records.
fn cost_of(distinct_keys: u64) -> (u64, u64) {
    let (mut rig, flow) = (Rig::new(1), Flow { count: 1000, gap_ms: 20 });
    let cost = measure(|| rig.run(flow, 200_000, |offset| Some(offset % distinct_keys)));
    assert_eq!(rig.written, 10_000_000);
    assert_eq!(rig.activity.hot_keys(rig.now), []);
    (cost.bytes_max, cost.count_total)
}

#[test]
fn ten_million_distinct_keys_take_no_more_memory_than_a_thousand() {
    let on_new_thread = |keys| std::thread::spawn(move || cost_of(keys)).join().unwrap();
    let (few, many) = (on_new_thread(1000), on_new_thread(10_000_000));
    assert_eq!(many, few);
    assert!(many.0 < 40 << 10 && many.1 < 12, "{many:?}");
}

#[test]
fn the_draws_in_a_second_do_not_grow_with_the_rate() {
    for count in [10, 1000, 1_000_000] {
        let (mut rig, flow) = (Rig::new(1), Flow { count, gap_ms: 10 });
        rig.run(flow, 1000, Some);
        let at_first = rig.drawn;
        rig.run(flow, 10_000, Some);
        assert!((2000..3000).contains(&(rig.drawn - at_first)), "{} at {count}", rig.drawn);
    }
}

#[test]
fn a_slow_partition_is_not_sampled() {
    let mut rig = Rig::new(1);
    rig.run(Flow { count: 1, gap_ms: 300 }, 60_000, |_| Some(HOT));
    assert_eq!((rig.drawn, rig.budget.sketches()), (0, 0));
}

#[test]
fn an_idle_partition_holds_no_memory() {
    let mut rig = Rig::new(1);
    let mut burst_and_rest = || {
        rig.write(1000, &mut Some);
        rig.activity.count_read(rig.now, 1, 1);
        assert_eq!(rig.budget.sketches(), 1);
        rig.pass(5000);
        assert!(rig.activity.is_idle() && rig.budget.sketches() == 0);
    };
    // The first leaves the thread its buffer.
    burst_and_rest();
    assert_eq!(measure(burst_and_rest).bytes_current, 0);
    assert_eq!(measure(|| drop(rig.activity.sample(rig.now, &rig.budget))).count_total, 0);
}

#[test]
fn a_sketch_goes_when_keys_are_turned_off() {
    let mut rig = Rig::new(1);
    rig.write(1000, &mut Some);
    rig.budget.set_enabled(false);
    rig.pass(1000);
    assert_eq!((rig.budget.sketches(), rig.activity.is_idle()), (0, false));
}

#[test]
fn a_crowded_node_keeps_its_sketches_for_the_busiest_partitions() {
    let budget = Arc::<KeyBudget>::default();
    let new = |seed| Rig { now: START, ..Rig::sharing(seed, budget.clone()) };
    let mut rigs: Vec<_> = (0..MAX_SKETCHES as u64 + 200).map(new).collect();
    let latecomer = rigs.len() - 1;
    for second in 0..8 {
        for (index, rig) in rigs.iter_mut().enumerate() {
            let count = if index == latecomer && second >= 5 { 5000 } else { 20 + index % 10 };
            rig.write(count as i32, &mut |_| Some(HOT));
        }
        assert!((MAX_SKETCHES / 2..=MAX_SKETCHES).contains(&budget.sketches()));
        budget.ration(rigs.iter().filter_map(|rig| rig.activity.demand(rig.now)).collect());
        rigs.iter_mut().for_each(|rig| rig.pass(1000));
    }
    assert_eq!(rigs[latecomer].share_of(HOT), 1.0);
    assert!(budget.sketches() < MAX_SKETCHES, "no room is left for the next one");
}
