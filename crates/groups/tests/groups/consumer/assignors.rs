//! What `uniform` and `range` make of members and topics.

use std::collections::BTreeSet;

use carril_groups::*;
use carril_wire::ErrorCode;

use super::crew::*;
use crate::stage::Stage;
use crate::steering::clients::{Hand, orders};

const TOPICS: [&str; 5] = ["t0", "t1", "t2", "t3", "t4"];

fn targets(stage: &mut Stage) -> Vec<(BTreeSet<String>, Hand)> {
    let hand = |shares: Vec<TopicShare>| {
        let each =
            |share: TopicShare| share.partitions.into_iter().map(move |i| (share.name.clone(), i));
        shares.into_iter().flat_map(each).collect()
    };
    stage.consumers().unwrap().members.into_iter().map(|m| (m.topics, hand(m.target))).collect()
}

#[test]
fn uniform_moves_no_more_than_it_must() {
    let mut crew = Crew::of(&["a", "b", "c"]);
    let before = ["a", "b", "c"].map(|id| crew.hand(id));
    crew.admit(enrol("d", ORDERS));
    let during = ["a", "b", "c"].map(|id| crew.hand(id));
    assert_eq!(crew.counts(), [3; 4]);
    crew.leave("d", LEAVE_EPOCH);
    crew.settle();
    assert_eq!(crew.counts(), [4; 3]);
    for (id, (before, during)) in ["a", "b", "c"].into_iter().zip(before.iter().zip(during)) {
        assert!(during.is_subset(before) && during.is_subset(&crew.hand(id)));
    }
}

#[test]
fn uniform_balances_unequal_subscriptions() {
    for seed in 0..60 {
        let (mut rng, mut stage) = (fastrand::Rng::with_seed(seed), Stage::new());
        TOPICS.iter().for_each(|topic| stage.provide(topic, rng.i32(1..20)));
        for _ in 0..12 {
            let topics: Vec<_> = TOPICS.into_iter().filter(|_| rng.bool()).collect();
            let join = enrol(&rng.u8(..8).to_string(), &topics);
            stage.call(join).unwrap();
        }
        let members = targets(&mut stage);
        for ((_, held), (wanted, other)) in
            members.iter().flat_map(|a| members.iter().map(move |b| (a, b)))
        {
            let could_take = held.iter().any(|(topic, _)| wanted.contains(topic));
            assert!(!could_take || held.len() <= other.len() + 1, "seed {seed}");
        }
        let read: BTreeSet<_> = members.iter().flat_map(|(topics, _)| topics).collect();
        let existing: i32 = read.iter().map(|topic| stage.topics.find(topic).unwrap().1).sum();
        let all: Hand = members.iter().flat_map(|(_, hand)| hand.clone()).collect();
        assert_eq!(members.iter().map(|(_, hand)| hand.len()).sum::<usize>(), all.len());
        assert_eq!(all.len(), existing as usize, "seed {seed}");
        assert!(members.iter().all(|(own, hand)| hand.iter().all(|(t, _)| own.contains(t))));
    }
}

#[test]
fn uniform_copes_with_500_members_and_10_000_partitions() {
    let mut stage = Stage::new();
    (0..500).for_each(|id| _ = stage.call(matching(&id.to_string(), r"t\d")).unwrap());
    TOPICS.iter().for_each(|topic| stage.provide(topic, 2_000));
    stage.call(matching("0", r"t\d")).unwrap();
    assert!(targets(&mut stage).iter().all(|(_, hand)| hand.len() == 20));

    let written = stage.log.len();
    stage.call(matching("newcomer", r"t\d")).unwrap();
    assert!(stage.log.len() - written < 30, "only the members that give something are written");
    assert!(targets(&mut stage).iter().all(|(_, hand)| matches!(hand.len(), 19 | 20)));
}

#[test]
fn range_gives_each_member_the_same_run_of_every_topic() {
    let ids = ["a", "b", "c", "d", "e"];
    let crew = Crew::with(ids.map(|id| with_range(enrol(id, &["orders", "refunds"]))));
    for (id, run) in ids.into_iter().zip([0..3, 3..6, 6..8, 8..10, 10..12]) {
        let refunds = run.clone().map(|index| ("refunds".to_owned(), index));
        assert_eq!(crew.hand(id), orders(run).into_iter().chain(refunds).collect());
    }
}

#[test]
fn under_range_a_static_member_keeps_its_place_whatever_its_id() {
    let mut crew = Crew::with([enrol_static("a", "1"), enrol_static("b", "2")].map(with_range));
    crew.leave("a", AWAY_EPOCH);
    crew.admit(enrol_static("z", "1"));
    crew.admit(enrol("c", ORDERS));
    assert_eq!(["z", "b", "c"].map(|id| crew.hand(id)), [0..4, 4..8, 8..12].map(orders));
}

#[test]
fn the_assignor_is_the_one_that_most_members_name() {
    let mut crew = Crew::of(&["a", "b", "c"]);
    let mut vote = |id, name: &str| {
        crew.send(ConsumerHeartbeat { assignor: Some(name.into()), ..crew.next(id) })?;
        crew.stage.consumers().map(|group| (group.assignor, group.assignment_epoch))
    };
    assert_eq!(vote("a", "range"), Ok((ServerAssignor::Range, 5)));
    assert_eq!(vote("b", "uniform"), Ok((ServerAssignor::Uniform, 6)));
    assert_eq!(vote("c", "range"), Ok((ServerAssignor::Range, 7)));

    let mut stage = Stage::with(|config| config.consumer.assignors = vec![ServerAssignor::Range]);
    let uniform = ConsumerHeartbeat { assignor: Some("uniform".into()), ..enrol("a", ORDERS) };
    assert_eq!(stage.call(uniform), Err(ErrorCode::UnsupportedAssignor));
    stage.call(enrol("a", ORDERS)).unwrap();
    assert_eq!(stage.consumers().unwrap().assignor, ServerAssignor::Range);
}
