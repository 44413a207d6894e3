//! What the real and the simulated disk must do alike.

use std::io::{ErrorKind, IoSlice};
use std::path::Path;

use carril_disk::{Disk, MemoryDisk, OsDisk, blocking, read_file, replace_file};

fn on_both(scenario: impl Fn(&dyn Disk, &Path)) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let dir = tempfile::tempdir().unwrap();
    scenario(&OsDisk::new(runtime.handle().clone()), dir.path());
    scenario(&MemoryDisk::new(1), Path::new("/"));
}

#[test]
fn parts_are_written_back_to_back() {
    on_both(|disk, dir| {
        let file = disk.create(&dir.join("a")).unwrap();
        file.write_at(&[IoSlice::new(b"one"), IoSlice::new(b"two")], 1).unwrap();
        assert_eq!(read_file(disk, &dir.join("a")).unwrap().unwrap(), b"\0onetwo");
        assert_eq!(file.read_at(&mut [0; 8], 0).unwrap_err().kind(), ErrorKind::UnexpectedEof);
        assert_eq!(disk.create(&dir.join("a")).unwrap_err().kind(), ErrorKind::AlreadyExists);
    });
}

#[test]
fn a_file_grows_into_its_mapping_which_outlives_it() {
    on_both(|disk, dir| {
        let file = disk.create(&dir.join("a")).unwrap();
        let mapping = file.map(1 << 24).unwrap();
        file.write_at(&[IoSlice::new(&vec![7; 3 << 20])], 0).unwrap();
        drop(file);
        disk.remove(&dir.join("a")).unwrap();
        mapping.load(5..3 << 20).unwrap();
        assert!(mapping.is_resident(5..3 << 20));
        let bytes = mapping.clone().slice(4095..4098);
        mapping.release(0..3 << 20);
        drop(mapping);
        assert_eq!(bytes, [7, 7, 7][..]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn loading_past_the_end_is_an_error_and_no_signal() {
    on_both(|disk, dir| {
        let mapping = disk.create(&dir.join("a")).unwrap().map(1 << 20).unwrap();
        assert!(mapping.load(0..1 << 20).is_err());
    });
}

#[test]
fn folders_are_listed_renamed_and_removed_whole() {
    on_both(|disk, dir| {
        disk.create_dir(&dir.join("x/y")).unwrap();
        replace_file(disk, &dir.join("x/a"), b"old").unwrap();
        replace_file(disk, &dir.join("x/a"), b"newer").unwrap();
        disk.rename(&dir.join("x"), &dir.join("z")).unwrap();
        let entries = disk.list(&dir.join("z")).unwrap();
        let names: Vec<_> = entries.iter().map(|entry| (&*entry.name, entry.is_dir)).collect();
        assert_eq!((names, entries[0].size), (vec![("a", false), ("y", true)], 5));
        disk.remove(&dir.join("z")).unwrap();
        assert_eq!(disk.list(dir).unwrap(), []);
        assert!(disk.create(&dir.join("n".repeat(256))).is_err());
        assert!(disk.space(dir).unwrap().total > 0);
    });
}

#[test]
fn an_offloaded_job_returns_its_result() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    on_both(|disk, _| assert_eq!(runtime.block_on(blocking(disk, || 6 * 7)), 42));
}
