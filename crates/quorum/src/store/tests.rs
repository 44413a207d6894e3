//! The files, byte by byte.

use std::io::IoSlice;
use std::path::Path;

use carril_disk::{MemoryDisk, read_file, replace_file};

use super::file::frame;
use super::*;
use crate::envelope::seal;
use crate::format::{Item, Payload, Vote};
use crate::tests::{at, ballot, hex, image, reseal};

const LOG: &str = "/quorum/log";
const SNAPSHOT: &str = "/quorum/snapshot";

async fn open(disk: &MemoryDisk) -> Result<Store, OpenError> {
    disk.crash();
    Store::open(Arc::new(disk.clone()), "/quorum".into(), Scope::new(1)).await
}

async fn write(disk: &MemoryDisk, records: impl IntoIterator<Item = Record>) {
    let store = open(disk).await.unwrap();
    store.change(|state| records.into_iter().for_each(|record| state.queue(record)));
    store.sync().await;
}

fn entry(term: u64, index: u64) -> Record {
    Record::Entry(index, Item { term, payload: Payload::Data("hi".into()) })
}

/// The log without its reserve.
fn log_bytes(disk: &MemoryDisk) -> Vec<u8> {
    let mut bytes = read_file(disk, Path::new(LOG)).unwrap().unwrap();
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1);
    bytes
}

#[tokio::test]
async fn the_files_keep_their_bytes() {
    let disk = MemoryDisk::new(1);
    let (vote, purge) = (Record::Vote(Vote::Leader(ballot())), Record::Purge(at(1, 4).unwrap()));
    write(&disk, [vote, entry(3, 5), Record::Commit(at(3, 5)), Record::Truncate(6), purge]).await;
    let lines = format!("{}\n{}\n", hex(&log_bytes(&disk)), hex(&seal(&image())));
    assert_eq!(lines, include_str!("../../tests/golden/files.hex"));
}

#[tokio::test]
async fn a_frame_behind_a_torn_one_never_reappears() {
    let disk = MemoryDisk::new(1);
    write(&disk, [entry(1, 0)]).await;
    let behind_the_hole = log_bytes(&disk).len() + frame(&entry(1, 1)).len();
    let file = disk.open(Path::new(LOG)).unwrap();
    file.write_at(&[IoSlice::new(&frame(&entry(1, 2)))], behind_the_hole as u64).unwrap();
    write(&disk, [entry(2, 1)]).await;
    assert_eq!(open(&disk).await.unwrap().last(), at(2, 1));
}

#[tokio::test]
async fn a_log_that_a_saved_snapshot_supersedes_is_dropped() {
    for stale in [vec![entry(4, 8)], vec![entry(2, 9), entry(2, 10)]] {
        let disk = MemoryDisk::new(1);
        write(&disk, stale).await;
        replace_file(&disk, Path::new(SNAPSHOT), &seal(&image())).unwrap();
        let store = open(&disk).await.unwrap();
        assert_eq!((store.last(), store.log_bytes()), (image().last, 0));
    }
}

#[tokio::test]
async fn a_newer_format_is_not_taken_for_damage() {
    let disk = MemoryDisk::new(1);
    write(&disk, [entry(1, 0)]).await;
    let mut newer = seal(&0_u64.to_le_bytes());
    newer[0] = 2;
    replace_file(&disk, Path::new(LOG), &reseal(newer).repeat(2)).unwrap();
    assert!(matches!(open(&disk).await, Err(OpenError::Newer { version: 2, .. })));
}
