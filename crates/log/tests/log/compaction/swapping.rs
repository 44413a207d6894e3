//! Replacing segments, under readers and faults.

use carril_disk::{Disk, read_file};
use carril_log::{FirstBatch, LogError};
use carril_wire::Offset;

use super::PASS;
use crate::rig::{Rig, file, read, segment};

const COMPACTED: &str = "a36 b37 c38 d39";
const CHECKPOINT: &str = "4c7ce4400200000028\
    03000004020004820180897a80897a0404000101010000000000000000000400010480897a010000";

/// Four segments that become one.
fn written(seed: u64) -> Rig {
    let mut rig = Rig::new(seed);
    (0..10).for_each(|_| rig.write("a b c d"));
    rig
}

fn check_recovered(rig: &mut Rig) {
    rig.scrub();
    assert_eq!((rig.log.damaged_from(), rig.files(".compacted")), (None, vec![]));
    assert!(rig.table().ends_with(COMPACTED));
    rig.compact(PASS);
    assert_eq!((rig.table(), rig.segment_sizes().len()), (COMPACTED.into(), 2));
}

#[test]
fn a_crash_or_a_power_cut_at_any_step_loses_nothing() {
    for seed in 0..6 {
        let is_done_after = |changes: &u32| {
            let mut rig = written(seed);
            let pass = rig.begin(PASS);
            rig.disk.halt_after(*changes);
            let outcome = rig.finish(pass);
            if seed % 2 == 0 {
                rig.crash();
            }
            rig.power_cut();
            check_recovered(&mut rig);
            outcome.is_ok()
        };
        assert!((0..200).find(is_done_after) > Some(20));
    }
}

#[test]
fn a_full_disk_ends_a_pass_and_leaves_no_draft() {
    let mut rig = written(1);
    let pass = rig.begin(PASS);
    rig.disk.limit_space(Some(rig.disk.used() + 100));
    assert!(matches!(rig.finish(pass), Err(LogError::Full(_))));
    rig.disk.limit_space(None);
    check_recovered(&mut rig);
}

#[test]
fn either_checkpoint_alone_knows_of_a_swap() {
    for name in ["checkpoint.0", "checkpoint.1"] {
        let mut rig = written(1);
        let mut pass = rig.begin(PASS);
        while rig.segment_sizes().len() > 2 {
            rig.step(&mut pass, Offset(40)).unwrap();
        }
        rig.disk.flip_bit(&file(name), 100).unwrap();
        rig.crash();
        check_recovered(&mut rig);
    }
}

#[test]
fn a_reader_keeps_its_bytes_or_is_told_to_ask_again() {
    let mut rig = written(1);
    let held = read(&rig.log, 0, usize::MAX).bytes;
    let (before, late) =
        (held.to_vec(), rig.log.reader(Offset(0), Offset(9), 1, FirstBatch::Whole));
    rig.compact(PASS);
    assert_eq!(held, before);
    assert!(matches!(late.unwrap().read(), Err(LogError::Stale)));
}

#[test]
fn a_segment_with_nothing_to_remove_is_not_copied() {
    let mut rig = written(1);
    rig.compact(PASS);
    let before = rig.disk.open(&segment(0)).unwrap();
    rig.compact(PASS);
    before.truncate(0).unwrap();
    assert_eq!(rig.segment_sizes(), [0, 0]);
}

#[test]
fn the_checkpoint_of_a_compacted_log_keeps_its_bytes() {
    let mut rig = Rig::new(1);
    rig.write("a A");
    rig.compact(PASS);
    let bytes = read_file(&rig.disk, &file("checkpoint.1")).unwrap().unwrap();
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, CHECKPOINT);
}
