//! Open and aborted transactions, the last stable offset, and the marks of routes.

use std::collections::BTreeMap;

use carril_disk::Disk;
use carril_log::{Aborted, AppendError, FirstBatch, MAX_PRODUCERS};
use carril_wire::batch::{CheckedBatch, Ending, Marker, Routed, batches};
use carril_wire::{LeaderEpoch, Offset, Producer, ProducerId, Timestamp};

use crate::rig::{CONFIG, NOW, Rig, builder, contents, file, plain, seeds, sequenced};

fn producer(id: i64) -> Producer {
    Producer { id: ProducerId(id), epoch: 0 }
}

fn written_by(id: i64) -> CheckedBatch {
    let mut builder = builder(NOW.0);
    builder.in_transaction_of(producer(id));
    builder.finish()
}

fn ended(id: i64, ending: Ending) -> CheckedBatch {
    Marker { producer: producer(id), ending, coordinator_epoch: 3 }.batch(NOW)
}

fn holding(batches: impl IntoIterator<Item = CheckedBatch>) -> Rig {
    let mut rig = Rig::new(1);
    batches.into_iter().for_each(|batch| _ = rig.append(batch).unwrap());
    rig
}

/// A producer, a first offset, and the marker if there is one.
type Transaction = (ProducerId, Offset, Option<(Offset, Ending)>);

/// Every transaction in the log, by its first offset.
fn transactions(rig: &Rig) -> Vec<Transaction> {
    let (bytes, mut open, mut all) = (contents(&rig.log), BTreeMap::new(), Vec::new());
    for batch in batches(&bytes).flatten().filter(|batch| batch.header().is_transactional()) {
        let (id, offset) = (batch.header().producer().unwrap().id, batch.header().base_offset());
        match batch.marker() {
            None => _ = open.entry(id).or_insert(offset),
            Some(marker) => {
                all.extend(open.remove(&id).map(|first| (id, first, Some((offset, marker.ending)))))
            }
        }
    }
    all.extend(open.into_iter().map(|(id, first)| (id, first, None)));
    all.sort_by_key(|(_, first, _)| *first);
    all
}

/// Reads all that is stable in chunks of `max_bytes`, and holds each answer against the bytes.
fn check_reads(rig: &Rig, max_bytes: usize) {
    let (all, end) = (transactions(rig), rig.log.end());
    let stable = all.iter().find(|(.., marker)| marker.is_none()).map_or(end, |open| open.1);
    assert_eq!(rig.log.stable(end), stable);
    let mut from = rig.log.start();
    while from < stable {
        let reader = rig.log.stable_reader(from, end, max_bytes, FirstBatch::Whole).unwrap();
        let chunk = reader.try_read().unwrap_or_else(|| reader.read().unwrap());
        let overlapping = all.iter().filter_map(|&(producer, first, marker)| {
            let (marker, _) = marker.filter(|&(at, how)| how == Ending::Abort && at >= from)?;
            (first < chunk.next).then_some(Aborted { producer, first, marker })
        });
        assert_eq!(chunk.aborted, overlapping.collect::<Vec<_>>(), "from {from}");
        assert!(from < chunk.next && chunk.next <= stable);
        from = chunk.next;
    }
}

#[test]
fn a_transaction_stays_unstable_until_its_marker_is_committed() {
    let rig = holding([
        plain(0),
        written_by(1),
        written_by(2),
        ended(1, Ending::Abort),
        ended(2, Ending::Commit),
    ]);
    let stable: Vec<_> = (0..=5).map(|committed| rig.log.stable(Offset(committed)).0).collect();
    assert_eq!(stable, [0, 1, 1, 1, 2, 5]);
}

#[test]
fn a_marker_that_is_cut_off_opens_its_transaction_again() {
    let mut rig = holding([plain(0), written_by(1), ended(1, Ending::Abort)]);
    rig.checkpoint();
    rig.log.truncate(Offset(2)).unwrap();
    assert_eq!(rig.log.stable(Offset(2)), Offset(1));
    rig.append(ended(1, Ending::Commit)).unwrap();
    check_reads(&rig, usize::MAX);
}

#[test]
fn a_producer_with_an_open_transaction_is_never_forgotten() {
    let mut rig = holding([written_by(1)]);
    (2..MAX_PRODUCERS as i64 + 10).for_each(|id| _ = rig.append(sequenced(id, 0, 0)).unwrap());
    assert!(rig.log.producer(ProducerId(2)).is_none());
    let later = Timestamp(NOW.0 + 2 * CONFIG.producer_expiry_ms);
    rig.log.append(&mut plain(0), LeaderEpoch(0), later).unwrap();
    let known: Vec<_> = rig.log.producers().map(|known| known.producer).collect();
    assert_eq!(known, [producer(1)]);
}

#[test]
fn a_producer_cannot_write_outside_its_open_transaction() {
    let mut rig = holding([written_by(1)]);
    assert!(matches!(rig.append(sequenced(1, 0, 0)), Err(AppendError::OutsideTransaction)));
}

#[test]
fn a_storm_of_aborts_closes_the_segment_that_holds_them_in_memory() {
    let config = carril_log::LogConfig { segment_bytes: 1 << 30, ..CONFIG };
    let mut rig = Rig::open(carril_disk::MemoryDisk::new(1), config);
    for _ in 0..17_000 {
        rig.append(written_by(1)).and_then(|_| rig.append(ended(1, Ending::Abort))).unwrap();
    }
    rig.checkpoint();
    assert_eq!((rig.files(".log").len(), rig.files(".aborts").len()), (2, 1));
}

#[test]
fn a_routes_mark_outlives_its_records_and_follows_a_truncation() {
    let routed = |next| {
        let mut builder = builder(NOW.0);
        builder.routed(Routed { source: 4, next: Offset(next) });
        builder.finish()
    };
    let mut rig = holding([routed(0), routed(70), routed(90)]);
    rig.log.truncate(Offset(2)).unwrap();
    rig.log.trim_before(Offset(2));
    rig.checkpoint();
    rig.crash();
    assert_eq!([4, 5].map(|source| rig.log.routed(source)), [Some(Offset(70)), None]);
    assert_eq!(rig.log.producers().count(), 0);
}

#[test]
fn aborted_lists_match_the_records_through_cuts_crashes_and_lost_files() {
    for seed in 0..seeds(40) {
        let (mut rig, mut rng) = (Rig::new(seed), fastrand::Rng::with_seed(seed));
        for _ in 0..150 {
            let id = rng.i64(0..3);
            match rng.u8(0..40) {
                0 => rig.crash(),
                1 => rig.power_cut(),
                2 => rig.log.truncate(Offset(rig.log.end().0 - rng.i64(0..20))).unwrap(),
                3 => rig
                    .files(".aborts")
                    .iter()
                    .for_each(|(name, _)| rig.disk.remove(&file(name)).unwrap()),
                4..7 => rig.checkpoint(),
                7..10 => check_reads(&rig, rng.usize(..1500)),
                10..17 => _ = rig.append(ended(id, Ending::Abort)).unwrap(),
                17..21 => _ = rig.append(ended(id, Ending::Commit)).unwrap(),
                _ => _ = rig.append(written_by(id)).unwrap(),
            }
        }
    }
}
