//! Which keys are named, and how soon.

use fastrand::Rng;

use crate::rig::{Flow, HOT, Rig, assert_near};

const SINGLE: Flow = Flow { count: 1, gap_ms: 4 };
const ORDINARY: Flow = Flow { count: 100, gap_ms: 20 };
const SELDOM: Flow = Flow { count: 5000, gap_ms: 1000 };
const FLOOD: Flow = Flow { count: 100_000, gap_ms: 50 };
const FLOWS: [Flow; 4] = [SINGLE, ORDINARY, SELDOM, FLOOD];

fn nine_in_ten(offset: u64) -> Option<u64> {
    Some(if offset.is_multiple_of(10) { offset } else { HOT })
}

#[test]
fn a_key_that_jumps_to_nine_tenths_is_named_in_five_seconds_whatever_ran_before() {
    let pasts: [fn(u64) -> Option<u64>; 5] =
        [Some, |_| None, |_| Some(1), |_| Some(HOT), |offset| Some(offset % 32)];
    for seed in 0..160 {
        let (mut rig, pick) = (Rig::new(seed), seed as usize);
        let (before, after) = (FLOWS[pick % 4], FLOWS[pick / 4 % 4]);
        rig.run(before, 2000, pasts[pick % 5]);
        rig.run(after, 5000, nine_in_ten);
        assert_near(rig.share_of(HOT), 0.9, 0.05, (seed, before, after));
        assert_eq!(rig.activity.hot_keys(rig.now).len(), 1, "seed {seed}");
    }
}

#[test]
fn keys_that_repeat_in_step_with_the_sampling_are_not_mistaken() {
    for (seed, period) in (2..=8).flat_map(|period| (1..=12).map(move |seed| (seed, period))) {
        let mut rig = Rig::new(seed);
        rig.run(Flow { count: 128 * seed as i32, gap_ms: 1000 }, 5000, |at| Some(at % period));
        assert_near(rig.share_of(0), 1.0 / period as f32, 0.1, (seed, period));
    }
}

#[test]
fn the_head_of_a_zipf_distribution_is_found_in_order() {
    for seed in 0..20 {
        let (mut rig, mut rng) = (Rig::new(seed), Rng::with_seed(seed + 1000));
        // Key k has the share 1/k - 1/(k+1).
        rig.run(ORDINARY, 5000, |_| Some(rng.f64().recip() as u64));
        for (key, share) in [(1, 0.5), (2, 0.167), (3, 0.083)] {
            assert_near(rig.share_of(key), share, 0.06, (seed, key));
        }
        assert!(rig.activity.hot_keys(rig.now).is_sorted_by(|a, b| a.of_records >= b.of_records));
    }
}

#[test]
fn keys_that_are_all_rare_are_never_named() {
    for seed in 0..40 {
        let (mut rig, mut rng) = (Rig::new(seed), Rng::with_seed(seed + 1000));
        let flow = [Flow { count: 1, gap_ms: 100 }, SINGLE, SELDOM, FLOOD][seed as usize % 4];
        for _ in 0..6 {
            rig.run(flow, 1000, |_| Some(rng.u64(..1000)));
            assert_eq!(rig.activity.hot_keys(rig.now), [], "seed {seed}");
        }
    }
}

#[test]
fn records_without_a_key_count_towards_the_whole_but_are_no_key() {
    let mut rig = Rig::new(1);
    rig.run(ORDINARY, 5000, |_| None);
    assert_eq!(rig.budget.sketches(), 0);
    rig.run(ORDINARY, 5000, |offset| offset.is_multiple_of(4).then_some(HOT));
    assert_near(rig.share_of(HOT), 0.25, 0.05, ());
    let keys = rig.activity.hot_keys(rig.now);
    assert_eq!(keys.len(), 1);
    assert_near(keys[0].of_bytes, 0.266, 0.05, ());
}

#[test]
fn a_single_burst_is_enough() {
    let mut rig = Rig::new(1);
    rig.write(10_000, &mut nine_in_ten);
    rig.pass(1000);
    assert_near(rig.share_of(HOT), 0.9, 0.08, ());
}
