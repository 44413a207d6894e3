//! Creating, widening and deleting topics.

use carril_controller::*;
use carril_metadata::{OFFSETS_TOPIC, Record, TRANSACTIONS_TOPIC};
use carril_wire::{ErrorCode, TopicId};

use crate::cluster::*;

const THREE_VOTERS: (&str, &str) =
    ("controller.quorum.voters", "1@localhost:7001,2@localhost:7002,3@localhost:7003");

fn assigned(partitions: &[(i32, &[i32])]) -> CreateTopic {
    let assignment = partitions.iter().map(|(index, replicas)| (*index, ids(replicas))).collect();
    CreateTopic { assignment, ..CreateTopic::named(TOPIC) }
}

fn widen(topic: &str, count: i32, assignment: Option<&[&[i32]]>) -> AddPartitions {
    let assignment = assignment.map(|all| all.iter().map(|replicas| ids(replicas)).collect());
    AddPartitions { topic: topic.into(), count, assignment, validate_only: false }
}

#[test]
fn names_follow_kafkas_rules() {
    let mut cluster = Cluster::of(1);
    for name in ["", ".", "..", "a/b", "a b", "né", "a\0", &"x".repeat(250)] {
        cluster.refuse(CreateTopic::named(name), ErrorCode::InvalidTopicException);
    }
    for name in ["...", "-", "a.b_C-9", &"x".repeat(249)] {
        cluster.accept(CreateTopic::named(name));
    }
    cluster.refuse(CreateTopic::named("-"), ErrorCode::TopicAlreadyExists);
    let message = cluster.refuse(CreateTopic::named("a_b.C-9"), ErrorCode::InvalidTopicException);
    assert!(message.contains("a.b_C-9"), "{message}");
}

#[test]
fn a_look_alike_cannot_take_the_place_of_the_offsets_topic() {
    let mut cluster = Cluster::of(1);
    cluster.refuse(CreateTopic::named("__consumer.offsets"), ErrorCode::InvalidTopicException);
}

#[test]
fn the_default_replication_factor_grows_with_the_cluster_up_to_three() {
    for (nodes, factor) in [(1, 1), (2, 2), (3, 3), (5, 3)] {
        let mut cluster = Cluster::started_with(nodes, &[("num.partitions", "4")]);
        let created = cluster.accept(CreateTopic::named(TOPIC));
        assert_eq!((created.partitions, created.replication_factor), (4, factor));
        assert_eq!(cluster.partition().isr.len(), factor as usize);
    }
    let mut cluster = Cluster::started_with(5, &[("default.replication.factor", "4")]);
    assert_eq!(cluster.accept(CreateTopic::named(TOPIC)).replication_factor, 4);
}

#[test]
fn a_cluster_that_is_still_forming_makes_no_under_replicated_topics() {
    let mut cluster =
        Cluster::started_with(2, &[THREE_VOTERS, ("carril.peer.listener", "localhost:7001")]);
    for name in [TOPIC, OFFSETS_TOPIC] {
        cluster.refuse(CreateTopic::named(name), ErrorCode::InvalidReplicationFactor);
    }
    cluster.join(3, None);
    for name in [TOPIC, OFFSETS_TOPIC] {
        assert_eq!(cluster.accept(CreateTopic::named(name)).replication_factor, 3);
    }
}

#[test]
fn impossible_sizes_are_refused() {
    let mut cluster = Cluster::of(2);
    cluster.refuse(sized(TOPIC, 0, 1), ErrorCode::InvalidPartitions);
    cluster.refuse(sized(TOPIC, i32::MIN, 1), ErrorCode::InvalidPartitions);
    cluster.refuse(sized(TOPIC, 10_001, 1), ErrorCode::PolicyViolation);
    cluster.refuse(sized(TOPIC, i32::MAX, 1), ErrorCode::PolicyViolation);
    for factor in [-2, 0, 3, i16::MAX] {
        cluster.refuse(sized(TOPIC, 1, factor), ErrorCode::InvalidReplicationFactor);
    }
    cluster.fence(&[1, 2]);
    cluster.refuse(sized(TOPIC, 1, 1), ErrorCode::InvalidReplicationFactor);
}

#[test]
fn the_partition_limit_binds_clients_topics_but_not_the_offsets_topic() {
    let mut cluster = Cluster::started_with(1, &[("carril.max.partitions", "10")]);
    cluster.accept(sized(TOPIC, 8, 1));
    let message = cluster.refuse(sized("more", 3, 1), ErrorCode::PolicyViolation);
    assert!(message.contains("carril.max.partitions"), "{message}");
    cluster.refuse(widen(TOPIC, 11, None), ErrorCode::PolicyViolation);
    cluster.accept(widen(TOPIC, 10, None));
    cluster.accept(CreateTopic::named(OFFSETS_TOPIC));
}

