//! Letting old records go.

use carril_log::{LogConfig, LogError};
use carril_wire::{Offset, Timestamp};

use crate::rig::{BATCH, CONFIG, Rig, all, bases, read, sequenced};

#[test]
fn segments_expire_by_their_latest_record_but_never_past_the_watermark() {
    let mut rig = Rig::holding(25);
    assert_eq!(rig.log.retention_deadline(), None);
    rig.log.set_config(LogConfig { retention_ms: Some(100), ..CONFIG });
    let due =
        |now, committed| Offset::to_wire(rig.log.retention_due(Timestamp(now), Offset(committed)));
    assert_eq!([due(109, 25), due(110, 25), due(500, 24), due(500, 25)], [-1, 10, 20, 25]);
    assert_eq!(rig.log.retention_deadline(), Some(Timestamp(110)));
    rig.log.trim_before(Offset(25));
    assert_eq!(rig.log.retention_deadline(), None);
    assert_eq!(rig.log.retention_due(Timestamp(500), Offset(25)), None);
}

#[test]
fn retention_by_size_keeps_at_least_the_limit() {
    let mut rig = Rig::holding(25);
    let due = |batches: u64| {
        rig.log.set_config(LogConfig { retention_bytes: Some(batches * BATCH as u64), ..CONFIG });
        Offset::to_wire(rig.log.retention_due(Timestamp(0), Offset(25)))
    };
    assert_eq!([16, 15, 5, 0].map(due), [-1, 10, 20, 25]);
}

#[test]
fn a_trim_is_durable_and_deletes_whole_segments_once_its_checkpoint_has_run() {
    let mut rig = Rig::holding(25);
    let held = read(&rig.log, 0, BATCH);
    rig.log.trim_before(Offset(13));
    assert_eq!((rig.offsets(), rig.log.durable_start()), (all(13..25), Offset(0)));
    rig.checkpoint();
    assert_eq!((rig.log.durable_start(), bases(&held.bytes)), (Offset(13), vec![0]));
    rig.power_cut();
    assert_eq!((rig.offsets(), rig.segment_sizes()), (all(13..25), vec![10 * BATCH, 5 * BATCH]));
}

#[test]
fn producers_and_offsets_outlive_all_records() {
    let mut rig = Rig::holding(12);
    rig.append(sequenced(7, 0, 0)).unwrap();
    let position = rig.log.position();
    rig.log.trim_before(Offset(13));
    rig.checkpoint();
    rig.power_cut();
    assert_eq!((rig.segment_sizes(), rig.log.position()), (vec![0], position));
    assert_eq!(rig.append(sequenced(7, 0, 0)).unwrap().base, Offset(12));
    assert!(rig.append(sequenced(7, 0, 2)).is_err());
}

#[test]
fn a_full_disk_can_be_trimmed() {
    let mut rig = Rig::holding(25);
    rig.disk.limit_space(Some(rig.disk.used()));
    rig.log.trim_before(Offset(25));
    rig.checkpoint();
    rig.fill(3);
    rig.crash();
    assert_eq!(rig.offsets(), all(25..28));
}

#[test]
fn a_trim_frees_space_even_if_its_checkpoint_finds_none() {
    let mut rig = Rig::holding(25);
    rig.disk.limit_space(Some(0));
    rig.log.trim_before(Offset(20));
    let job = rig.log.begin_checkpoint(Offset(25)).unwrap();
    assert!(matches!(rig.log.finish_sync(job.run()), Err(LogError::Full(_))));
    assert_eq!(rig.segment_sizes(), [5 * BATCH]);
    rig.crash();
    rig.disk.limit_space(None);
    rig.crash();
    assert_eq!((rig.recovery.damaged_from, rig.offsets()), (None, all(20..25)));
}

#[test]
fn a_trim_whose_checkpoint_a_crash_left_unsynced_is_not_taken_for_durable() {
    for (seed, changes) in (0..30).flat_map(|seed| (0..8).map(move |changes| (seed, changes))) {
        let mut rig = Rig::new(seed);
        for count in [20, 5] {
            rig.fill(count);
            rig.checkpoint();
        }
        rig.log.trim_before(Offset([3, 13][seed as usize % 2]));
        rig.disk.halt_after(changes);
        drop(rig.log.begin_checkpoint(Offset(25)).unwrap().run());
        rig.crash();
        let promised = rig.log.durable_start();
        rig.power_cut();
        assert!(rig.log.start() >= promised && rig.recovery.damaged_from.is_none());
    }
}
