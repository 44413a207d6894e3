//! The zeros behind a busy segment's last batch.

use std::io::IoSlice;

use carril_disk::{Disk, MemoryDisk};
use carril_log::{AppendError, Log, LogConfig, LogError};
use carril_wire::Offset;

use crate::rig::{CONFIG, Rig, all, plain, segment, weighing};

const STEP: usize = 256 << 10;
const SMALL: usize = 20_000;
const ROOMY: LogConfig = LogConfig { segment_bytes: 8 * STEP as u64, ..CONFIG };

/// Two batches, of which the second was padded.
fn padded(seed: u64) -> Rig {
    let mut rig = Rig::open(MemoryDisk::new(seed), ROOMY);
    for bytes in [4 * STEP, SMALL] {
        rig.append(weighing(bytes)).unwrap();
    }
    assert_eq!(rig.segment_sizes(), [5 * STEP]);
    rig
}

fn flaws(rig: &Rig) -> usize {
    Log::verify(&rig.store, "t-0", &mut |_| {}).unwrap().flaws.len()
}

#[test]
fn a_quiet_log_and_tiny_or_large_batches_get_none() {
    for sizes in [[SMALL, SMALL], [4 * STEP, 100], [4 * STEP, STEP]] {
        let mut rig = Rig::open(MemoryDisk::new(1), ROOMY);
        sizes.into_iter().for_each(|bytes| _ = rig.append(weighing(bytes)).unwrap());
        assert_eq!(rig.segment_sizes(), [rig.log.size() as usize], "{sizes:?}");
    }
}

#[test]
fn smaller_batches_get_less_and_a_crash_tears_none_of_it() {
    for (bytes, step) in [(3_000, STEP / 4), (10_000, STEP / 2), (100_000, STEP)] {
        let mut rig = Rig::open(MemoryDisk::new(1), ROOMY);
        [4 * STEP, bytes].into_iter().for_each(|bytes| _ = rig.append(weighing(bytes)).unwrap());
        assert_eq!(rig.segment_sizes(), [4 * STEP + step]);
        rig.crash();
        assert_eq!((rig.offsets(), rig.recovery.torn_bytes), (all(0..2), 0));
    }
}

#[test]
fn it_is_no_torn_tail_and_the_segment_goes_on_after_a_crash() {
    let mut rig = padded(1);
    assert_eq!(flaws(&rig), 0);
    for end in 2..5 {
        rig.crash();
        assert_eq!((rig.offsets(), rig.recovery.torn_bytes), (all(0..end), 0));
        assert_eq!((rig.segment_sizes(), rig.bytes_set_aside()), (vec![5 * STEP], 0));
        rig.append(weighing(SMALL)).unwrap();
        rig.checkpoint();
    }
}

#[test]
fn anything_else_among_the_zeros_is_a_torn_tail() {
    let mut rig = padded(1);
    let last = 5 * STEP as u64 - 1;
    rig.disk.open(&segment(0)).unwrap().write_at(&[IoSlice::new(&[1])], last).unwrap();
    assert_eq!(flaws(&rig), 1);
    rig.crash();
    assert_eq!(rig.recovery.torn_bytes, 5 * STEP as u64 - rig.log.size());
    assert_eq!(rig.offsets(), all(0..2));
}

#[test]
fn a_crash_after_a_roll_keeps_the_later_segment_and_a_checkpoint_cuts_the_zeros() {
    for crashes in [false, true] {
        let mut rig = padded(1);
        rig.append(weighing(5 * STEP)).unwrap();
        if crashes {
            rig.crash();
        }
        assert_eq!((rig.offsets(), rig.recovery.torn_bytes), (all(0..3), 0));
        rig.checkpoint();
        assert_eq!(rig.segment_sizes().iter().sum::<usize>() as u64, rig.log.size());
    }
}

#[test]
fn what_was_synced_over_durable_zeros_survives_a_power_cut() {
    for seed in 0..20 {
        let mut rig = padded(seed);
        rig.checkpoint();
        rig.append(weighing(SMALL)).unwrap();
        rig.sync();
        rig.fill(20);
        rig.power_cut();
        assert!(rig.log.end() >= Offset(3) && rig.recovery.damaged_from.is_none());
        let end = rig.append(plain(0)).unwrap().next.0;
        rig.crash();
        assert_eq!((rig.offsets(), rig.recovery.torn_bytes), (all(0..end), 0));
    }
}

#[test]
fn it_is_shed_on_request_while_a_reader_holds_the_last_batch() {
    let mut rig = padded(1);
    assert!(rig.log.has_slack() && !rig.log.is_resting());
    rig.checkpoint();
    assert!(rig.log.is_resting());
    let held = crate::rig::read(&rig.log, 1, usize::MAX);
    rig.log.shed_slack().unwrap();
    assert_eq!((rig.segment_sizes(), rig.log.has_slack()), (vec![rig.log.size() as usize], false));
    assert_eq!(held.next, Offset(2));
}

#[test]
fn a_batch_that_fits_the_disk_only_without_it_is_stored() {
    let mut rig = Rig::open(MemoryDisk::new(1), ROOMY);
    rig.append(weighing(4 * STEP)).unwrap();
    rig.disk.limit_space(Some(rig.disk.used() + 3 * SMALL as u64 / 2));
    rig.append(weighing(SMALL)).unwrap();
    assert!(matches!(rig.append(weighing(SMALL)), Err(AppendError::Log(LogError::Full(_)))));
    assert_eq!((rig.offsets(), rig.segment_sizes()), (all(0..2), vec![rig.log.size() as usize]));
}
