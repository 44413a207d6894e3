//! Taking records back, under readers, jobs and power cuts.

use carril_log::{FirstBatch, LogError};
use carril_wire::{EpochEnd, LeaderEpoch, Offset, Timestamp};

use crate::rig::{BATCH, NOW, Rig, all, bases, builder, contents, file, read, sequenced};

#[test]
fn cut_batches_never_come_back() {
    for seed in 0..50 {
        let mut rig = Rig::new(seed);
        rig.fill_in(1, 25);
        rig.checkpoint();
        rig.log.truncate(Offset(13)).unwrap();
        rig.fill_in(2, 2);
        rig.power_cut();
        assert!((13..=15).contains(&rig.log.end().0) && rig.log.committed() == Offset(13));
        assert_eq!(rig.log.epoch_end(LeaderEpoch(1)).end, Offset(13));
    }
}

#[test]
fn a_file_shrinks_only_when_its_readers_are_gone() {
    let mut rig = Rig::holding(8);
    let held = read(&rig.log, 0, usize::MAX).bytes;
    let late = rig.log.reader(Offset(6), Offset(8), usize::MAX, FirstBatch::Whole).unwrap();
    rig.log.truncate(Offset(3)).unwrap();
    rig.fill_in(1, 2);
    rig.checkpoint();
    assert_eq!(late.read().unwrap().bytes, held[6 * BATCH..]);
    assert_eq!((rig.offsets(), rig.segment_sizes()), (all(0..5), vec![8 * BATCH, 2 * BATCH]));
    drop((held, late));
    rig.checkpoint();
    assert_eq!(rig.segment_sizes(), [3 * BATCH, 2 * BATCH]);
}

#[test]
fn a_reader_never_gets_a_new_file_under_its_segment_s_name() {
    let mut rig = Rig::holding(15);
    rig.crash();
    let reader = rig.log.reader(Offset(10), Offset(15), usize::MAX, FirstBatch::Whole).unwrap();
    rig.log.truncate(Offset(10)).unwrap();
    rig.fill_in(1, 1);
    assert!(matches!(reader.read(), Err(LogError::Stale)));
}

#[test]
fn a_job_from_before_a_truncation_promises_nothing() {
    let mut rig = Rig::holding(2);
    rig.fill(6);
    let finished_late = rig.log.begin_sync().unwrap().run();
    let run_late = rig.log.begin_checkpoint(Offset(8)).unwrap();
    rig.log.truncate(Offset(4)).unwrap();
    rig.fill_in(1, 6);
    rig.log.finish_sync(finished_late).unwrap();
    rig.log.finish_sync(run_late.run()).unwrap();
    assert_eq!(rig.log.synced(), Offset(4));
    rig.crash();
    assert_eq!((rig.offsets(), rig.log.committed()), (all(0..10), Offset(2)));
}

#[test]
fn producers_are_known_as_they_were_before_the_cut_batches() {
    let mut rig = Rig::new(1);
    for sequence in 0..25 {
        rig.append(sequenced(7, 0, sequence)).unwrap();
    }
    rig.log.truncate(Offset(12)).unwrap();
    assert!(rig.append(sequenced(7, 0, 7)).unwrap().duplicate);
    assert!(rig.append(sequenced(7, 0, 13)).is_err());
    assert!(!rig.append(sequenced(7, 0, 12)).unwrap().duplicate);
}

#[test]
fn truncating_below_the_start_empties_the_log() {
    let mut rig = Rig::holding(25);
    rig.log.trim_before(Offset(22));
    rig.log.truncate(Offset(5)).unwrap();
    rig.fill(1);
    rig.crash();
    assert_eq!((rig.log.start(), rig.offsets()), (Offset(5), vec![5]));
    assert_eq!(rig.segment_sizes(), [BATCH]);
}

#[test]
fn a_follower_behind_the_start_learns_what_was_trimmed() {
    let (mut leader, mut follower) = (Rig::new(1), Rig::holding(3));
    leader.fill_in(4, 1);
    leader.append(sequenced(7, 0, 0)).unwrap();
    leader.fill(20);
    leader.log.trim_before(Offset(15));
    leader.checkpoint();
    let (start, state) = leader.log.base_state().run().unwrap();
    assert!(matches!(follower.log.reset(start, &state[1..]), Err(LogError::UnreadableState)));
    follower.log.reset(start, &state).unwrap();
    follower.power_cut();
    assert_eq!(follower.log.position(), EpochEnd { epoch: Some(LeaderEpoch(4)), end: Offset(15) });
    follower.log.append_copied(&contents(&leader.log), NOW).unwrap();
    assert_eq!(follower.offsets(), all(15..22));
    assert_eq!(follower.append(sequenced(7, 0, 0)).unwrap().base, Offset(1));
}

#[test]
fn a_follower_can_start_inside_a_batch() {
    let (mut leader, mut follower, mut pair) = (Rig::holding(4), Rig::new(2), builder(0));
    pair.push(Timestamp(0), None, None);
    leader.append(pair.finish()).unwrap();
    leader.log.trim_before(Offset(5));
    let (start, state) = leader.log.base_state().run().unwrap();
    follower.log.reset(start, &state).unwrap();
    follower.log.append_copied(&contents(&leader.log), NOW).unwrap();
    follower.checkpoint();
    follower.power_cut();
    assert_eq!((follower.log.start(), follower.log.end()), (Offset(5), Offset(6)));
    assert_eq!(bases(&contents(&follower.log)), [4]);
}

#[test]
fn a_job_does_not_vouch_for_what_an_unfinished_truncation_dropped() {
    for seed in 0..10 {
        let mut rig = Rig::new(seed);
        rig.fill(25);
        let job = rig.log.begin_checkpoint(Offset(0)).unwrap();
        rig.disk.limit_space(Some(0));
        assert!(matches!(rig.log.truncate(Offset(5)), Err(LogError::Full(_))));
        rig.disk.limit_space(None);
        rig.log.finish_sync(job.run()).unwrap();
        rig.power_cut();
        rig.scrub();
        assert_eq!(rig.log.damaged_from(), None);
    }
}

#[test]
fn damage_to_a_checkpoint_does_not_repeat_a_truncation() {
    for name in ["checkpoint.0", "checkpoint.1"] {
        let mut rig = Rig::holding(8);
        rig.log.truncate(Offset(3)).unwrap();
        rig.fill(2);
        rig.disk.flip_bit(&file(name), 100).unwrap();
        rig.crash();
        assert_eq!(rig.offsets(), all(0..5));
    }
}
