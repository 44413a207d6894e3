//! The rate of a committed offset.

use carril_load::Pace;
use carril_wire::{Offset, Timestamp};

use crate::rig::assert_near;

/// Commits every `gap` seconds from second `from` to `to`, having read 100 records a second.
fn read(pace: &mut Pace, from: i64, to: i64, gap: i64) {
    for second in (from..=to).step_by(gap as usize) {
        pace.note(Offset(second * 100), Timestamp(second * 1000));
    }
}

fn new() -> Pace {
    Pace::new(Offset(0), Timestamp(0))
}

#[test]
fn the_rate_is_the_same_at_any_moment_between_commits() {
    for gap in [1, 5, 17, 60, 300] {
        let mut pace = new();
        for commit in (1..20).map(|count| count * gap) {
            read(&mut pace, commit, commit, 1);
            for second in commit..=commit + gap {
                assert_near(pace.rate(Timestamp(second * 1000)), 100.0, 0.01, (gap, second));
            }
        }
    }
}

#[test]
fn a_reader_that_commits_the_same_offset_again_has_stopped() {
    let mut pace = new();
    read(&mut pace, 0, 60, 5);
    pace.note(Offset(6000), Timestamp(73_000));
    assert_eq!(pace.rate(Timestamp(74_000)), 0.0);
}

#[test]
fn a_change_of_pace_shows_in_full_within_twenty_seconds() {
    let mut pace = new();
    read(&mut pace, 0, 61, 1);
    (1..=20).for_each(|step| pace.note(Offset(6100 + step), Timestamp(61_000 + step * 1000)));
    assert_near(pace.rate(Timestamp(81_000)), 1.0, 0.01, ());
}

#[test]
fn a_long_pause_is_forgotten_two_commits_later() {
    let mut pace = new();
    read(&mut pace, 0, 60, 5);
    pace.note(Offset(6500), Timestamp(900_000));
    pace.note(Offset(7000), Timestamp(905_000));
    assert_near(pace.rate(Timestamp(905_000)), 100.0, 0.01, ());
}

#[test]
fn a_rewind_or_a_negative_offset_is_no_consumption() {
    let mut pace = new();
    read(&mut pace, 0, 60, 5);
    for (second, offset) in (61..).zip([10, i64::MIN, -1, i64::MAX]) {
        pace.note(Offset(offset), Timestamp(second * 1000));
        assert_eq!(pace.rate(Timestamp(second * 1000)), 0.0);
    }
}
