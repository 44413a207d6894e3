//! Reassignments.

use std::time::Duration;

use carril_broker::Acks;
use carril_controller::Reassign;
use carril_wire::{NodeId, Offset};
use tokio::time::{Instant, sleep};

use crate::stage::*;

const RATE: u64 = 10_000;

/// Ten seconds' worth of records on A, which `side` lets out at [`RATE`].
async fn throttled(cluster: &std::sync::Arc<carril_sim::Cluster>, side: &str) -> Stage {
    for node in [A, B] {
        cluster.machine(node).set(&format!("{side}.replication.throttled.rate"), RATE);
    }
    form(cluster, &[A, B], &[A]).await;
    let replicas = format!("{side}.replication.throttled.replicas");
    let stage = Stage::with_topic(cluster, &[A], &[(&replicas, "*")]).await;
    while stage.replica(A).stats().size < RATE * 10 {
        stage.write(A, stage.id, Acks::All, 900).await.unwrap();
    }
    stage
}

async fn reassign(stage: &Stage, target: Option<Vec<NodeId>>) {
    let call =
        Reassign { topic: TOPIC.into(), index: 0, target, allow_replication_factor_change: true };
    stage.admin(call).await.unwrap();
}

#[test]
fn a_throttled_move_keeps_to_its_rate_while_writes_go_on() {
    for side in ["leader", "follower"] {
        scenario(async |cluster| {
            let (stage, began) = (throttled(cluster, side).await, Instant::now());
            reassign(&stage, Some(vec![B])).await;
            sleep(Duration::from_secs(5)).await;
            let write = stage.begin_write(A).await;
            assert!(write.is_finished() && write.await.unwrap().is_ok());

            stage.reaches(B, &[B]).await;
            let took = began.elapsed().as_secs_f64();
            assert!((9.0..12.0).contains(&took), "the {side}'s throttle made it take {took} s");
            stage.converge().await;
        });
    }
}

#[test]
fn a_cancelled_move_leaves_nothing_behind() {
    scenario(async |cluster| {
        let stage = throttled(cluster, "leader").await;
        reassign(&stage, Some(vec![B])).await;
        wait_until(&stage, "B has a part", || stage.replica(B).stats().end > Offset(10)).await;
        reassign(&stage, None).await;
        stage.converge().await;
        assert_eq!(stage.partition().replicas, [A]);
        assert_eq!(stage.machine(B).log_files(), []);
    });
}
