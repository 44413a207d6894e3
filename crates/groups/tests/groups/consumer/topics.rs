//! Subscriptions, and topics that come, grow and go.

use carril_groups::*;
use carril_wire::ErrorCode;

use super::crew::*;
use super::membership::mid_handover;
use crate::steering::clients::orders;

#[test]
fn created_and_grown_topics_are_assigned_and_others_cost_no_epoch() {
    let mut crew = Crew::with([enrol("a", &["orders", "later"])]);
    crew.stage.provide("unrelated", 1);
    assert_eq!(crew.beat("a").epoch, 2);
    crew.stage.provide("later", 2);
    crew.stage.provide("orders", 13);
    assert_eq!((crew.beat("a").epoch, crew.counts()), (3, vec![15]));
}

#[test]
fn a_topic_that_was_created_again_is_revoked_and_assigned_anew() {
    let mut crew = Crew::of(&["a"]);
    let old = crew.members["a"].reads.clone();
    crew.stage.delete_topic("orders");
    crew.stage.provide("orders", 12);
    assert_eq!(crew.beat("a").assignment, Some(PartitionSet::new()));
    crew.beat("a");
    assert!(crew.members["a"].reads.is_disjoint(&old));
    assert_eq!(crew.hand("a"), orders(0..12));
}

#[test]
fn a_new_coordinator_sees_what_its_predecessor_missed() {
    let mut crew = Crew::with([matching("a", "ord.*")]);
    crew.stage.provide("ordinals", 1);
    crew.stage.fail_over();
    crew.beat("a");
    assert_eq!(crew.counts(), [13]);
}

#[test]
fn a_pattern_adds_to_the_names_until_it_is_withdrawn() {
    let mut crew = Crew::of(&["a"]);
    let mut subscribe = |pattern: &str| {
        crew.send(ConsumerHeartbeat { pattern: Some(pattern.into()), ..crew.next("a") })?;
        crew.settle();
        Ok(crew.counts())
    };
    assert_eq!(subscribe("ref.*"), Ok(vec![24]));
    assert_eq!(subscribe("("), Err(ErrorCode::InvalidRegularExpression));
    assert_eq!(subscribe("ref"), Ok(vec![12]));
    assert_eq!(subscribe(".*"), Ok(vec![24]));
    assert_eq!(subscribe(""), Ok(vec![12]));
}

#[test]
fn a_member_that_is_revoking_loses_a_topic_that_it_drops() {
    let mut crew = mid_handover();
    let dropping = ConsumerHeartbeat { topics: Some([].into()), ..bare("a", 2) };
    assert_eq!(crew.send(dropping).unwrap().assignment, Some(PartitionSet::new()));
    crew.beat("b");
    assert_eq!(crew.counts(), [0, 0]);
    crew.settle();
    assert_eq!(crew.counts(), [0, 12]);
}
