//! Damage to synced records is found, reported, and never cut in silence.

use std::io::IoSlice;
use std::path::Path;

use carril_disk::Disk;
use carril_log::{FirstBatch, LogError};
use carril_wire::batch::BatchBuilder;
use carril_wire::{LeaderEpoch, Offset, Timestamp};

use crate::rig::{BATCH, NOW, Rig, all, bases, contents, file, plain, read, seeds, segment};

fn damaged_at(offset: i64, bit: u64) -> Rig {
    let mut rig = Rig::holding(25);
    rig.flip(offset, bit);
    rig.crash();
    rig.scrub();
    rig
}

fn all_but(lost: &[i64]) -> Vec<i64> {
    (0..25).filter(|offset| !lost.contains(offset)).collect()
}

#[test]
fn any_flipped_bit_costs_exactly_its_batch() {
    for bit in (0..70 * 8).chain([BATCH as u64 * 8 - 1]) {
        let offset = [0, 13, 19, 24][bit as usize % 4];
        let mut rig = damaged_at(offset, bit);
        assert_eq!(rig.log.damaged_from(), Some(Offset(offset)), "bit {bit}");
        rig.log.accept_damage().unwrap();
        rig.power_cut();
        assert_eq!((rig.offsets(), rig.log.end()), (all_but(&[offset]), Offset(25)), "bit {bit}");
        assert_eq!(rig.bytes_set_aside(), BATCH);
    }
}

#[test]
fn a_read_stops_before_damage_and_reports_it() {
    let mut rig = Rig::holding(25);
    rig.flip(13, 1000);
    rig.crash();
    assert_eq!(bases(&read(&rig.log, 10, usize::MAX).bytes), all(10..13));
    assert_eq!(rig.log.damaged_from(), Some(Offset(13)));
    let reader = rig.log.reader(Offset(13), Offset(25), BATCH, FirstBatch::Whole).unwrap();
    assert_eq!(reader.try_read(), None);
    let message = reader.read().unwrap_err().to_string();
    assert!(message.starts_with("/t-0/00000000000000000010.log is damaged at offset 13, byte 600"));
}

#[test]
fn batches_of_this_run_are_scrubbed_once_they_are_distrusted() {
    let mut rig = Rig::holding(25);
    rig.flip(13, 1000);
    assert!(rig.log.scrub_job().is_none());
    rig.log.distrust();
    rig.scrub();
    assert_eq!(rig.log.damaged_from(), Some(Offset(13)));
}

#[test]
fn a_repair_sets_the_rest_aside_for_the_leader_to_refill() {
    let (mut rig, leader) = (damaged_at(13, 1000), Rig::holding(25));
    rig.log.repair().unwrap();
    assert_eq!((rig.offsets(), rig.log.damaged_from()), (all(0..13), None));
    assert_eq!(rig.bytes_set_aside(), 12 * BATCH);
    rig.log.append_copied(&contents(&leader.log)[13 * BATCH..], NOW).unwrap();
    assert_eq!(contents(&rig.log), contents(&leader.log));
}

#[test]
fn a_missing_or_shortened_file_is_damage_and_no_torn_tail() {
    for (base, kept) in [(0, 0), (10, 0), (20, 0), (10, 4), (20, 2)] {
        let mut rig = Rig::holding(25);
        let file = rig.disk.open(&segment(base)).unwrap();
        match kept {
            0 => rig.disk.remove(&segment(base)).unwrap(),
            _ => file.truncate(kept as u64 * BATCH as u64 + 70).unwrap(),
        }
        file.sync().and(rig.disk.sync_dir(Path::new("/t-0"))).unwrap();
        rig.crash();
        rig.power_cut();
        assert_eq!(rig.recovery.damaged_from, Some(Offset(base + kept)));
        rig.log.accept_damage().unwrap();
        rig.power_cut();
        assert_eq!(rig.offsets(), all_but(&all(base + kept..base + 10)));
        assert_eq!(rig.append(plain(0)).unwrap().base, Offset(25));
    }
}

#[test]
fn a_power_cut_during_a_salvage_loses_no_more() {
    for changes in 0..60 {
        let mut rig = damaged_at(13, 1000);
        rig.disk.halt_after(changes);
        drop(rig.log.accept_damage());
        rig.power_cut();
        rig.scrub();
        rig.log.accept_damage().unwrap();
        assert_eq!(rig.offsets(), all_but(&[13]));
    }
}

#[test]
fn a_batch_inside_a_damaged_record_is_not_taken_for_a_real_one() {
    let (mut rig, mut inner, mut outer) = (Rig::new(1), plain(99), BatchBuilder::new());
    inner.stamp(Offset(1), LeaderEpoch(0));
    outer.push(Timestamp(0), None, Some(&inner.to_bytes()));
    rig.append(outer.finish()).unwrap();
    rig.fill(1);
    let real = read(&rig.log, 1, 1).bytes.to_vec();
    rig.flip(0, 30 * 8);
    rig.log.distrust();
    rig.scrub();
    rig.log.accept_damage().unwrap();
    assert_eq!(contents(&rig.log), real);
}

#[test]
fn a_follower_copies_a_gap_and_keeps_it() {
    let (mut leader, mut follower) = (damaged_at(13, 1000), Rig::new(2));
    leader.log.accept_damage().unwrap();
    follower.log.append_copied(&contents(&leader.log), NOW).unwrap();
    follower.sync();
    follower.power_cut();
    assert_eq!(follower.offsets(), all_but(&[13]));
}

/// Overwrites, cuts or removes any of the log's files.
fn vandalise(rig: &Rig, rng: &mut fastrand::Rng) {
    let files = rig.files("").into_iter().filter(|(name, _)| !name.ends_with(".topic"));
    let (name, size) = rng.choice(files.collect::<Vec<_>>()).unwrap();
    let (opened, position) = (rig.disk.open(&file(&name)).unwrap(), rng.u64(..=size));
    let junk: Vec<_> =
        (0..rng.usize(1..300)).map(|_| [0, 2, 0xff, rng.u8(..)][rng.usize(..4)]).collect();
    match rng.u32(..5) {
        0 => rig.disk.remove(&file(&name)).unwrap(),
        1 => opened.truncate(position).unwrap(),
        _ => opened.write_at(&[IoSlice::new(&junk)], position).unwrap(),
    }
}

#[test]
fn whatever_the_files_hold_the_log_heals_and_serves_only_what_was_written() {
    let original = contents(&Rig::holding(35).log);
    for seed in 0..seeds(300) {
        println!("seed {seed}");
        let (mut rig, mut rng) = (Rig::holding(25), fastrand::Rng::with_seed(seed));
        rig.fill(10);
        (0..rng.u32(1..5)).for_each(|_| vandalise(&rig, &mut rng));
        rig.crash();
        let search = rig.log.offset_for_time(Timestamp(rng.i64(0..35)), rig.log.end()).run();
        assert!(matches!(search, Ok(_) | Err(LogError::Damaged { .. })), "{search:?}");
        rig.scrub();
        while rig.log.damaged_from().is_some() {
            if rng.bool() { rig.log.repair() } else { rig.log.accept_damage() }.unwrap();
            rig.scrub();
        }
        // Past the recovery point nothing vouches for a leader epoch, which no checksum covers.
        let without_epoch = |batch: &[u8]| [&batch[..12], &batch[16..]].concat();
        for batch in contents(&rig.log).chunks(BATCH) {
            let written = &original[bases(batch)[0] as usize * BATCH..][..BATCH];
            assert_eq!(without_epoch(batch), without_epoch(written));
        }
        rig.fill(1);
    }
}
