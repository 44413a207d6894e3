//! Reads, their limits, and the index behind them.

use carril_disk::{Disk, MemoryDisk};
use carril_log::{FirstBatch, LogConfig, LogError};
use carril_wire::{Offset, Timestamp};

use crate::rig::{BATCH, CONFIG, Rig, all, bases, builder, file, read};

#[test]
fn a_read_takes_whole_batches_within_its_limits() {
    let rig = Rig::holding(15);
    let read = |from, until, max_bytes, first| {
        let reader = rig.log.reader(Offset(from), Offset(until), max_bytes, first).unwrap();
        let chunk = reader.read().unwrap();
        (bases(&chunk.bytes), chunk.next.0)
    };
    assert_eq!(read(2, 15, 3 * BATCH - 1, FirstBatch::Whole), (all(2..4), 4));
    assert_eq!(read(2, 5, usize::MAX, FirstBatch::Whole), (all(2..5), 5));
    assert_eq!(read(8, 15, usize::MAX, FirstBatch::Whole), (all(8..10), 10));
    assert_eq!(read(2, 15, 1, FirstBatch::Whole), (all(2..3), 3));
    assert_eq!(read(2, 15, BATCH - 1, FirstBatch::IfItFits), (vec![], 2));
    assert_eq!(read(12, 11, BATCH, FirstBatch::Whole), (vec![], 12));
    assert_eq!(read(15, 15, BATCH, FirstBatch::Whole), (vec![], 15));
    let beyond = rig.log.reader(Offset(16), Offset(16), 1, FirstBatch::Whole);
    assert!(matches!(beyond, Err(LogError::OutOfRange { .. })));
}

#[test]
fn an_offset_inside_a_batch_gives_that_batch() {
    let (mut rig, mut pair) = (Rig::holding(1), builder(0));
    pair.push(Timestamp(0), None, None);
    rig.append(pair.finish()).unwrap();
    let chunk = read(&rig.log, 2, 1);
    assert_eq!((bases(&chunk.bytes), chunk.next), (vec![1], Offset(3)));
}

#[test]
fn cold_bytes_are_left_to_the_blocking_read() {
    let mut rig = Rig::holding(5);
    read(&rig.log, 0, 1);
    rig.disk.drop_caches();
    rig.fill(1);
    let reader = |from| rig.log.reader(Offset(from), Offset(6), BATCH, FirstBatch::Whole).unwrap();
    assert_eq!(reader(0).try_read(), None);
    let loaded = reader(0).read().unwrap();
    assert_eq!(reader(0).try_read(), Some(loaded));
}

#[test]
fn a_consumer_at_the_tail_never_asks_what_is_in_memory() {
    let mut rig = Rig::holding(5);
    read(&rig.log, 0, usize::MAX);
    rig.fill(1);
    // Only a reader that does not ask can take these bytes for warm.
    rig.disk.drop_caches();
    let reader = rig.log.reader(Offset(5), Offset(6), BATCH, FirstBatch::Whole).unwrap();
    assert_eq!(bases(&reader.try_read().unwrap().bytes), [5]);
}

const INDEX: &str = "00000000000000000000.marks";

/// A closed segment of 300 batches whose index is on disk.
fn indexed() -> Rig {
    let config = LogConfig { segment_bytes: 300 * BATCH as u64, ..CONFIG };
    let mut rig = Rig::open(MemoryDisk::new(1), config);
    rig.fill(301);
    rig.checkpoint();
    rig
}

#[test]
fn a_saved_index_spares_reads_and_searches_the_batches_before_theirs() {
    let mut rig = indexed();
    rig.flip(3, 1000);
    rig.crash();
    assert_eq!(bases(&read(&rig.log, 251, 1).bytes), [251]);
    let found = rig.log.offset_for_time(Timestamp(277), rig.log.end()).run().unwrap();
    assert_eq!((found.unwrap().offset, rig.log.damaged_from()), (Offset(277), None));
}

#[test]
fn a_missing_or_damaged_index_is_rebuilt() {
    let spoilers: [fn(&MemoryDisk); 2] = [
        |disk| disk.remove(&file(INDEX)).unwrap(),
        |disk| disk.flip_bit(&file(INDEX), 2000).unwrap(),
    ];
    for spoil in spoilers {
        let mut rig = indexed();
        let saved = |rig: &Rig| carril_disk::read_file(&rig.disk, &file(INDEX)).unwrap().unwrap();
        let original = saved(&rig);
        spoil(&rig.disk);
        rig.crash();
        assert_eq!(bases(&read(&rig.log, 151, 1).bytes), [151]);
        rig.scrub();
        rig.checkpoint();
        assert!(saved(&rig)[9..].starts_with(&original[9..]));
    }
}
