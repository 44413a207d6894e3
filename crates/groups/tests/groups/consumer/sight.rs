//! A member gets only the topics that its user may describe.

use carril_groups::*;

use super::crew::*;
use crate::stage::Stage;

/// Each member is the user of its own name.
fn signed(beat: ConsumerHeartbeat) -> ConsumerHeartbeat {
    let user = Some(beat.member.member_id.clone());
    ConsumerHeartbeat { client: Client { user, ..Client::default() }, ..beat }
}

fn settle(crew: &mut Crew, ids: &[&str]) {
    for id in ids.repeat(3) {
        crew.send(signed(crew.next(id))).unwrap();
    }
}

fn topics(crew: &Crew, id: &str) -> Vec<String> {
    let mut topics: Vec<_> = crew.hand(id).into_iter().map(|(topic, _)| topic).collect();
    topics.dedup();
    topics
}

/// `a` and `b` both subscribe to everything, and `b` may not see `refunds`.
fn unequal() -> Crew {
    let mut crew = Crew::on(Stage::new());
    crew.stage.hide(&[("b", "refunds")]);
    crew.send(signed(matching("b", ".*"))).unwrap();
    assert_eq!(topics(&crew, "b"), ["orders"]);
    crew.send(signed(matching("a", ".*"))).unwrap();
    settle(&mut crew, &["a", "b"]);
    assert_eq!([topics(&crew, "a"), topics(&crew, "b")], [["refunds"], ["orders"]]);
    crew
}

#[test]
fn assignments_follow_what_is_revoked_and_granted() {
    let mut crew = unequal();
    crew.stage.hide(&[("b", "refunds"), ("b", "orders")]);
    settle(&mut crew, &["a", "b"]);
    assert_eq!(crew.counts(), [24, 0]);
    crew.stage.hide(&[]);
    settle(&mut crew, &["a", "b"]);
    assert_eq!(crew.counts(), [12, 12]);
}

#[test]
fn a_named_topic_is_taken_away_too() {
    let mut crew = Crew::on(Stage::new());
    crew.send(signed(enrol("a", &["orders", "refunds"]))).unwrap();
    crew.stage.hide(&[("a", "orders")]);
    settle(&mut crew, &["a"]);
    assert_eq!(topics(&crew, "a"), ["refunds"]);
}

#[test]
fn a_new_coordinator_knows_the_users_and_what_they_have_lost() {
    let mut crew = unequal();
    let epoch = crew.members["a"].epoch;
    crew.stage.fail_over();
    settle(&mut crew, &["a"]);
    assert_eq!(crew.members["a"].epoch, epoch);
    crew.stage.hide(&[("b", "orders")]);
    crew.stage.fail_over();
    settle(&mut crew, &["a", "b"]);
    assert_eq!([topics(&crew, "a"), topics(&crew, "b")], [["orders"], ["refunds"]]);
}

#[test]
fn taking_a_members_place_shows_nothing_of_its_topics() {
    let mut crew = unequal();
    let posing = ConsumerHeartbeat { client: signed(bare("b", 0)).client, ..matching("a", ".*") };
    crew.send(posing).unwrap();
    assert!(!topics(&crew, "a").contains(&"refunds".to_owned()));
}
