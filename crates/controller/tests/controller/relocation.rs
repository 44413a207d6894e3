//! The balancer's plans, and the duties of nodes.

use carril_controller::*;
use carril_metadata::{Decision, Duty, Effect, Measurement, OFFSETS_TOPIC, Subject, Verdict};
use carril_wire::{ErrorCode, NodeId, PartitionId, Timestamp};

use crate::cluster::*;

const BAD: ErrorCode = ErrorCode::InvalidReplicaAssignment;

pub fn decision() -> Decision {
    Decision {
        at: Timestamp(1),
        subject: Subject::Nodes,
        verdict: Verdict::Move,
        cause: "c".into(),
        reason: "r".into(),
        moves: Vec::new(),
        unlisted_moves: 0,
        effect: Effect { measure: "m".into(), before: 0.0.into(), predicted: 0.0.into() },
        measured: None,
    }
}

fn step(cluster: &Cluster, partition: PartitionId, replicas: &[i32]) -> Relocation {
    let partition_epoch = cluster.image.partition(partition).unwrap().partition_epoch;
    Relocation { partition, partition_epoch, replicas: ids(replicas) }
}

fn plan(cluster: &Cluster, replicas: &[i32]) -> Relocate {
    Relocate { decision: Box::new(decision()), steps: vec![step(cluster, cluster.id(), replicas)] }
}

fn drain(node: i32) -> SetDuty {
    SetDuty { node: NodeId(node), duty: Some(Duty::Drain) }
}

#[test]
fn a_leader_move_outlasts_a_preferred_election() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    let number = cluster.accept(plan(&cluster, &[3, 1, 2]));
    cluster.ignore(RestoreLeaders);
    cluster.expect("leader 3 isr 312");
    assert_eq!(cluster.image.history().get(number), Some(&decision()));
    assert_eq!(cluster.image.mover(cluster.id()), None);
}

#[test]
fn only_a_replica_in_sync_is_made_leader() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.propose(&[1, 2]);
    cluster.refuse(plan(&cluster, &[3, 1, 2]), BAD);
}

#[test]
fn a_replica_move_is_marked_until_it_ends() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 3);
    let number = cluster.accept(plan(&cluster, &[4, 2, 3]));
    cluster.expect("leader 1 isr 231 adding 4 removing 1");
    assert_eq!(cluster.image.mover(cluster.id()), Some(number));
    cluster.catch_up();
    cluster.expect("leader 4 isr 423");
    assert_eq!(cluster.image.mover(cluster.id()), None);
}

#[test]
fn an_operator_takes_a_move_over_and_the_balancer_then_leaves_it() {
    for target in [Some(&[4, 2, 3][..]), Some(&[5, 2, 3]), None] {
        let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
        cluster.accept(plan(&cluster, &[4, 2, 3]));
        cluster.accept(reassign(target));
        assert_eq!(cluster.image.mover(cluster.id()), None);
        if target.is_some() {
            cluster.refuse(plan(&cluster, &[1, 2, 3]), ErrorCode::ReassignmentInProgress);
        }
    }
}

#[test]
fn a_plan_for_a_partition_that_has_changed_does_nothing_at_all() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    let assignment = Some(vec![ids(&[2, 3, 1])]);
    cluster.accept(AddPartitions {
        topic: TOPIC.into(),
        count: 2,
        assignment,
        validate_only: false,
    });
    let mut swap = plan(&cluster, &[2, 1, 3]);
    swap.steps.insert(0, step(&cluster, PartitionId { index: 1, ..cluster.id() }, &[1, 2, 3]));
    cluster.propose(&[1, 2]);
    cluster.refuse(swap, ErrorCode::InvalidUpdateVersion);
    assert_eq!(cluster.image.history().iter().count(), 0);
}

#[test]
fn a_plan_keeps_the_number_of_replicas() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    for replicas in [&[][..], &[1, 2], &[1, 2, 3, 4], &[1, 4, 4]] {
        cluster.refuse(plan(&cluster, replicas), BAD);
    }
    let mut twice = plan(&cluster, &[2, 1, 3]);
    twice.steps.push(twice.steps[0].clone());
    cluster.refuse(twice, ErrorCode::InvalidRequest);
}

#[test]
fn a_plan_crowds_no_rack() {
    let mut cluster = Cluster::of(0);
    (1..).zip(["a", "b", "c", "a"]).for_each(|(id, rack)| cluster.join(id, Some(rack)));
    let assignment = vec![(0, ids(&[1, 2, 3]))];
    cluster.accept(CreateTopic { assignment, ..CreateTopic::named(TOPIC) });
    assert!(cluster.refuse(plan(&cluster, &[1, 2, 4]), BAD).contains("rack"));
    cluster.accept(plan(&cluster, &[4, 2, 3]));
}

#[test]
fn no_move_begins_that_could_not_end() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.fence(&[3, 5]);
    for replicas in [[4, 2, 3], [1, 2, 5], [1, 2, 9]] {
        cluster.refuse(plan(&cluster, &replicas), BAD);
    }
    cluster.fence(&[1, 2]);
    assert!(cluster.refuse(plan(&cluster, &[1, 2, 4]), BAD).contains("no leader"));
}

