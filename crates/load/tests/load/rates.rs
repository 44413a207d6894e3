//! What a meter reads.

use carril_load::{Meter, Rate, SPAN};
use carril_wire::Timestamp;
use fastrand::Rng;

use crate::rig::{START, assert_near};

/// Sends 1,000 records a second in batches `gap_ms` apart, and reads the meter all along.
fn worst_error(seed: u64, gap_ms: i64, jitter_ms: i64) -> f32 {
    let (mut rng, mut meter, mut worst) = (Rng::with_seed(seed), Meter::default(), 0.0_f32);
    let start = START.0 + rng.i64(0..1000);
    for due in (start..start + 15_000).step_by(gap_ms as usize) {
        let sent = due + rng.i64(0..=jitter_ms);
        meter.add(Timestamp(sent), gap_ms as u64, 1);
        let read = meter.rate(Timestamp(rng.i64(sent..due + gap_ms))).records;
        if due > start + 5_000 {
            worst = worst.max((read / 1000.0 - 1.0).abs());
        }
    }
    worst
}

#[test]
fn one_large_batch_a_second_reads_as_a_steady_rate() {
    (0..200).for_each(|seed| assert_near(worst_error(seed, 1000, 50), 0.0, 0.02, seed));
}

#[test]
fn so_do_batches_at_any_shorter_or_slightly_longer_interval() {
    for gap_ms in (5..1200).step_by(7) {
        assert_near(worst_error(gap_ms as u64, gap_ms, 0), 0.0, 0.04, gap_ms);
    }
}

#[test]
fn records_bytes_and_requests_are_counted_apart() {
    let mut meter = Meter::default();
    (0..100).for_each(|step| meter.add(Timestamp(START.0 + step * 50), 3, 700));
    let rate = meter.rate(Timestamp(START.0 + 5000));
    for (found, expected) in [(rate.requests, 20.0), (rate.records, 60.0), (rate.bytes, 14_000.0)] {
        assert_near(found, expected, expected / 1000.0, rate);
    }
}

#[test]
fn a_rate_falls_to_zero_with_no_event_to_drive_it() {
    for now in (0..1000).map(|ms| Timestamp(START.0 + ms)) {
        let mut meter = Meter::default();
        meter.add(now, 1_000_000, 1);
        assert!(meter.rate(Timestamp(now.0 + 2000)).records > 300_000.0);
        assert_eq!(meter.rate(now + SPAN), Rate::default());
    }
}

#[test]
fn an_event_that_is_dated_a_little_early_still_counts() {
    let mut meter = Meter::default();
    meter.add(START, 30, 1);
    meter.add(Timestamp(START.0 - 300), 30, 1);
    assert_near(meter.rate(Timestamp(START.0 + 2000)).records, 20.0, 0.01, ());
}
