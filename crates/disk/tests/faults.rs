//! The faults that the simulated disk injects.

use std::collections::BTreeSet;
use std::io::{ErrorKind, IoSlice};
use std::path::Path;
use std::sync::{Arc, mpsc};

use carril_disk::{Disk, File, MemoryDisk, read_file, replace_file};

fn path() -> &'static Path {
    Path::new("/a")
}

fn disk_holding(seed: u64, bytes: &[u8]) -> (MemoryDisk, Arc<dyn File>) {
    let disk = MemoryDisk::new(seed);
    replace_file(&disk, path(), bytes).unwrap();
    let file = disk.open(path()).unwrap();
    (disk, file)
}

fn content(disk: &MemoryDisk) -> Vec<u8> {
    read_file(disk, path()).unwrap().unwrap()
}

#[test]
fn a_crash_keeps_writes_but_voids_handles_and_jobs() {
    let (jobs, queue) = mpsc::channel();
    let (disk, file) = disk_holding(1, b"");
    let disk = disk.with_offload(move |job| jobs.send(job).unwrap());
    file.write_at(&[IoSlice::new(b"kept")], 0).unwrap();
    disk.offload(Box::new(|| panic!("a dead process ran a job")));
    disk.crash();
    queue.recv().unwrap()();
    assert!(file.write_at(&[IoSlice::new(b"late")], 0).is_err());
    assert_eq!(content(&disk), b"kept");
}

fn sectors_after_power_cut(seed: u64) -> Vec<u8> {
    let (disk, file) = disk_holding(seed, &[1; 512]);
    file.write_at(&[IoSlice::new(&[2; 1024])], 512).unwrap();
    disk.power_cut();
    content(&disk).into_iter().step_by(512).collect()
}

#[test]
fn a_power_cut_keeps_what_was_synced_and_any_subset_of_the_rest() {
    let outcomes: Vec<_> = (0..200).map(sectors_after_power_cut).collect();
    assert_eq!(outcomes, (0..200).map(sectors_after_power_cut).collect::<Vec<_>>());
    let expected = [vec![1], vec![1, 0, 0], vec![1, 0, 2], vec![1, 2, 0], vec![1, 2, 2]];
    assert_eq!(BTreeSet::from_iter(outcomes), BTreeSet::from(expected));
}

#[test]
fn unsynced_names_survive_in_any_combination() {
    let survivors = |seed| {
        let (disk, _) = disk_holding(seed, b"");
        disk.remove(path()).unwrap();
        disk.create(Path::new("/b")).unwrap().sync().unwrap();
        disk.power_cut();
        disk.list(Path::new("/")).unwrap().into_iter().map(|entry| entry.name).collect::<String>()
    };
    assert_eq!(
        BTreeSet::from_iter((0..100).map(survivors)),
        ["", "a", "ab", "b"].map(String::from).into()
    );
}

#[test]
fn a_replaced_file_is_old_or_new_wherever_the_power_fails() {
    let outcome = |seed: u32| {
        let (disk, _) = disk_holding(seed.into(), b"old");
        disk.halt_after(seed % 8);
        let is_replaced = replace_file(&disk, path(), b"new").is_ok();
        disk.power_cut();
        assert!(!is_replaced || content(&disk) == b"new");
        content(&disk)
    };
    assert_eq!(BTreeSet::from_iter((0..200).map(outcome)), [b"old", b"new"].map(Vec::from).into());
}

#[test]
fn a_full_disk_takes_a_prefix_until_space_returns() {
    let (disk, file) = disk_holding(1, b"ab");
    disk.limit_space(Some(3));
    let error = file.write_at(&[IoSlice::new(b"cd")], 2).unwrap_err();
    assert_eq!((error.kind(), content(&disk)), (ErrorKind::StorageFull, b"abc".into()));
    disk.limit_space(None);
    file.write_at(&[IoSlice::new(b"cd")], 2).unwrap();
    assert_eq!(disk.used(), 4);
}

#[test]
fn a_second_sync_does_not_write_what_a_failed_one_missed() {
    let (disk, file) = disk_holding(1, b"old");
    file.write_at(&[IoSlice::new(b"new")], 0).unwrap();
    disk.fail_syncs(1);
    assert!(file.sync().is_err() && file.sync().is_ok());
    disk.power_cut();
    assert_eq!(content(&disk), b"old");
}

#[test]
fn a_flipped_bit_reaches_the_device() {
    let (disk, _) = disk_holding(1, &[0, 0]);
    disk.flip_bit(path(), 9).unwrap();
    disk.power_cut();
    assert_eq!(content(&disk), [0, 2]);
}

#[test]
#[should_panic(expected = "SIGBUS")]
fn cutting_held_bytes_panics() {
    let (_, file) = disk_holding(1, b"abcd");
    let _held = file.map(4).unwrap().slice(0..4);
    file.truncate(2).unwrap();
}

#[test]
#[should_panic(expected = "SIGBUS")]
fn touching_cut_bytes_panics() {
    let (_, file) = disk_holding(1, b"abcd");
    let mapping = file.map(4).unwrap();
    file.truncate(2).unwrap();
    mapping.slice(0..4);
}
