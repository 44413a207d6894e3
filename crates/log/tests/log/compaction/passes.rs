//! What a pass keeps and removes.

use carril_log::{FirstBatch, Pass};
use carril_wire::batch::{BatchBuilder, Ending, Routed, batches};
use carril_wire::{LeaderEpoch, Offset, Producer, ProducerId, Timestamp};

use super::{PASS, POLICY, consume, ended, keyed, producer, written_by};
use crate::rig::{CONFIG, NOW, Rig, contents, plain, read};

fn markers(rig: &Rig) -> Vec<i64> {
    let bytes = contents(&rig.log);
    let markers = batches(&bytes).flatten().filter(|batch| batch.marker().is_some());
    markers.map(|batch| batch.header().base_offset().0).collect()
}

fn copy_of(leader: &Rig) -> Rig {
    let mut follower = Rig::new(2);
    follower.log.append_copied(&contents(&leader.log), NOW).unwrap();
    follower
}

#[test]
fn each_key_keeps_its_last_record_and_an_untouched_batch_its_bytes() {
    let mut rig = Rig::new(1);
    rig.write("ab cd a ef b a cg");
    rig.append(plain(0)).unwrap();
    let untouched = read(&rig.log, 5, 1).bytes.to_vec();
    rig.compact(PASS);
    assert_eq!(rig.table(), "d3 e5 f6 b7 a8 c9 g10 ?11");
    assert_eq!(read(&rig.log, 5, 1).bytes, untouched);
    assert_eq!((rig.log.start(), rig.log.end()), (Offset(0), Offset(12)));
}

#[test]
fn a_tombstone_outlasts_its_first_pass_and_waits_for_every_replica() {
    let mut rig = Rig::new(1);
    rig.write("a b A B c");
    rig.compact(PASS);
    assert_eq!(rig.table(), "A2 B3 c4");
    for (agreed, left) in [(0, "A2 B3 c4"), (3, "B3 c4"), (4, "c4")] {
        rig.crash();
        rig.compact(Pass { agreed: Offset(agreed), ..PASS });
        assert_eq!(rig.table(), left);
    }
}

#[test]
fn a_tombstone_that_ends_the_log_stays_until_a_record_follows_it() {
    let mut rig = Rig::new(1);
    rig.write("a b AB");
    (0..2).for_each(|_| rig.compact(PASS));
    assert_eq!(rig.table(), "B3");
    let idle = rig.log.backlog(&POLICY, rig.log.end(), NOW);
    assert_eq!((idle.is_due, idle.expired, idle.deadline), (false, None, None));
    rig.write("c");
    assert!(rig.log.backlog(&POLICY, rig.log.end(), NOW).expired.is_some());
    rig.compact(PASS);
    assert_eq!(rig.table(), "c4");
}

#[test]
fn an_aborted_record_goes_and_never_replaces_a_committed_one() {
    let mut rig = Rig::new(1);
    rig.write("a b");
    rig.append(written_by(1, "aB")).unwrap();
    rig.roll();
    rig.append(ended(producer(1), Ending::Abort)).unwrap();
    rig.compact(PASS);
    assert_eq!((rig.table(), markers(&rig)), ("a0 b1".into(), vec![4]));
    assert!(batches(&read(&rig.log, 2, 1).bytes).all(|it| it.unwrap().header().is_filler()));
}

#[test]
fn nothing_is_compacted_from_the_last_stable_offset_on() {
    let mut rig = Rig::new(1);
    rig.write("a a");
    rig.roll();
    rig.append(written_by(1, "a")).unwrap();
    rig.write("a a");
    rig.compact(PASS);
    rig.append(ended(producer(1), Ending::Commit)).unwrap();
    rig.compact(Pass { committed: Offset(5), ..PASS });
    assert_eq!(rig.table(), "a1 a2 a3 a4");
}

#[test]
fn markers_are_not_deduplicated_and_go_like_tombstones_but_for_a_producer_s_last() {
    let mut rig = Rig::new(1);
    for (keys, ending) in [("a", Ending::Commit), ("b", Ending::Abort), ("c", Ending::Commit)] {
        rig.append(written_by(1, keys)).unwrap();
        rig.append(ended(producer(1), ending)).unwrap();
    }
    rig.append(ended(Producer { epoch: 1, ..producer(1) }, Ending::Abort)).unwrap();
    for (agreed, left) in [(9, vec![1, 3, 5, 6]), (0, vec![1, 3, 5, 6]), (9, vec![6])] {
        rig.compact(Pass { agreed: Offset(agreed), ..PASS });
        assert_eq!((rig.table(), markers(&rig)), ("a0 c4".into(), left));
    }
    let copy = copy_of(&rig);
    assert_eq!(copy.log.stable(Offset(7)), Offset(7));
    assert_eq!(copy.log.producer(ProducerId(1)), rig.log.producer(ProducerId(1)));
}

