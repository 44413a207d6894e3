//! The balancer's moves, and what they must not lose.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::Acks;
use carril_controller::{Reassign, SetDuty};
use carril_metadata::{Decision, Duty, Verdict};
use carril_sim::Cluster;
use carril_wire::Offset;
use futures_util::future::{join, join_all};
use tokio::time::{Instant, sleep};

use crate::stage::*;

const RATE: u64 = 10_000;

/// Ten seconds' worth of records on A, which is being drained to one of three voters.
async fn draining(cluster: &Arc<Cluster>) -> Stage {
    let nodes = [A, B, C, CONTROLLER];
    for machine in nodes.map(|node| cluster.machine(node)) {
        machine.set("carril.balance.throttled.rate", RATE);
        machine.set("carril.balance.interval.ms", 200);
    }
    form(cluster, &nodes, &nodes[1..]).await;
    let stage = Stage::with_topic(cluster, &[A], &[]).await;
    while stage.replica(A).stats().size < RATE * 10 {
        stage.write(A, stage.id, Acks::All, 900).await.unwrap();
    }
    stage.admin(SetDuty { node: A, duty: Some(Duty::Drain) }).await.unwrap();
    wait_until(&stage, "the move begins", || stage.partition().is_reassigning()).await;
    stage
}

fn moves(stage: &Stage) -> Vec<Decision> {
    let image = stage.image();
    let all = image.history().iter().map(|(_, decision)| decision.clone());
    all.filter(|decision| decision.verdict == Verdict::Move).collect()
}

fn has_left(stage: &Stage) -> bool {
    !stage.partition().replicas.contains(&A)
}

#[test]
fn a_move_takes_as_long_as_its_backlog_needs_however_fast_the_partition_is_written() {
    for pause in [LONG, Duration::from_millis(20)] {
        scenario(async |cluster| {
            let (stage, began) = (draining(cluster).await, Instant::now());
            while !has_left(&stage) && began.elapsed() < LONG * 2 {
                _ = stage.write(A, stage.id, Acks::All, 900).await;
                stage.eventually(pause, || has_left(&stage)).await;
            }
            let took = began.elapsed().as_secs_f64();
            assert!((9.0..12.0).contains(&took), "with a write each {pause:?} it took {took} s");
            stage.converge().await;
        });
    }
}

#[test]
fn the_next_controller_sees_a_move_through_and_measures_it() {
    scenario(async |cluster| {
        let (stage, began) = (draining(cluster).await, Instant::now());
        sleep(Duration::from_secs(2)).await;
        let controller = stage.machine(stage.controller().unwrap().me().id);
        controller.kill();
        let is_replaced = || stage.controller().is_some();
        wait_until(&stage, "there is another controller", is_replaced).await;
        controller.start();

        wait_until(&stage, "the move is measured", || moves(&stage)[0].measured.is_some()).await;
        let [decision] = &moves(&stage)[..] else { panic!("{:?}", moves(&stage)) };
        assert_eq!(decision.measured.unwrap().value, decision.effect.predicted);
        assert!(has_left(&stage) && began.elapsed() > Duration::from_secs(9));
        stage.converge().await;
    });
}

#[test]
fn a_move_whose_target_dies_goes_to_another_node() {
    scenario(async |cluster| {
        let stage = draining(cluster).await;
        let target = stage.partition().adding[0];
        sleep(Duration::from_secs(1)).await;
        assert!(stage.replica(target).stats().end > Offset(0));
        stage.machine(target).kill();

        wait_until(&stage, "A is empty", || has_left(&stage)).await;
        let causes: Vec<_> = moves(&stage).into_iter().map(|decision| decision.cause).collect();
        assert_eq!(causes, ["drain", "move_stalled", "drain"]);
        stage.machine(target).start();
        stage.converge().await;
        assert_eq!(stage.machine(target).log_files(), []);
    });
}

/// Writes with `acks=1` to whoever leads, until `is_over` and then some. A leader that lacked an
/// acknowledged record would give its offset out again.
async fn assert_no_offset_is_acknowledged_twice(stage: &Stage, is_over: impl Fn() -> bool) {
    stage.network.set_max_delay(20);
    let began = Instant::now();
    let writer = async |_| {
        let (mut offsets, mut left) = (Vec::new(), 5);
        while left > 0 {
            assert!(began.elapsed() < LONG * 3, "the leader never changed");
            let leader = stage.partition().leader.unwrap();
            offsets.extend(stage.write(leader, stage.id, Acks::Leader, 1).await);
            left -= usize::from(is_over());
        }
        offsets
    };
    let offsets = join_all((0..8).map(writer)).await.concat();
    assert_eq!(BTreeSet::from_iter(&offsets).len(), offsets.len());
}

#[test]
fn a_leader_that_is_reassigned_away_loses_no_write_that_it_alone_acknowledged() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        let (topic, target) = (TOPIC.into(), Some(vec![B, C, CONTROLLER]));
        let away = Reassign { topic, index: 0, target, allow_replication_factor_change: false };
        let writes = assert_no_offset_is_acknowledged_twice(&stage, || has_left(&stage));
        join(writes, stage.admin(away)).await.1.unwrap();
    });
}

#[test]
fn a_leadership_that_returns_home_loses_no_write_that_the_leader_alone_acknowledged() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.machine(A).kill();
        stage.reaches(B, &[B, C]).await;
        stage.machine(A).start();
        assert_no_offset_is_acknowledged_twice(&stage, || stage.partition().leader == Some(A))
            .await;
    });
}
