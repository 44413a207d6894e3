//! Moving replicas, on request and for internal topics.

use carril_controller::*;
use carril_metadata::OFFSETS_TOPIC;
use carril_wire::{ErrorCode, LeaderEpoch, NodeId};

use crate::cluster::*;
use crate::placement::{leaders, spread};

#[test]
fn a_move_ends_with_the_change_that_brings_the_whole_target_in_sync() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.accept(reassign(Some(&[5, 4, 2])));
    cluster.expect("leader 1 isr 213 adding 54 removing 13");
    cluster.propose(&[1, 3, 4, 5]);
    cluster.expect("leader 1 isr 5413 adding 54 removing 13");
    cluster.propose(&[1, 2, 3, 4, 5]);
    cluster.expect("leader 5 isr 542");
    assert_eq!(cluster.partition().replicas, ids(&[5, 4, 2]));
}

#[test]
fn reordering_takes_effect_at_once_and_keeps_the_leader() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.ignore(reassign(Some(&[1, 2, 3])));
    cluster.fence(&[2]);
    cluster.accept(reassign(Some(&[3, 2, 1])));
    cluster.expect("leader 1 isr 31");
    assert_eq!(cluster.partition().replicas, ids(&[3, 2, 1]));
}

#[test]
fn dropping_a_replica_voids_what_the_leader_knew_of_it() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.accept(reassign(Some(&[1, 2])));
    cluster.expect("leader 1 isr 12");
    assert_eq!(cluster.partition().leader_epoch, LeaderEpoch(1));
}

#[test]
fn shrinking_waits_until_the_minimum_holds_without_the_leavers() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.propose(&[1, 3]);
    cluster.accept(reassign(Some(&[1, 2])));
    cluster.expect("leader 1 isr 13 removing 3");
}

#[test]
fn a_smaller_replication_factor_ends_eligibility() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2);
    cluster.fence(&[2]);
    cluster.accept(reassign(Some(&[1])));
    cluster.expect("leader 1 isr 1");
}

#[test]
fn cancelling_returns_to_the_original_replicas_even_after_a_replacement() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.refuse(reassign(None), ErrorCode::NoReassignmentInProgress);
    cluster.accept(reassign(Some(&[1, 3])));
    cluster.accept(reassign(Some(&[1, 4])));
    assert_eq!(cluster.partition().replicas, ids(&[1, 4, 2]));
    cluster.accept(reassign(None));
    cluster.expect("leader 1 isr 12");
    assert_eq!(cluster.partition().replicas, ids(&[1, 2]));
}

/// Node 3 was being added, and has become the only copy.
fn relying_on_an_added_replica() -> Cluster {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.accept(reassign(Some(&[3, 4])));
    cluster.propose(&[1, 3]);
    cluster.fence(&[1]);
    cluster.expect("leader 3 isr 3 adding 34 removing 12");
    cluster
}

#[test]
fn cancelling_never_drops_the_only_copy() {
    let mut cluster = relying_on_an_added_replica();
    cluster.refuse(reassign(None), ErrorCode::InvalidReplicaAssignment);
    cluster.propose(&[3, 2]);
    cluster.accept(reassign(None));
    cluster.expect("leader 2 isr 2");
}

#[test]
fn cancelling_never_drops_a_copy_that_makes_up_the_minimum() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2);
    cluster.accept(reassign(Some(&[1, 3, 4])));
    cluster.propose(&[1, 3]);
    cluster.refuse(reassign(None), ErrorCode::InvalidReplicaAssignment);
    cluster.propose(&[1, 3, 2]);
    cluster.accept(reassign(None));
    cluster.expect("leader 1 isr 12");
}

#[test]
fn cancelling_never_drops_a_copy_that_may_be_the_longest() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2);
    cluster.accept(reassign(Some(&[3, 4])));
    cluster.propose(&[1, 3]);
    [1, 3].into_iter().for_each(|id| cluster.restart_after_crash(id));
    cluster.refuse(reassign(None), ErrorCode::InvalidReplicaAssignment);
}

#[test]
fn replacing_a_move_keeps_the_only_copy_until_the_new_one_ends() {
    let mut cluster = relying_on_an_added_replica();
    cluster.accept(reassign(Some(&[5, 2])));
    cluster.expect("leader 3 isr 3 adding 53 removing 13");
    cluster.catch_up();
    cluster.expect("leader 5 isr 52");
}

#[test]
fn a_bad_target_is_refused() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    for target in [&[][..], &[1, 1], &[1, 9]] {
        cluster.refuse(reassign(Some(target)), ErrorCode::InvalidReplicaAssignment);
    }
    let fixed =
        |target| Reassign { allow_replication_factor_change: false, ..reassign(Some(target)) };
    cluster.refuse(fixed(&[1, 2, 3]), ErrorCode::InvalidReplicationFactor);
    cluster.accept(fixed(&[3, 4]));
    let missing = Reassign { topic: "other".into(), ..reassign(None) };
    cluster.refuse(missing, ErrorCode::UnknownTopicOrPartition);
}

#[test]
fn internal_topics_gain_replicas_as_nodes_join() {
    let mut cluster = Cluster::of(1);
    let count = cluster.accept(CreateTopic::named(OFFSETS_TOPIC)).partitions as usize;
    cluster.accept(sized(TOPIC, 1, 1));
    for id in 2..=3 {
        cluster.ignore(GrowInternalTopics);
        cluster.join(id, None);
        assert_eq!(cluster.accept(GrowInternalTopics), count);
        cluster.ignore(GrowInternalTopics);
        cluster.catch_up();
        cluster.accept(RestoreLeaders);
        let partitions = cluster.partitions(OFFSETS_TOPIC);
        assert!(partitions.iter().all(|partition| partition.isr.len() == id as usize));
        assert!(spread(&leaders(&cluster, &partitions)) <= 1);
    }
    cluster.join(4, None);
    cluster.ignore(GrowInternalTopics);
    cluster.expect("leader 1 isr 1");
}

#[test]
fn internal_topics_replace_replicas_on_unregistered_nodes() {
    let mut cluster = Cluster::of(3);
    cluster.accept(CreateTopic::named(OFFSETS_TOPIC));
    cluster.fence(&[3]);
    cluster.join(4, None);
    cluster.ignore(GrowInternalTopics);
    cluster.accept(UnregisterNode(NodeId(3)));
    cluster.accept(GrowInternalTopics);
    for (id, _) in cluster.image.clone().partitions() {
        cluster.accept(cluster.proposal_for(id, &ids(&[1, 2, 4])));
    }
    for partition in cluster.partitions(OFFSETS_TOPIC) {
        assert!(partition.replicas.len() == 3 && !partition.replicas.contains(&NodeId(3)));
    }
}
