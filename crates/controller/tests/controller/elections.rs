//! Who is in sync, who is eligible, and who gets to lead.

use carril_controller::*;
use carril_wire::{ErrorCode, LeaderEpoch, NodeId};

use crate::cluster::*;

#[test]
fn the_next_in_sync_replica_takes_over_in_a_new_epoch() {
    let mut cluster = Cluster::with_partition(&[3, 2, 1, 4], 2);
    cluster.propose(&[4, 3, 1]);
    assert_eq!(cluster.partition().leader_epoch, LeaderEpoch(0));
    cluster.fence(&[3]);
    cluster.expect("leader 1 isr 14");
    assert_eq!(cluster.partition().leader_epoch, LeaderEpoch(1));
}

#[test]
fn a_stale_replica_is_never_elected() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 1);
    cluster.propose(&[1]);
    cluster.fence(&[1]);
    cluster.restart_cleanly(2);
    cluster.expect("eligible 1");
    cluster.unfence(1);
    cluster.expect("leader 1 isr 1");
}

#[test]
fn replicas_that_leave_below_the_minimum_stay_eligible_until_it_is_reached() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.propose(&[1, 2]);
    cluster.expect("leader 1 isr 12");
    cluster.propose(&[1]);
    cluster.expect("leader 1 isr 1 eligible 2");
    cluster.fence(&[1]);
    cluster.expect("leader 2 isr 2 eligible 1");
    cluster.propose(&[2, 3]);
    cluster.expect("leader 2 isr 23");
}

#[test]
fn the_last_leader_is_not_presumed_complete_after_a_crash() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.fence(&[3, 2]);
    cluster.restart_after_crash(1);
    cluster.expect("eligible 2 last-known 1");
    cluster.unfence(2);
    cluster.expect("leader 2 isr 2 last-known 1");
    cluster.propose(&[1, 2]);
    cluster.expect("leader 2 isr 12");
}

#[test]
fn a_lower_minimum_ends_eligibility_once_the_watermark_can_move() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 3);
    cluster.propose(&[1]);
    cluster.configure("min.insync.replicas", "2");
    cluster.expect("leader 1 isr 1 eligible 23");
    cluster.configure("min.insync.replicas", "1");
    cluster.expect("leader 1 isr 1");
}

#[test]
fn a_lower_default_minimum_ends_eligibility_too() {
    let mut cluster = Cluster::of(2);
    cluster.accept(set(ConfigResource::Cluster, "min.insync.replicas", "2"));
    let assignment = vec![(0, ids(&[1, 2]))];
    cluster.accept(CreateTopic { assignment, ..CreateTopic::named(TOPIC) });
    cluster.propose(&[1]);
    cluster.expect("leader 1 isr 1 eligible 2");
    cluster.accept(set(ConfigResource::Cluster, "min.insync.replicas", "1"));
    cluster.expect("leader 1 isr 1");
}

#[test]
fn allowing_unclean_elections_holds_one_and_voids_the_other_claims() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.propose(&[1, 2]);
    cluster.fence(&[1, 2]);
    cluster.expect("eligible 12");
    cluster.configure("unclean.leader.election.enable", "true");
    cluster.expect("leader 3 isr 3");
}

#[test]
fn an_unclean_election_prefers_the_likeliest_log() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.configure("unclean.leader.election.enable", "true");
    cluster.restart_cleanly(1);
    cluster.restart_after_crash(2);
    cluster.expect("leader 2 isr 2");
    cluster.restart_wiped(2);
    cluster.expect("leader 1 isr 1");
    cluster.restart_wiped(1);
    cluster.expect("leader 2 isr 2");
}

