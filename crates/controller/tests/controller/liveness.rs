//! Sessions, and who has let one run out.

use std::time::Duration;

use carril_controller::Liveness;
use carril_wire::{Incarnation, NodeId, Timestamp};

use crate::cluster::*;

fn silent(liveness: &Liveness, cluster: &Cluster, now: i64) -> Vec<i32> {
    let silent = liveness.silent(&cluster.image, Timestamp(now), Duration::from_secs(3));
    silent.iter().map(|(id, _)| id.0).collect()
}

#[test]
fn every_unfenced_node_gets_a_full_session_from_a_new_controller() {
    let mut cluster = Cluster::of(3);
    cluster.stop(2);
    cluster.fence(&[3]);
    let liveness = Liveness::new(Timestamp(10_000));
    assert!(silent(&liveness, &cluster, 12_999).is_empty());
    assert_eq!(silent(&liveness, &cluster, 13_000), [1, 2]);
}

#[test]
fn only_the_registered_run_prolongs_its_session() {
    let mut cluster = Cluster::of(2);
    let mut liveness = Liveness::new(Timestamp(0));
    liveness.heard(NodeId(1), cluster.run(1), Timestamp(2000));
    for id in [1, 2] {
        liveness.heard(NodeId(id), Incarnation::random(&mut cluster.rng), Timestamp(2500));
    }
    assert_eq!(silent(&liveness, &cluster, 4000), [2]);
    assert_eq!(silent(&liveness, &cluster, 5000), [1, 2]);
}

#[test]
fn a_stalled_controller_blames_nobody_for_the_stall() {
    let cluster = Cluster::of(2);
    let mut liveness = Liveness::new(Timestamp(0));
    liveness.heard(NodeId(1), cluster.run(1), Timestamp(1000));
    liveness.paused(Duration::from_secs(60));
    assert!(silent(&liveness, &cluster, 62_000).is_empty());
    assert_eq!(silent(&liveness, &cluster, 63_000), [2]);
}

#[test]
fn a_flood_of_runs_pushes_out_the_longest_silent() {
    let cluster = Cluster::of(2);
    let mut liveness = Liveness::new(Timestamp(0));
    liveness.heard(NodeId(1), cluster.run(1), Timestamp(1000));
    liveness.heard(NodeId(2), cluster.run(2), Timestamp(1001));
    (3..=4096).for_each(|id| liveness.heard(NodeId(id), cluster.run(1), Timestamp(2000)));
    assert!(silent(&liveness, &cluster, 3000).is_empty());
    liveness.heard(NodeId(4097), cluster.run(1), Timestamp(2000));
    assert_eq!(silent(&liveness, &cluster, 3000), [1]);
}
