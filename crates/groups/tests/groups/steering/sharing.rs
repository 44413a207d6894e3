//! What a steered group does when members, subscriptions and partitions change.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use super::clients::*;
use super::team::Team;

const BOTH: [&str; 2] = ["orders", "refunds"];

fn of_both(index: i32) -> Hand {
    BOTH.map(|topic| (topic.to_owned(), index)).into()
}

#[track_caller]
fn assert_aligned(team: &Team) {
    for hand in team.hands() {
        assert!(hand.iter().all(|(_, index)| hand.is_superset(&of_both(*index))), "{hand:?}");
    }
    assert_eq!(team.counts().iter().sum::<usize>(), 24);
}

#[test]
fn a_newcomer_gets_a_share_from_those_that_have_most() {
    for assignor in ["roundrobin", COOPERATIVE] {
        let mut team = Team::of(assignor);
        team.steer([3, 6, 9], 1).unwrap();
        team.settle();
        let before = team.hands();
        team.admit(&Identity::default(), &["orders"]);
        team.sync();
        team.settle();
        assert_eq!(team.counts(), [1, 4, 4, 3]);
        assert!(team.hands().iter().zip(before).all(|(now, before)| now.is_subset(&before)));
    }
}

#[test]
fn a_leavers_partitions_are_shared_out_in_turn() {
    let mut team = Team::of(COOPERATIVE);
    team.steer([3, 6, 9], 1).unwrap();
    team.settle();
    let before = team.hands();
    team.remove(2);
    team.rebalance();
    assert_eq!(team.counts(), [3, 9]);
    assert!(team.hands().iter().zip(before).all(|(now, before)| now.is_superset(&before)));
}

#[test]
fn a_partition_that_only_the_leader_knows_yet_gets_an_owner() {
    let mut team = Team::steered("range");
    team.join();
    let assignments = vec![(team.leader().member.member_id.clone(), assignment(&orders(0..13)))];
    team.sync_with(SyncGroup { assignments, ..team.leader().sync() });
    assert_eq!((team.readers(12), team.counts()), (vec![0], vec![4, 5, 4]));
}

#[test]
fn only_subscribed_topics_are_assigned() {
    let mut team = Team::steered("roundrobin");
    team.players[1].topics = vec!["refunds"];
    team.players[2].topics = vec![];
    team.rebalance();
    let refunds = (0..12).map(|index| ("refunds".to_owned(), index)).collect();
    assert_eq!(team.hands(), [orders(0..12), refunds, Hand::new()]);
}

#[test]
fn range_keeps_the_same_partition_of_all_topics_together() {
    let mut team = Team::with("range", &BOTH, Default::default());
    assert_eq!(team.steer([0], 1), Err(InvalidRequest));
    team.stage.steer(&of_both(0), &team.players[1].seat.member).unwrap();
    team.rebalance();
    assert_eq!(team.counts(), [6, 10, 8]);
    team.admit(&Identity::default(), &BOTH);
    team.sync();
    assert_aligned(&team);
    team.remove(1);
    team.rebalance();
    assert_aligned(&team);
}

#[test]
fn range_aligns_a_topic_that_members_take_up_one_by_one() {
    let mut team = Team::steered("range");
    for at in 0..3 {
        team.players[at].topics = BOTH.to_vec();
        team.rebalance();
    }
    assert_aligned(&team);
    assert!(team.counts().iter().all(|count| *count >= 6));
}