#[test]
fn a_copy_of_a_compacted_log_knows_retries_routes_and_epochs() {
    let sequenced = |sequence| {
        let mut builder = keyed("a");
        builder.producer(ProducerId(7), 0, sequence);
        builder.finish()
    };
    let (mut rig, mut routed) = (Rig::new(1), keyed("a"));
    routed.routed(Routed { source: 4, next: Offset(70) });
    for (sequence, epoch) in (0..9).zip([1, 2, 2, 3, 3, 3, 3, 3, 3]) {
        rig.log.append(&mut sequenced(sequence), LeaderEpoch(epoch), NOW).unwrap();
    }
    rig.append(routed.finish()).unwrap();
    rig.write("a");
    rig.compact(PASS);
    let mut copy = copy_of(&rig);
    assert_eq!((copy.table(), copy.log.routed(4)), ("a10".into(), Some(Offset(70))));
    assert_eq!([1, 2].map(|epoch| copy.log.epoch_end(LeaderEpoch(epoch)).end.0), [1, 3]);
    assert_eq!(copy.append(sequenced(4)).unwrap().base, Offset(4));
    assert!(!copy.append(sequenced(9)).unwrap().duplicate);
}

#[test]
fn a_follower_goes_on_from_inside_what_the_leader_removed() {
    let mut leader = Rig::new(1);
    leader.write("a a");
    let mut follower = copy_of(&leader);
    leader.write("a a a");
    leader.compact(PASS);
    follower.log.append_copied(&read(&leader.log, 2, usize::MAX).bytes, NOW).unwrap();
    follower.crash();
    assert_eq!((follower.table(), follower.segment_sizes().len()), ("a0 a1 a4".into(), 1));
}

#[test]
fn more_keys_than_fit_in_memory_take_several_passes_even_within_one_batch() {
    let (mut rig, mut builder) = (Rig::new(1), BatchBuilder::new());
    (0..300).for_each(|number| builder.push(NOW, Some(&[number as u8 % 128]), Some(b"v")));
    rig.append(builder.finish()).unwrap();
    rig.roll();
    let mut passes = 0;
    while rig.log.backlog(&POLICY, rig.log.end(), NOW).is_due {
        rig.compact(Pass { memory_bytes: 0, ..PASS });
        passes += 1;
    }
    let left: Vec<_> = consume(&rig.log, 1).iter().map(|entry| entry.offset.0).collect();
    assert_eq!(left, (172..300).collect::<Vec<_>>());
    assert!((10..40).contains(&passes), "{passes}");
}

#[test]
fn a_search_by_time_finds_only_records_that_are_left() {
    let mut rig = Rig::new(1);
    for records in [&[(b"a", 90), (b"b", 20)][..], &[(b"c", 95)], &[(b"a", 30), (b"c", 10)]] {
        let mut builder = BatchBuilder::new();
        records.iter().for_each(|(key, at)| builder.push(Timestamp(*at), Some(*key), Some(b"v")));
        rig.append(builder.finish()).unwrap();
    }
    rig.compact(PASS);
    let at = |time| rig.log.offset_for_time(Timestamp(time), Offset(5)).run().unwrap();
    assert_eq!([0, 25, 31].map(|time| at(time).map(|it| it.offset.0)), [Some(1), Some(3), None]);
    assert_eq!(rig.log.max_timestamp(Offset(5)).run().unwrap().unwrap().offset, Offset(3));
}

#[test]
fn small_segments_are_merged_unless_that_would_hold_up_retention() {
    for (retention_ms, segments) in [(None, 2), (Some(800), 3)] {
        let mut rig = Rig::new(1);
        rig.log.set_config(carril_log::LogConfig { retention_ms, ..CONFIG });
        for (keys, ago) in [("a", 500), ("b", 450), ("c", 0)] {
            let now = Timestamp(NOW.0 - ago);
            rig.log.append(&mut keyed(keys).finish(), LeaderEpoch(0), now).unwrap();
            rig.roll();
        }
        rig.compact(PASS);
        assert_eq!((rig.table(), rig.segment_sizes().len()), ("a0 b1 c2".into(), segments));
    }
}

#[test]
fn any_flipped_bit_in_a_compacted_segment_costs_exactly_its_batch() {
    for bit in (0..61 * 8).step_by(3) {
        let mut rig = Rig::new(1);
        rig.write("x aba c c a");
        rig.compact(PASS);
        let position = read(&rig.log, 0, 1).bytes.len() as u64;
        rig.disk.flip_bit(&crate::rig::segment(0), position * 8 + bit).unwrap();
        rig.crash();
        let reader = rig.log.reader(Offset(1), Offset(7), 1, FirstBatch::Whole).unwrap();
        assert!(reader.read().is_err() && rig.log.damaged_from() == Some(Offset(1)), "bit {bit}");
        rig.log.accept_damage().unwrap();
        assert_eq!(rig.table(), "x0 c5 a6", "bit {bit}");
    }
}

#[test]
fn a_large_segment_takes_several_slices_wherever_its_first_change_is() {
    let (mut rig, value) = (Rig::new(1), vec![0; 1 << 20]);
    rig.log.set_config(carril_log::LogConfig { segment_bytes: 1 << 30, ..CONFIG });
    for key in b"abcdefghfi" {
        let mut builder = BatchBuilder::new();
        builder.push(NOW, Some(&[*key]), Some(&value));
        rig.append(builder.finish()).unwrap();
    }
    rig.compact(PASS);
    assert_eq!(rig.table(), "a0 b1 c2 d3 e4 g6 h7 f8 i9");
}
