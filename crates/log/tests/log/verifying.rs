//! Checking a log that is not open.

use carril_disk::Disk;
use carril_log::{Harm, Log, Verified};

use crate::rig::{BATCH, Rig, file, seeds, segment};

pub fn verify(rig: &Rig) -> Verified {
    let (before, mut told) = (rig.files(""), 0);
    let found = Log::verify(&rig.store, "t-0", &mut |bytes| told += bytes as u64).unwrap();
    assert_eq!((rig.files(""), told), (before, found.bytes));
    found
}

fn places(found: &Verified) -> Vec<(Harm, Option<(usize, i64)>)> {
    found.flaws.iter().map(|it| (it.harm, it.place.map(|(byte, at)| (byte, at.0)))).collect()
}

#[test]
fn batches_on_both_sides_of_the_recovery_point_are_counted() {
    let mut rig = Rig::holding(25);
    rig.fill_in(3, 20);
    let found = verify(&rig);
    assert_eq!((found.batches, found.bytes, places(&found)), (45, 45 * BATCH as u64, vec![]));
}

#[test]
fn any_flipped_bit_is_found_at_its_batch_and_costs_no_other() {
    for seed in 0..seeds(200) {
        let (rig, mut rng) = (Rig::holding(25), fastrand::Rng::with_seed(seed));
        let offset = rng.i64(0..25);
        rig.flip(offset, rng.u64(..8 * BATCH as u64));
        let (found, byte) = (verify(&rig), offset as usize % 10 * BATCH);
        assert_eq!(places(&found), [(Harm::Damage, Some((byte, offset)))], "seed {seed}");
        assert_eq!((found.batches, &found.flaws[0].path), (24, &segment(offset - offset % 10)));
    }
}

#[test]
fn missing_and_shortened_segments_are_damage() {
    let rig = Rig::holding(25);
    rig.disk.remove(&segment(0)).unwrap();
    rig.disk.open(&segment(10)).unwrap().truncate(3 * BATCH as u64 + 70).unwrap();
    let found = verify(&rig);
    let expected = [(Harm::Damage, Some((0, 0))), (Harm::Damage, Some((3 * BATCH, 13)))];
    assert_eq!(places(&found), expected);
    assert!(found.flaws[1].problem.ends_with("offsets 13 to 19 cannot be read"), "{found:?}");
}

#[test]
fn a_bad_batch_past_the_recovery_point_is_a_torn_tail() {
    let mut rig = Rig::holding(12);
    rig.fill(3);
    rig.flip(13, 900);
    assert_eq!(places(&verify(&rig)), [(Harm::TornTail, Some((3 * BATCH, 13)))]);
}

#[test]
fn a_bad_file_beside_the_segments_is_named_and_costs_no_batch() {
    for suffix in ["checkpoint.0", ".marks", ".state"] {
        let rig = Rig::holding(25);
        let path = file(&rig.files(suffix)[0].0);
        rig.disk.flip_bit(&path, 75).unwrap();
        let found = verify(&rig);
        assert_eq!((found.batches, places(&found)), (25, vec![(Harm::Passing, None)]));
        assert_eq!(found.flaws[0].path, path);
    }
}
