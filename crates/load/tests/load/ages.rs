//! When a timeline says that a record arrived.

use allocation_counter::measure;
use carril_load::Timeline;
use carril_wire::{Offset, Timestamp};
use fastrand::Rng;

use crate::rig::START;

fn at(ms: i64) -> Timestamp {
    Timestamp(START.0 + ms)
}

/// Appends ten records after each gap. Returns the true and the reported age of each batch, in ms.
fn ages(gaps: impl Iterator<Item = i64>) -> Vec<(i64, i64)> {
    let (mut timeline, mut times, mut now) = (Timeline::new(START), Vec::new(), START);
    for (base, gap) in (0..).step_by(10).zip(gaps) {
        now.0 += gap;
        timeline.note(Offset(base)..Offset(base + 10), now);
        times.push((Offset(base + 5), now));
    }
    let both =
        |(offset, time): (_, Timestamp)| (now.0 - time.0, now.0 - timeline.arrival(offset).0);
    times.into_iter().map(both).collect()
}

#[test]
fn steady_traffic_is_dated_closely_however_old() {
    for (real, reported) in ages(std::iter::repeat_n(100, 100_000)) {
        assert!(real.abs_diff(reported) <= 250, "{reported} ms for {real}");
    }
}

#[test]
fn the_error_after_hours_of_irregular_traffic_is_a_part_of_the_age() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        for (real, reported) in ages((0..5000).map(|_| rng.i64(1..60_000) >> rng.u8(..16))) {
            assert!(
                (real - reported).abs() <= 250 + real / 3,
                "{reported} for {real}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_pause_does_not_blur_the_records_around_it() {
    assert_eq!(
        ages([0, 3_600_000, 1000].into_iter()),
        [(3_601_000, 3_601_000), (1000, 1000), (0, 0)]
    );
}

#[test]
fn records_from_before_the_log_was_opened_count_from_then() {
    let mut timeline = Timeline::new(START);
    timeline.note(Offset(50)..Offset(60), at(9000));
    assert_eq!([49, 50].map(|offset| timeline.arrival(Offset(offset))), [START, at(9000)]);
}

#[test]
fn records_that_replace_truncated_ones_have_their_own_time() {
    let mut timeline = Timeline::new(START);
    for (base, ms) in [(0, 1000), (10, 2000), (20, 3000), (10, 9000)] {
        timeline.note(Offset(base)..Offset(base + 10), at(ms));
    }
    assert_eq!(
        [9, 10, 19].map(|offset| timeline.arrival(Offset(offset))),
        [1000, 9000, 9000].map(at)
    );
}

#[test]
fn its_memory_is_bounded() {
    let mut timeline = Timeline::new(START);
    let note = |second| timeline.note(Offset(second)..Offset(second + 1), at(second * 1000));
    assert!(measure(|| (0..10_000).for_each(note)).bytes_current < 1200);
}
