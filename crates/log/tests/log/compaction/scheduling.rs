//! When compaction is due.

use carril_log::{Backlog, CompactionPolicy, Pass};
use carril_wire::{EpochEnd, LeaderEpoch, Offset, Timestamp};

use super::{PASS, POLICY};
use crate::rig::{NOW, Rig};

fn backlog(rig: &mut Rig, policy: CompactionPolicy, after_ms: i64) -> Backlog {
    let now = Timestamp(NOW.0 + after_ms);
    rig.log.roll_for_compaction(&policy, now);
    rig.log.backlog(&policy, rig.log.end(), now)
}

/// Three compacted records, and one in the active segment.
fn mostly_clean() -> Rig {
    let mut rig = Rig::new(1);
    rig.write("a b c");
    rig.compact(PASS);
    rig.write("a");
    rig
}

#[test]
fn a_pass_is_due_at_the_dirty_ratio_and_a_clean_log_has_no_deadline() {
    let mut rig = mostly_clean();
    let idle = Backlog { bytes: 0, is_due: false, expired: None, deadline: None };
    assert_eq!(backlog(&mut rig, POLICY, 0), idle);
    rig.roll();
    let is_due_at = |min_dirty_ratio| {
        backlog(&mut rig, CompactionPolicy { min_dirty_ratio, ..POLICY }, 0).is_due
    };
    assert_eq!([0.3, 0.2].map(is_due_at), [false, true]);
}

#[test]
fn the_maximum_lag_closes_a_quiet_segment_and_overrides_the_ratio() {
    let (mut rig, policy) = (mostly_clean(), CompactionPolicy { max_lag_ms: 50, ..POLICY });
    let early = backlog(&mut rig, policy, 49);
    assert_eq!((early.is_due, early.deadline), (false, Some(Timestamp(NOW.0 + 50))));
    assert!(backlog(&mut rig, policy, 50).is_due);
}

#[test]
fn the_minimum_lag_keeps_young_segments_out() {
    let policy = CompactionPolicy { min_lag_ms: 50, min_dirty_ratio: 0.0, ..POLICY };
    let mut rig = mostly_clean();
    rig.compact(Pass { policy, ..PASS });
    assert_eq!(rig.table(), "a0 b1 c2 a3");
    let early = backlog(&mut rig, policy, 49);
    assert_eq!((early.is_due, early.deadline), (false, Some(Timestamp(NOW.0 + 50))));
    assert!(backlog(&mut rig, policy, 50).is_due);
}

#[test]
fn a_tombstone_s_retention_counts_from_its_first_pass() {
    let (mut rig, policy) = (Rig::new(1), CompactionPolicy { delete_retention_ms: 50, ..POLICY });
    rig.write("a A b");
    (0..2).for_each(|_| rig.compact(Pass { policy, ..PASS }));
    rig.power_cut();
    let early = backlog(&mut rig, policy, 49);
    assert_eq!((rig.table(), early.expired), ("A1 b2".into(), None));
    assert_eq!(early.deadline, Some(Timestamp(NOW.0 + 50)));
    assert_eq!(backlog(&mut rig, policy, 50).expired.unwrap().until.end, Offset(2));
}

#[test]
fn a_tail_that_outweighs_the_rest_is_closed_early() {
    let policy = CompactionPolicy { max_tail_bytes: Some(100), ..POLICY };
    let mut rig = mostly_clean();
    assert_eq!(backlog(&mut rig, policy, 0).bytes, 0);
    rig.write("a a");
    assert!(backlog(&mut rig, policy, 0).is_due);
}

#[test]
fn another_replica_s_question_makes_a_pass_due_if_it_is_about_the_same_records() {
    let until = |epoch| EpochEnd { epoch: Some(LeaderEpoch(epoch)), end: Offset(4) };
    let mut rig = mostly_clean();
    assert_eq!(rig.log.compact_up_to(until(1)), Offset(0));
    assert!(!backlog(&mut rig, POLICY, 0).is_due);
    assert_eq!(rig.log.compact_up_to(until(0)), Offset(3));
    assert!(backlog(&mut rig, POLICY, 0).is_due);
    rig.compact(PASS);
    assert_eq!(rig.log.compact_up_to(until(0)), Offset(4));
}
