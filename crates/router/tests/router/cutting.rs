//! What becomes of a source's records.

use carril_router::{Cut, Limits, Round, mark_id};
use carril_wire::batch::{BatchBuilder, Ending, Header, Invalid, Marker, Routed};
use carril_wire::{Offset, Producer, ProducerId, Timestamp};

use crate::source::*;

const PRODUCER: Producer = Producer { id: ProducerId(7), epoch: 0 };

fn round(source: &Source, cut: &Cut) -> Round {
    cut.round(&source.read(&cut.offsets), |_| false, AMPLE).unwrap()
}

fn offsets(round: &Round) -> Vec<i64> {
    copies(round.lanes.values().flatten()).iter().map(Copied::source_offset).collect()
}

#[test]
fn a_copy_keeps_all_and_adds_where_it_came_from() {
    let (mut source, mut builder) = (Source::default(), BatchBuilder::new());
    let headers = [(&b"a"[..], Some(&b"1"[..])), (b"b", None)];
    builder.push_with(Timestamp(900), Some(b"k"), None, headers.into_iter());
    builder.push(Timestamp(-1), Some(b"k"), Some(&[7; 300]));
    source.append(builder.finish());
    let round = round(&source, &source.cut(1, &[rule("k", 1, 2)]));
    let [first, second] = &copies(&round.lanes[&0])[..] else { panic!("two records") };
    assert_eq!((first.timestamp, &first.value), (Timestamp(900), &None));
    assert_eq!((second.timestamp, &second.value), (Timestamp(-1), &Some(vec![7; 300])));
    assert_eq!(first.key.as_deref(), Some(&b"k"[..]));
    assert_eq!(first.headers, ["a=1", "b", "carril.source.partition=3", "carril.source.offset=0"]);
    assert_eq!(second.headers[1..], ["carril.source.offset=1", "carril.spread.width=2"]);
}

#[test]
fn a_chain_of_routes_does_not_pile_up_headers() {
    let (mut first, mut second) = (Source::default(), Source::default());
    first.write([Some("k")]);
    second.write([Some("other")]);
    second.append(round(&first, &first.cut(1, &[rule("k", 0, 2)])).lanes[&0][0].clone());
    let copied = copies(&round(&second, &second.cut(1, &[])).lanes[&0]);
    assert_eq!(copied[1].headers, ["carril.source.partition=3", "carril.source.offset=1"]);
}

#[test]
fn aborted_records_and_markers_are_passed_over() {
    let (mut source, mut aborted) = (Source::default(), BatchBuilder::new());
    aborted.push(Timestamp(1), None, None);
    aborted.in_transaction_of(PRODUCER);
    source.append(aborted.finish());
    source.write([Some("k")]);
    let marker = Marker { producer: PRODUCER, ending: Ending::Commit, coordinator_epoch: 0 };
    source.append(marker.batch(Timestamp(1)));
    let (cut, is_aborted) = (source.cut(2, &[]), |header: &Header| header.base_offset().0 == 0);
    let round = cut.round(&source.read(&cut.offsets), is_aborted, AMPLE).unwrap();
    assert_eq!((offsets(&round), round.next, round.records), (vec![1], Offset(3), 1));
}

#[test]
fn only_what_is_asked_for_and_lies_past_the_mark_is_copied() {
    let mut source = Source::default();
    source.write([Some("k"); 10]);
    let cut = Cut { offsets: Offset(2)..Offset(7), ..source.cut(1, &[]) };
    assert_eq!(offsets(&round(&source, &cut)), [2, 3, 4, 5, 6]);
    let round = round(&source, &Cut { marks: vec![Offset(5)], era: 1, ..cut });
    assert_eq!(offsets(&round), [5, 6]);
    let routed = Routed { source: mark_id(SOURCE, 1), next: Offset(7) };
    assert_eq!(round.lanes[&0][0].header().routed(), Some(routed));
}

#[test]
fn a_record_over_the_size_limit_gets_a_batch_of_its_own() {
    let (mut source, mut builder) = (Source::default(), BatchBuilder::new());
    for size in [10, 10, 1000, 400, 400, 10] {
        builder.push(Timestamp(1), None, Some(&vec![0; size]));
    }
    source.append(builder.finish());
    let round = round(&source, &Cut { max_batch_bytes: 1000, ..source.cut(1, &[]) });
    let headers = round.lanes[&0].iter().map(|batch| batch.header());
    let shapes =
        headers.map(|at| (at.record_count(), at.routed().unwrap().next.0, at.size() > 1000));
    let expected = [(2, 2, false), (1, 3, true), (1, 4, false), (2, 6, false)];
    assert_eq!(shapes.collect::<Vec<_>>(), expected);
}

#[test]
fn a_round_ends_inside_a_batch_once_it_is_large_enough() {
    let mut source = Source::default();
    source.write([Some("k"); 1000]);
    let (cut, limits) = (source.cut(4, &[]), Limits { round_bytes: 10_000, ..AMPLE });
    let round = cut.round(&source.read(&cut.offsets), |_| false, limits).unwrap();
    assert!(round.lanes.values().flatten().map(|batch| batch.size()).sum::<usize>() < 10_000);
    assert_eq!(offsets(&round), (0..round.next.0).collect::<Vec<_>>());
}

#[test]
fn a_damaged_batch_is_never_copied() {
    let mut source = Source::default();
    (0..2).for_each(|_| source.write([Some("k")]));
    let damaged = |cut: &Cut| {
        let mut bytes = source.read(&cut.offsets);
        let in_value = bytes.len() - 2;
        bytes[in_value] ^= 1;
        cut.round(&bytes, |_| false, AMPLE).map(|round| offsets(&round))
    };
    let cut = source.cut(1, &[]);
    assert_eq!(damaged(&cut), Ok(vec![0]));
    assert_eq!(damaged(&Cut { offsets: Offset(1)..Offset(2), ..cut }), Err(Invalid::Checksum));
}
