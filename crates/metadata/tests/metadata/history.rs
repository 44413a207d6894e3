//! The balancer's history stays bounded, and keeps its moves.

use carril_metadata::{Decision, Effect, Image, Move, MoveKind, Record, Subject, Verdict};
use carril_wire::Timestamp;

pub fn decision(verdict: Verdict, reason: &str) -> Decision {
    let [topic, from, to, why] = ["t", "f", "t", "w"].map(String::from);
    Decision {
        at: Timestamp(1),
        subject: Subject::Group("g".into()),
        verdict,
        cause: "c".into(),
        reason: reason.into(),
        moves: vec![Move { kind: MoveKind::Replica, topic, partition: 2, from, to, reason: why }],
        unlisted_moves: 3,
        effect: Effect { measure: "e".into(), before: 0.001.into(), predicted: 0.002.into() },
        measured: None,
    }
}

fn add(image: &mut Image, count: usize, decision: &Decision) {
    for _ in 0..count {
        image.apply(Record::Decided(image.history().next_id(), Box::new(decision.clone())));
    }
}

fn ids(image: &Image) -> Vec<u64> {
    image.history().iter().map(|(id, _)| id).collect()
}

#[test]
fn abstentions_push_out_the_oldest_abstentions_and_never_a_move() {
    let mut image = Image::default();
    add(&mut image, 2, &decision(Verdict::Move, "r"));
    add(&mut image, 600, &decision(Verdict::Abstain, "r"));
    assert_eq!(ids(&image), [1, 2].into_iter().chain(103..=602).collect::<Vec<_>>());
    assert_eq!(Image::decode(&image.encode()).unwrap(), image);
}

#[test]
fn long_decisions_are_bounded_by_their_bytes_and_numbers_go_on_rising() {
    let mut image = Image::default();
    add(&mut image, 10, &decision(Verdict::Move, &"r".repeat(300_000)));
    assert_eq!(ids(&image), [8, 9, 10]);
    assert_eq!(Image::decode(&image.encode()).unwrap().history().next_id(), 11);
}

#[test]
fn an_abridged_decision_counts_the_moves_that_it_leaves_out() {
    let mut long = decision(Verdict::Move, "r");
    long.moves = vec![long.moves[0].clone(); Decision::MAX_MOVES + 4];
    let short = long.abridged();
    assert_eq!((short.moves.len(), short.unlisted_moves), (Decision::MAX_MOVES, 7));
}
