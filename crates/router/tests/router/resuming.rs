//! Where a worker goes on, and which checkpoints it believes.

use carril_metadata::{Checkpoint, Feed, Pause};
use carril_router::{Findings, Verdict, mark_id, note};
use carril_wire::{Offset, TopicId};
use fastrand::Rng;

fn at(offset: i64, marks: &[i64]) -> Checkpoint {
    Checkpoint {
        era: 0,
        offset: Offset(offset),
        marks: marks.iter().copied().map(Offset).collect(),
    }
}

/// The verdict, and the one after an operator has agreed to skip.
fn verdicts(known: &Checkpoint, marks: &[i64], source: std::ops::Range<i64>) -> [Verdict; 2] {
    [false, true].map(|may_skip| {
        let (feed, marks) =
            (&Feed { floor: at(10, &[10, 4]), may_skip, ..Feed::default() }, &at(0, marks).marks);
        let (log_start, intact_end) = (Offset(source.start), Offset(source.end));
        Findings { source: 1, feed, checkpoint: Some(known), marks, log_start, intact_end }
            .verdict()
    })
}

fn go(offset: i64, marks: &[i64]) -> [Verdict; 2] {
    [(); 2].map(|()| Verdict::Go(at(offset, marks)))
}

#[test]
fn a_quiet_lane_does_not_hold_a_worker_back() {
    assert_eq!(verdicts(&at(50, &[50, 4]), &[60, 4], 50..100), go(50, &[60, 4]));
}

#[test]
fn what_every_lane_has_is_not_needed_from_the_source() {
    assert_eq!(verdicts(&at(50, &[50, 4]), &[70, 60], 60..100), go(60, &[70, 60]));
}

#[test]
fn a_checkpoint_below_the_floor_or_of_another_era_counts_for_nothing() {
    assert_eq!(verdicts(&at(5, &[5, 4]), &[60, 4], 0..100), go(10, &[60, 4]));
    let foreign = Checkpoint { era: 1, ..at(90, &[]) };
    assert_eq!(verdicts(&foreign, &[60, 4], 0..100), go(10, &[60, 4]));
}

#[test]
fn retention_that_overtakes_the_route_pauses_it() {
    let pause = Pause::Overtaken { partition: 1, next: Offset(50), start: Offset(51) };
    let expected = [Verdict::Pause(pause), Verdict::Skip(at(51, &[60, 4]))];
    assert_eq!(verdicts(&at(50, &[50, 4]), &[60, 4], 51..100), expected);
}

#[test]
fn a_source_that_lost_routed_records_pauses_it_and_then_begins_an_era() {
    let pause = Pause::SourceLost { partition: 1, end: Offset(55), routed: Offset(60) };
    let expected = [Verdict::Pause(pause), Verdict::Skip(Checkpoint { era: 1, ..at(55, &[]) })];
    assert_eq!(verdicts(&at(50, &[50, 4]), &[60, 4], 0..55), expected);
    assert_ne!(mark_id(1, 0), mark_id(1, 1));
    assert_eq!([0, 1, u16::MAX].map(|era| mark_id(7, era)), [7, 0x10_0007, 0x7ff0_0007]);
}

#[test]
fn a_lane_that_lost_records_is_refilled_from_the_floor_if_the_source_reaches_it() {
    assert_eq!(verdicts(&at(50, &[50, 30]), &[50, 4], 10..100), go(10, &[50, 4]));
    let pause = Pause::TargetLost { partition: 1 };
    let expected = [Verdict::Pause(pause), Verdict::Skip(at(50, &[50, 4]))];
    assert_eq!(verdicts(&at(50, &[50, 30]), &[50, 4], 11..100), expected);
}

#[test]
fn a_note_keeps_its_text() {
    let (target, checkpoint) = ("_____________________w".parse().unwrap(), at(50, &[50, 0, 24]));
    let text = note::write(target, 1, &checkpoint);
    assert_eq!(text, "carril1 _____________________w 1 0 50 0,,1a");
    assert_eq!(note::read(target, 1, Offset(50), &text), Some(checkpoint));
}

#[test]
fn a_commit_by_anyone_else_is_no_checkpoint() {
    let [own, earlier] = [1, 2].map(|seed| TopicId::random(&mut Rng::with_seed(seed)));
    let text = note::write(own, 1, &at(50, &[50, 4]));
    assert_eq!(note::read(own, 1, Offset(500), &text), None);
    assert_eq!(note::read(own, 1, Offset(5), &text), None);
    assert_eq!(note::read(own, 2, Offset(50), &text), None);
    assert_eq!(note::read(earlier, 1, Offset(50), &text), None);
    assert_eq!(note::read(own, 1, Offset(50), ""), None);
    assert_eq!(note::read(own, 1, Offset(50), &format!("{text},-8000000000000000")), None);
}
