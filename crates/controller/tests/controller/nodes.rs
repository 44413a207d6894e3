//! Registration, fencing, stopping and removal of nodes.

use carril_controller::*;
use carril_metadata::NodeState;
use carril_wire::{ClusterId, ErrorCode, Incarnation, LeaderEpoch, NodeId, ProducerId};

use crate::cluster::*;

#[test]
fn a_cluster_is_founded_once() {
    let mut cluster = Cluster::of(0);
    let [first, second] = [(); 2].map(|()| ClusterId::random(&mut cluster.rng));
    cluster.accept(Found(first));
    cluster.ignore(Found(second));
    assert_eq!(cluster.image.cluster_id(), Some(first));
}

#[test]
fn producer_id_blocks_never_overlap() {
    let mut cluster = Cluster::of(1);
    assert_eq!(cluster.accept(AllocateProducerIds), ProducerId(0)..ProducerId(1000));
    assert_eq!(cluster.accept(AllocateProducerIds), ProducerId(1000)..ProducerId(2000));
}

#[test]
fn a_repeated_registration_changes_nothing() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    let register = Register { node: cluster.node(1), previous: None };
    cluster.ignore(register.clone());
    cluster.stop(1);
    cluster.ignore(register);
}

#[test]
fn a_cluster_has_a_bounded_number_of_nodes() {
    let mut cluster = Cluster::of(1000);
    let node = carril_metadata::Node { id: NodeId(0), ..cluster.node(1) };
    cluster.refuse(Register { node, previous: None }, ErrorCode::PolicyViolation);
    cluster.restart_cleanly(1);
}

#[test]
fn a_new_run_loses_the_places_of_the_old_one() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.restart_cleanly(1);
    cluster.expect("leader 2 isr 23");
}

#[test]
fn a_single_replica_leads_in_a_new_epoch_however_it_stopped() {
    let mut cluster = Cluster::with_partition(&[1], 2);
    let restarts = [Cluster::restart_cleanly, Cluster::restart_after_crash, Cluster::restart_wiped];
    for (epoch, restart) in (1..).zip(restarts) {
        restart(&mut cluster, 1);
        cluster.expect("leader 1 isr 1");
        assert_eq!(cluster.partition().leader_epoch, LeaderEpoch(epoch));
    }
}

#[test]
fn a_clean_stop_counts_only_for_the_registered_run_and_directory() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 3);
    cluster.fence(&[1, 2, 3]);
    let unregistered_run = Incarnation::random(&mut cluster.rng);
    cluster.restart(1, Some(unregistered_run));
    cluster.expect("eligible 23 last-known 1");
    let node = carril_metadata::Node { id: NodeId(2), ..cluster.node(5) };
    cluster.accept(Register { node, previous: Some(cluster.run(2)) });
    cluster.expect("eligible 3 last-known 1");
    cluster.restart_cleanly(3);
    cluster.expect("leader 3 isr 3 last-known 1");
}

#[test]
fn commands_of_a_stale_run_are_refused() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    let (node, incarnation, failure) = (NodeId(2), cluster.run(2), cluster.failure(2));
    cluster.restart_cleanly(2);
    cluster.refuse(Fence { node, incarnation }, ErrorCode::StaleBrokerEpoch);
    cluster.refuse(Unfence { node, incarnation }, ErrorCode::StaleBrokerEpoch);
    cluster.refuse(Stop { node, incarnation }, ErrorCode::StaleBrokerEpoch);
    cluster.refuse(failure, ErrorCode::StaleBrokerEpoch);
    cluster.refuse(Fence { node: NodeId(9), incarnation }, ErrorCode::BrokerIdNotRegistered);
}

#[test]
fn a_stopping_node_hands_over_and_leaves_in_sync_sets() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.stop(1);
    cluster.expect("leader 2 isr 23");
    cluster.stop(3);
    cluster.expect("leader 2 isr 2 eligible 3");
    cluster.propose(&[1, 2, 3]);
    cluster.expect("leader 2 isr 2 eligible 3");
}

#[test]
fn a_stopping_node_leads_until_another_replica_can() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.propose(&[1]);
    cluster.stop(1);
    cluster.expect("leader 1 isr 1");
    assert_eq!(cluster.partition().leader_epoch, LeaderEpoch(0));
    cluster.propose(&[1, 2]);
    cluster.expect("leader 2 isr 2");
}

#[test]
fn a_heartbeat_does_not_call_a_stop_off() {
    let mut cluster = Cluster::with_partition(&[1], 1);
    cluster.stop(1);
    cluster.unfence(1);
    assert_eq!(cluster.node(1).state, NodeState::Stopping);
    cluster.fence(&[1]);
    cluster.expect("eligible 1");
}

#[test]
fn only_a_stopped_and_dispensable_node_is_unregistered() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2);
    cluster.refuse(UnregisterNode(NodeId(9)), ErrorCode::BrokerIdNotRegistered);
    assert!(
        cluster.refuse(UnregisterNode(NodeId(1)), ErrorCode::InvalidRequest).contains("stop it")
    );
    cluster.fence(&[1, 2]);
    cluster.accept(UnregisterNode(NodeId(1)));
    assert!(cluster.image.node(NodeId(1)).is_none());
    cluster.expect("eligible 2");
    let message = cluster.refuse(UnregisterNode(NodeId(2)), ErrorCode::InvalidRequest);
    assert!(message.contains("orders-0"), "{message}");
    cluster.restart_after_crash(2);
    cluster.fence(&[2]);
    cluster.expect("last-known 2");
    cluster.refuse(UnregisterNode(NodeId(2)), ErrorCode::InvalidRequest);
}

#[test]
fn a_batch_sees_its_own_effects_and_keeps_nothing_of_a_refusal() {
    let mut cluster = Cluster::of(1);
    let mut draft = Draft::new(cluster.image.clone(), &cluster.startup, &mut cluster.rng);
    draft.decide(sized(TOPIC, 2, 1).into()).unwrap();
    let refusal = draft.decide(sized(TOPIC, 2, 1).into()).unwrap_err();
    assert_eq!((refusal.code, draft.record_count()), (ErrorCode::TopicAlreadyExists, 3));
    let change = draft.finish().unwrap();
    assert!(cluster.image.commit(change.clone()));
    assert!(!cluster.image.commit(change), "a change applies only to the image it was based on");
}