#[test]
fn nothing_moves_to_a_draining_node() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.accept(drain(2));
    cluster.accept(drain(4));
    cluster.refuse(plan(&cluster, &[2, 1, 3]), BAD);
    cluster.refuse(plan(&cluster, &[1, 4, 3]), BAD);
}

#[test]
fn a_pause_stops_every_move_but_a_withdrawal() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.accept(plan(&cluster, &[4, 2, 3]));
    cluster.accept(set(ConfigResource::Cluster, "carril.balance.paused", "true"));
    cluster.refuse(plan(&cluster, &[5, 2, 3]), ErrorCode::InvalidRequest);
    cluster.accept(plan(&cluster, &[1, 2, 3]));
    cluster.expect("leader 1 isr 123");
    cluster.refuse(plan(&cluster, &[2, 1, 3]), ErrorCode::InvalidRequest);
}

#[test]
fn a_withdrawal_keeps_a_new_replica_that_the_minimum_needs() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    cluster.accept(plan(&cluster, &[1, 4, 5]));
    cluster.propose(&[1, 4]);
    cluster.accept(plan(&cluster, &[1, 2, 3]));
    cluster.expect("leader 1 isr 14 adding 4 removing 4");
}

#[test]
fn a_decision_is_measured_once() {
    let mut cluster = Cluster::of(1);
    let decision = cluster.accept(Note(Box::new(decision())));
    let measurement = Measurement { at: Timestamp(2), value: 1.0.into() };
    cluster.accept(Measure { decision, measurement });
    cluster
        .ignore(Measure { decision, measurement: Measurement { at: Timestamp(3), ..measurement } });
    assert_eq!(cluster.image.history().get(decision).unwrap().measured, Some(measurement));
}

#[test]
fn a_node_is_to_be_filled_only_when_it_first_joins_a_cluster_with_users_topics() {
    let mut cluster = Cluster::of(1);
    cluster.accept(CreateTopic::named(OFFSETS_TOPIC));
    cluster.join(2, None);
    cluster.accept(CreateTopic::named(TOPIC));
    cluster.restart_wiped(2);
    cluster.join(3, None);
    let duties = [1, 2, 3].map(|id| cluster.image.duty(NodeId(id)));
    assert_eq!(duties, [None, None, Some(Duty::Fill)]);
}

#[test]
fn a_cluster_that_is_half_upgraded_gets_no_record_of_the_balancer() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    let node = carril_metadata::Node { id: NodeId(6), ..cluster.node(5) };
    let plan = plan(&cluster, &[2, 1, 3]);
    let draft = Draft::new(cluster.image.clone(), &cluster.startup, &mut cluster.rng);
    let mut draft = draft.sparing(Some(carril_controller::Outdated { node: NodeId(1), format: 1 }));
    assert_eq!(draft.decide(plan.into()).unwrap_err().code, ErrorCode::UnsupportedVersion);
    draft.decide(Register { node, previous: None }.into()).unwrap();
    assert_eq!(draft.image().duty(NodeId(6)), None);
}

#[test]
fn new_partitions_avoid_a_draining_node_while_they_can() {
    let mut cluster = Cluster::of(1);
    cluster.accept(CreateTopic::named(OFFSETS_TOPIC));
    (2..=3).for_each(|id| cluster.join(id, None));
    cluster.accept(drain(3));
    cluster.accept(GrowInternalTopics);
    cluster.accept(sized("two", 6, 2));
    cluster.accept(sized("three", 6, 3));
    for topic in [OFFSETS_TOPIC, "two"] {
        let avoids = |replicas: &[NodeId]| replicas.len() == 2 && !replicas.contains(&NodeId(3));
        assert!(cluster.partitions(topic).iter().all(|p| avoids(&p.replicas)), "{topic}");
    }
    let led_elsewhere = |p: &carril_metadata::Partition| p.leader != Some(NodeId(3));
    assert!(cluster.partitions("three").iter().all(|p| p.replicas.len() == 3 && led_elsewhere(p)));
}

#[test]
fn the_end_of_a_fill_does_not_call_off_a_drain() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    (6..=7).for_each(|id| cluster.join(id, None));
    cluster.accept(drain(7));
    (6..=7).for_each(|id| cluster.accept(EndFill(NodeId(id))));
    assert_eq!([6, 7].map(|id| cluster.image.duty(NodeId(id))), [None, Some(Duty::Drain)]);
}

#[test]
fn new_partitions_span_the_racks_even_if_the_last_node_of_one_is_draining() {
    let mut cluster = Cluster::of(0);
    (1..).zip(["a", "b", "c", "a"]).for_each(|(id, rack)| cluster.join(id, Some(rack)));
    cluster.accept(drain(3));
    cluster.accept(sized("three", 6, 3));
    cluster.accept(sized("two", 6, 2));
    assert!(cluster.partitions("three").iter().all(|p| p.replicas.contains(&NodeId(3))));
    assert!(cluster.partitions("two").iter().all(|p| !p.replicas.contains(&NodeId(3))));
}
