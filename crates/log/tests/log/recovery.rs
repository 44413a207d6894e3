//! Syncs, checkpoints, and what is left after a crash or a power cut.

use std::io::IoSlice;

use carril_disk::Disk;
use carril_log::{AppendError, LogError, Recovery};
use carril_wire::Offset;

use crate::rig::{BATCH, Rig, all, file, plain, segment, sequenced};

#[test]
fn opening_reads_only_what_lies_past_the_recovery_point() {
    let mut rig = Rig::holding(25);
    rig.fill(7);
    rig.flip(22, 1000);
    rig.crash();
    assert_eq!(rig.recovery, Recovery { scanned_bytes: 7 * BATCH as u64, ..Recovery::default() });
    assert_eq!([rig.log.end(), rig.log.synced(), rig.log.committed()], [32, 25, 25].map(Offset));
}

#[test]
fn a_sync_covers_new_segments_and_a_new_folder() {
    for seed in 0..30 {
        let mut rig = Rig::new(seed);
        rig.fill(25);
        rig.sync();
        assert!(rig.log.synced() == Offset(25) && rig.log.begin_sync().is_none());
        rig.power_cut();
        assert_eq!(rig.offsets(), all(0..25));
    }
}

#[test]
fn a_power_cut_leaves_a_prefix_of_the_unsynced_batches() {
    let ends = (0..100).map(|seed| {
        let mut rig = Rig::new(seed);
        rig.fill(25);
        rig.power_cut();
        assert_eq!((rig.offsets(), rig.recovery.damaged_from), (all(0..rig.log.end().0), None));
        rig.log.end().0
    });
    assert!(ends.filter(|end| (1..25).contains(end)).count() > 5);
}

#[test]
fn a_torn_tail_is_cut_and_kept_and_never_shows_behind_new_batches() {
    let mut rig = Rig::holding(3);
    rig.fill(9);
    rig.flip(4, 1000);
    rig.crash();
    assert_eq!((rig.recovery.torn_bytes, rig.recovery.damaged_from), (8 * BATCH as u64, None));
    assert_eq!(rig.bytes_set_aside(), 8 * BATCH);
    rig.fill(1);
    rig.crash();
    assert_eq!((rig.offsets(), rig.recovery.torn_bytes), (all(0..5), 0));
}

#[test]
fn a_log_with_a_torn_tail_opens_on_a_full_disk() {
    let mut rig = Rig::holding(3);
    let junk = [IoSlice::new(b"half a batch")];
    rig.disk.open(&segment(0)).unwrap().write_at(&junk, 3 * BATCH as u64).unwrap();
    rig.disk.limit_space(Some(rig.disk.used()));
    rig.crash();
    assert_eq!(rig.offsets(), all(0..3));
    assert!(matches!(rig.append(plain(0)), Err(AppendError::Log(LogError::Full(_)))));
    rig.disk.limit_space(None);
    assert_eq!(rig.append(plain(0)).unwrap().base, Offset(3));
}

#[test]
fn a_failed_sync_is_never_retried() {
    let mut rig = Rig::holding(3);
    rig.fill(1);
    let (first, second) = (rig.log.begin_sync().unwrap(), rig.log.begin_sync().unwrap());
    rig.disk.fail_syncs(1);
    for result in [first.run(), second.run()] {
        assert!(matches!(rig.log.finish_sync(result), Err(LogError::Failed(_))));
    }
    assert!(rig.log.failure().is_some() && rig.log.begin_checkpoint(Offset(4)).is_none());
    assert!(matches!(rig.append(plain(0)), Err(AppendError::Log(LogError::Failed(_)))));
    assert_eq!((rig.log.synced(), rig.offsets()), (Offset(3), all(0..4)));
}

#[test]
fn a_checkpoint_without_space_syncs_the_records_and_is_tried_again() {
    let mut rig = Rig::new(1);
    rig.fill(3);
    rig.disk.limit_space(Some(rig.disk.used()));
    let job = rig.log.begin_checkpoint(Offset(2)).unwrap();
    assert!(matches!(rig.log.finish_sync(job.run()), Err(LogError::Full(_))));
    assert_eq!((rig.log.synced(), rig.log.committed()), (Offset(3), Offset(0)));
    rig.disk.limit_space(None);
    rig.checkpoint();
    assert!(rig.log.committed() == Offset(3) && !rig.log.is_dirty(Offset(3)));
}

#[test]
fn a_sync_takes_one_fsync_and_a_checkpoint_two() {
    let mut rig = Rig::holding(1);
    let mut cost = |step: fn(&mut Rig)| {
        let before = rig.disk.syncs();
        rig.fill(1);
        step(&mut rig);
        rig.disk.syncs() - before
    };
    cost(Rig::checkpoint);
    assert_eq!([cost(Rig::sync), cost(Rig::checkpoint)], [1, 2]);
}

#[test]
fn a_damaged_checkpoint_gives_way_to_the_one_before() {
    let mut rig = Rig::holding(12);
    rig.fill(3);
    rig.checkpoint();
    rig.disk.flip_bit(&file("checkpoint.1"), 100).unwrap();
    rig.crash();
    assert_eq!((rig.offsets(), rig.log.committed()), (all(0..15), Offset(12)));
}

#[test]
fn the_segments_alone_are_enough_to_rebuild_all_else() {
    let mut rig = Rig::holding(15);
    rig.fill_in(4, 10);
    rig.append(sequenced(7, 0, 0)).unwrap();
    rig.log.trim_before(Offset(10));
    rig.checkpoint();
    let is_derived = |name: &String| !name.ends_with(".log") && !name.ends_with(".topic");
    for name in rig.files("").into_iter().map(|(name, _)| name).filter(is_derived) {
        rig.disk.remove(&file(&name)).unwrap();
    }
    let position = rig.log.position();
    rig.crash();
    assert_eq!((rig.offsets(), rig.log.position()), (all(10..26), position));
    assert!(rig.append(sequenced(7, 0, 0)).unwrap().duplicate);
}