#[test]
fn a_manual_assignment_is_checked_and_then_followed() {
    let mut cluster = Cluster::of(3);
    cluster.fence(&[3]);
    let bad: [&[(i32, &[i32])]; 7] = [
        &[(1, &[1])],
        &[(0, &[1]), (0, &[2])],
        &[(0, &[])],
        &[(0, &[1, 1])],
        &[(0, &[4])],
        &[(0, &[3])],
        &[(0, &[1]), (1, &[1, 2])],
    ];
    for partitions in bad {
        cluster.refuse(assigned(partitions), ErrorCode::InvalidReplicaAssignment);
    }
    let good = assigned(&[(1, &[1, 2]), (0, &[3, 2])]);
    cluster.refuse(CreateTopic { partitions: Some(2), ..good.clone() }, ErrorCode::InvalidRequest);
    cluster.accept(good);
    assert_eq!(cluster.partition().replicas, ids(&[3, 2]));
    cluster.expect("leader 2 isr 2");
}

#[test]
fn validation_alone_changes_nothing() {
    let mut cluster = Cluster::of(1);
    cluster.ignore(CreateTopic { validate_only: true, ..sized(TOPIC, 3, 1) });
    cluster.accept(sized(TOPIC, 3, 1));
    cluster.ignore(AddPartitions { validate_only: true, ..widen(TOPIC, 4, None) });
}

#[test]
fn partitions_are_only_ever_added() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.refuse(widen("other", 2, None), ErrorCode::UnknownTopicOrPartition);
    for count in [i32::MIN, 0, 1] {
        cluster.refuse(widen(TOPIC, count, None), ErrorCode::InvalidPartitions);
    }
    cluster.refuse(widen(TOPIC, i32::MAX, None), ErrorCode::PolicyViolation);
    cluster.refuse(widen(TOPIC, 3, Some(&[&[1, 2]])), ErrorCode::InvalidReplicaAssignment);
    cluster.refuse(widen(TOPIC, 2, Some(&[&[1]])), ErrorCode::InvalidReplicaAssignment);
    cluster.accept(widen(TOPIC, 2, Some(&[&[4, 3]])));
    cluster.accept(widen(TOPIC, 3, None));
    let partitions = cluster.partitions(TOPIC);
    assert_eq!((&partitions[1].replicas, partitions[2].isr.len()), (&ids(&[4, 3]), 2));
}

#[test]
fn a_re_created_topic_has_a_new_id_and_higher_epochs() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.fence(&[1]);
    let (id, epoch) = (cluster.id().topic, cluster.partition().leader_epoch);
    assert_eq!(cluster.accept(DeleteTopic::Id(id)), Deleted { id, name: TOPIC.into() });
    cluster.refuse(DeleteTopic::Id(id), ErrorCode::UnknownTopicId);
    cluster.refuse(DeleteTopic::Name(TOPIC.into()), ErrorCode::UnknownTopicOrPartition);
    assert_ne!(cluster.accept(CreateTopic::named(TOPIC)).id, id);
    assert!(cluster.partition().leader_epoch > epoch);
}

#[test]
fn the_offsets_topic_has_its_own_shape_and_keeps_it() {
    let settings =
        [("offsets.topic.num.partitions", "7"), ("offsets.topic.segment.bytes", "2097152")];
    let mut cluster = Cluster::started_with(2, &settings);
    let asked = overrides(&[("cleanup.policy", "delete")]);
    let created = cluster.accept(CreateTopic { overrides: asked, ..sized(OFFSETS_TOPIC, 1, 1) });
    assert_eq!((created.partitions, created.replication_factor), (7, 2));
    let expected = overrides(&[("cleanup.policy", "compact"), ("segment.bytes", "2097152")]);
    assert_eq!(cluster.image.topic(created.id).unwrap().overrides, expected);
    cluster.refuse(DeleteTopic::Id(created.id), ErrorCode::InvalidRequest);
    cluster.refuse(widen(OFFSETS_TOPIC, 8, None), ErrorCode::InvalidRequest);
}

#[test]
fn a_users_topic_with_the_name_of_the_transaction_state_can_make_way_for_it() {
    let (mut cluster, name) = (Cluster::of(1), TRANSACTIONS_TOPIC);
    let users = TopicId::random(&mut cluster.rng);
    cluster.image.apply(Record::TopicCreated(users, name.into()));
    cluster.accept(UpgradeLogs);
    cluster.accept(set(ConfigResource::Topic(name.into()), "retention.ms", "1000"));
    assert!(internal_topic(&cluster.image, name).is_none());
    cluster.accept(DeleteTopic::Id(users));

    let own = cluster.accept(CreateTopic::named(name)).id;

    assert_eq!(internal_topic(&cluster.image, name).map(|topic| topic.id), Some(own));
    cluster.refuse(DeleteTopic::Id(own), ErrorCode::InvalidRequest);
}

#[test]
fn deletion_can_be_turned_off() {
    let mut cluster = Cluster::with_partition(&[1], 1);
    cluster.accept(set(ConfigResource::Cluster, "delete.topic.enable", "false"));
    cluster.refuse(DeleteTopic::Name(TOPIC.into()), ErrorCode::TopicDeletionDisabled);
}

#[test]
fn names_are_taken_and_freed_within_a_batch() {
    let mut cluster = Cluster::of(1);
    let mut draft = Draft::new(cluster.image, &cluster.startup, &mut cluster.rng);
    draft.decide(CreateTopic::named("a.b").into()).unwrap();
    draft.decide(CreateTopic::named("a_b").into()).unwrap_err();
    draft.decide(DeleteTopic::Name("a.b".into()).into()).unwrap();
    draft.decide(CreateTopic::named("a_b").into()).unwrap();
}