#[test]
fn the_in_sync_set_changes_by_compare_and_set() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 1);
    let late = cluster.proposal(&[1]);
    cluster.propose(&[1, 2]);
    cluster.refuse(late, ErrorCode::InvalidUpdateVersion);
    let usurper = ChangeIsr { leader: NodeId(3), ..cluster.proposal(&[3]) };
    cluster.refuse(usurper, ErrorCode::InvalidRequest);
    let deposed = ChangeIsr { leader_epoch: LeaderEpoch(-1), ..cluster.proposal(&[1]) };
    cluster.refuse(deposed, ErrorCode::FencedLeaderEpoch);
}

#[test]
fn a_proposal_neither_drops_the_leader_nor_admits_a_stranger() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 1);
    cluster.propose(&[2, 2, 4]);
    cluster.expect("leader 1 isr 12");
}

#[test]
fn a_late_proposal_does_not_admit_a_wiped_node() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 1);
    cluster.propose(&[1]);
    let late = cluster.proposal(&[1, 2, 3]);
    cluster.restart_wiped(2);
    cluster.accept(late);
    cluster.expect("leader 1 isr 13");
}

#[test]
fn a_proposal_that_was_turned_down_cannot_succeed_later() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.fence(&[2]);
    let proposal = cluster.proposal(&[1, 2]);
    cluster.accept(proposal.clone());
    cluster.expect("leader 1 isr 1");
    cluster.unfence(2);
    cluster.refuse(proposal, ErrorCode::InvalidUpdateVersion);
}

#[test]
fn a_failed_replica_is_not_presumed_complete() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.accept(cluster.failure(1));
    cluster.expect("leader 2 isr 23");
    cluster.propose(&[2]);
    cluster.accept(cluster.failure(3));
    cluster.expect("leader 2 isr 2 last-known 3");
    cluster.accept(cluster.failure(2));
    cluster.expect("last-known 23");
}

#[test]
fn a_failure_outside_the_in_sync_set_still_voids_what_the_leader_knew() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.propose(&[1]);
    let late = cluster.proposal(&[1, 2]);
    cluster.accept(cluster.failure(2));
    cluster.refuse(late, ErrorCode::FencedLeaderEpoch);
}

#[test]
fn only_one_of_several_replicas_can_fail() {
    let mut cluster = Cluster::with_partition(&[1], 1);
    cluster.refuse(cluster.failure(1), ErrorCode::InvalidRequest);
    cluster.refuse(cluster.failure(2), ErrorCode::NotLeaderOrFollower);
}

#[test]
fn the_preferred_leader_is_elected_only_in_sync() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.refuse(elect(Election::Preferred), ErrorCode::ElectionNotNeeded);
    cluster.restart_cleanly(1);
    cluster.refuse(elect(Election::Preferred), ErrorCode::PreferredLeaderNotAvailable);
    cluster.catch_up();
    cluster.accept(elect(Election::Preferred));
    cluster.expect("leader 1 isr 123");
    let missing = ElectLeader { index: -1, ..elect(Election::Preferred) };
    cluster.refuse(missing, ErrorCode::UnknownTopicOrPartition);
}

#[test]
fn an_unclean_election_on_request_needs_a_vacancy_and_a_running_replica() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.refuse(elect(Election::Unclean), ErrorCode::ElectionNotNeeded);
    cluster.fence(&[2, 1]);
    cluster.refuse(elect(Election::Unclean), ErrorCode::EligibleLeadersNotAvailable);
    cluster.unfence(2);
    cluster.accept(elect(Election::Unclean));
    cluster.expect("leader 2 isr 2");
}

#[test]
fn a_returning_node_gets_its_leaderships_back_in_bounded_steps() {
    let mut cluster = Cluster::of(2);
    cluster.accept(sized(TOPIC, 2100, 2));
    cluster.restart_cleanly(1);
    assert_eq!(cluster.accept(RestoreLeaders), 0);
    cluster.catch_up();
    assert_eq!([(); 3].map(|()| cluster.accept(RestoreLeaders)), [1000, 50, 0]);
    assert!(cluster.partitions(TOPIC).iter().all(|it| it.leader == Some(it.replicas[0])));
}
