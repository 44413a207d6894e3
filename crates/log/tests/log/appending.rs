//! Appends, rolls, idempotence and a full disk.

use carril_log::{AppendError, LogConfig, LogError, MAX_PRODUCERS};
use carril_wire::batch::Invalid;
use carril_wire::{EpochEnd, LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::rig::{BATCH, CONFIG, NOW, Rig, all, builder, contents, plain, sequenced};

#[test]
fn segments_roll_by_size_and_age_and_hold_no_padding() {
    let mut rig = Rig::holding(12);
    rig.log.set_config(LogConfig { segment_ms: 50, ..CONFIG });
    assert!(rig.log.is_ready_for(8 * BATCH, Timestamp(NOW.0 + 50)));
    assert!(!rig.log.is_ready_for(8 * BATCH + 1, NOW));
    assert!(!rig.log.is_ready_for(BATCH, Timestamp(NOW.0 + 51)));
    let syncs = rig.disk.syncs();
    rig.log.append(&mut plain(0), LeaderEpoch(0), Timestamp(NOW.0 + 51)).unwrap();
    assert_eq!(rig.segment_sizes(), [10 * BATCH, 2 * BATCH, BATCH]);
    assert_eq!((rig.disk.syncs(), rig.log.size()), (syncs, 13 * BATCH as u64));
}

#[test]
fn a_batch_larger_than_a_segment_gets_its_own() {
    let mut rig = Rig::new(1);
    rig.log.set_config(LogConfig { segment_bytes: 14, ..CONFIG });
    rig.fill(2);
    assert_eq!((rig.segment_sizes(), rig.offsets()), (vec![BATCH, BATCH], all(0..2)));
}

#[test]
fn the_last_five_batches_are_known_as_duplicates_even_after_a_crash() {
    let mut rig = Rig::new(1);
    for sequence in 0..6 {
        rig.append(sequenced(7, 0, sequence)).unwrap();
    }
    rig.crash();
    let retry = rig.append(sequenced(7, 0, 1)).unwrap();
    assert_eq!((retry.base, retry.next, retry.duplicate), (Offset(1), Offset(2), true));
    let too_old = rig.append(sequenced(7, 0, 0));
    assert!(matches!(too_old, Err(AppendError::OutOfOrderSequence { expected: 6, found: 0 })));
    assert_eq!(rig.log.end(), Offset(6));
}

#[test]
fn a_new_producer_epoch_starts_at_zero_and_fences_the_old() {
    let mut rig = Rig::new(1);
    rig.append(sequenced(7, 0, 0)).unwrap();
    let not_at_zero = rig.append(sequenced(7, 1, 1));
    assert!(matches!(not_at_zero, Err(AppendError::OutOfOrderSequence { expected: 0, .. })));
    assert!(!rig.append(sequenced(7, 1, 0)).unwrap().duplicate);
    let fenced = rig.append(sequenced(7, 0, 1));
    assert!(matches!(fenced, Err(AppendError::StaleProducerEpoch { current: 1, found: 0 })));
}

#[test]
fn an_unknown_producer_starts_anywhere_and_sequences_wrap() {
    let mut rig = Rig::new(1);
    rig.append(sequenced(7, 0, i32::MAX)).unwrap();
    assert_eq!(rig.append(sequenced(7, 0, 0)).unwrap().base, Offset(1));
}

#[test]
fn producers_expire_by_the_node_s_clock_and_not_by_their_records() {
    let mut rig = Rig::new(1);
    let mut ancient = builder(5);
    ancient.producer(ProducerId(7), 0, 0);
    let batch = ancient.finish();
    let mut is_duplicate_after = |ms| {
        rig.log.append(&mut batch.clone(), LeaderEpoch(0), Timestamp(NOW.0 + ms)).unwrap().duplicate
    };
    assert_eq!([0, 63_000, 66_000].map(&mut is_duplicate_after), [false, true, false]);
}

#[test]
fn the_producers_that_wrote_longest_ago_make_room() {
    let mut rig = Rig::new(1);
    rig.log.set_config(LogConfig { segment_bytes: 1 << 30, ..CONFIG });
    for producer in (0..=MAX_PRODUCERS as i64).rev() {
        rig.append(sequenced(producer, 0, 0)).unwrap();
    }
    assert!(rig.append(sequenced(MAX_PRODUCERS as i64 / 2, 0, 0)).unwrap().duplicate);
    assert!(!rig.append(sequenced(MAX_PRODUCERS as i64, 0, 0)).unwrap().duplicate);
}

#[test]
fn a_full_disk_leaves_the_log_as_it_was_until_space_returns() {
    let mut rig = Rig::holding(3);
    rig.disk.limit_space(Some(rig.disk.used() + 100));
    assert!(matches!(rig.append(sequenced(7, 0, 0)), Err(AppendError::Log(LogError::Full(_)))));
    assert_eq!((rig.offsets(), rig.segment_sizes()), (all(0..3), vec![3 * BATCH]));
    rig.disk.limit_space(None);
    let appended = rig.append(sequenced(7, 0, 0)).unwrap();
    assert_eq!((appended.base, appended.duplicate), (Offset(3), false));
}

#[test]
fn epochs_end_where_the_next_begins_and_never_fall() {
    let mut rig = Rig::new(1);
    rig.fill_in(2, 3);
    rig.fill_in(5, 4);
    let end_of = |epoch| {
        let EpochEnd { epoch, end } = rig.log.epoch_end(LeaderEpoch(epoch));
        (LeaderEpoch::to_wire(epoch), end.0)
    };
    assert_eq!([1, 2, 4, 5, 9].map(end_of), [(-1, 0), (2, 3), (2, 3), (5, 7), (5, 7)]);
    let epoch_at = |offset| LeaderEpoch::to_wire(rig.log.epoch_at(Offset(offset)));
    assert_eq!([2, 3, 7, 8].map(epoch_at), [2, 5, 5, -1]);
    let stale = rig.log.append(&mut plain(0), LeaderEpoch(4), NOW);
    assert!(matches!(stale, Err(AppendError::StaleLeaderEpoch { .. })));
}

#[test]
fn a_follower_derives_the_leader_s_state_from_copied_batches() {
    let (mut leader, mut follower) = (Rig::holding(15), Rig::new(2));
    leader.fill_in(3, 8);
    leader.append(sequenced(7, 0, 0)).unwrap();
    follower.log.append_copied(&contents(&leader.log), NOW).unwrap();
    assert_eq!(contents(&follower.log), contents(&leader.log));
    assert_eq!(follower.segment_sizes(), leader.segment_sizes());
    assert_eq!(follower.log.epoch_end(LeaderEpoch(2)).end, Offset(15));
    assert!(follower.append(sequenced(7, 0, 0)).unwrap().duplicate);
}

#[test]
fn a_follower_takes_nothing_of_a_copy_with_a_bad_batch() {
    let (bytes, mut follower) = (contents(&Rig::holding(3).log), Rig::holding(1));
    let mut copy = |bytes: &[u8]| follower.log.append_copied(bytes, NOW).unwrap_err();
    let flipped = [&bytes[BATCH..3 * BATCH - 1], &[0xff]].concat();
    assert!(matches!(copy(&flipped), AppendError::Invalid(Invalid::Checksum)));
    assert!(matches!(copy(&bytes[BATCH..3 * BATCH - 1]), AppendError::Invalid(Invalid::Truncated)));
    assert!(matches!(copy(&bytes), AppendError::Misplaced { base: Offset(0), end: Offset(1) }));
    assert_eq!(follower.offsets(), [0]);
}
