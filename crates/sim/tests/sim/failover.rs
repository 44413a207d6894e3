//! How long a write waits when a node goes away, in simulated time and with default timeouts.

use std::sync::Arc;
use std::time::Duration;

use carril_broker::Acks;
use carril_controller::CreateTopic;
use carril_sim::Cluster;
use carril_wire::NodeId;
use tokio::time::{Instant, sleep};

use crate::stage::*;

const NODES: [NodeId; 3] = [A, B, C];
const RETRY: Duration = Duration::from_millis(10);

/// A is the controller.
async fn three_voters(cluster: &Arc<Cluster>, leader: NodeId) -> Stage {
    NODES.iter().for_each(|node| cluster.machine(*node).set("replica.lag.time.max.ms", 30_000));
    form(cluster, &NODES, &NODES).await;
    let mut replicas = NODES;
    replicas.sort_by_key(|node| *node != leader);
    let stage = Stage::with_topic(cluster, &replicas, &[]).await;
    stage.fill(leader, Acks::All, 10).await;
    assert_eq!(cluster.controller().unwrap().me().id, A);
    stage
}

async fn time_of_a_write(stage: &Stage) -> Duration {
    let began = Instant::now();
    while began.elapsed() < LONG * 3 {
        if let Some(leader) = stage.partition().leader
            && stage.write(leader, stage.id, Acks::All, 1).await.is_ok()
        {
            break;
        }
        sleep(RETRY).await;
    }
    began.elapsed()
}

/// Strikes a leader and a follower, each with and without the controller on it.
fn assert_writes_wait_less(limit: Duration, strike: impl Fn(&Stage, NodeId)) {
    for (leader, victim) in [(A, A), (B, B), (B, A), (A, B)] {
        scenario(async |cluster| {
            let stage = three_voters(cluster, leader).await;
            strike(&stage, victim);
            let waited = time_of_a_write(&stage).await;
            assert!(waited < limit, "{waited:?} after losing {victim} under {leader}");
        });
    }
}

#[test]
fn writes_resume_within_half_a_second_of_a_kill() {
    assert_writes_wait_less(Duration::from_millis(500), |stage, node| stage.machine(node).kill());
}

#[test]
fn a_node_that_is_opening_many_logs_takes_a_leadership_meanwhile() {
    scenario(async |cluster| {
        let stage = three_voters(cluster, B).await;
        stage.machine(A).slow_disk(Some(40..41));
        let assignment = (0..1000).map(|index| (index, vec![A])).collect();
        let many = CreateTopic { assignment, ..CreateTopic::named("many") };
        tokio::spawn(stage.broker(A).admin(many, LONG));
        let is_created = || stage.broker(A).image().topic_named("many").is_some();
        wait_until(cluster, "the topic is created", is_created).await;
        stage.machine(B).kill();
        let waited = time_of_a_write(&stage).await;
        assert!(waited < Duration::from_secs(1), "{waited:?}");
        assert_eq!(stage.partition().leader, Some(A));
        assert!(stage.broker(A).view().replicas().count() < 1000, "it had opened them all");
    });
}

#[test]
fn writes_resume_within_six_seconds_of_a_machine_falling_silent() {
    assert_writes_wait_less(Duration::from_secs(6), |stage, node| stage.machine(node).cut_power());
}

#[test]
fn writes_resume_within_five_seconds_of_all_nodes_crashing() {
    assert_writes_wait_less(Duration::from_secs(5), |stage, _| {
        stage.each(&NODES, |machine| machine.kill());
        stage.each(&NODES, |machine| machine.start());
    });
}

#[test]
fn a_rolling_restart_holds_no_write_up_for_long() {
    scenario(async |cluster| {
        let stage = three_voters(cluster, A).await;
        let restarts = async {
            for node in NODES {
                stage.machine(node).stop().await;
                stage.machine(node).start();
                wait_until(&stage, "it is back", || stage.partition().isr == NODES).await;
            }
        };
        let writes = async {
            loop {
                let waited = time_of_a_write(&stage).await;
                assert!(waited < Duration::from_millis(250), "{waited:?}");
            }
        };
        tokio::select! { biased; () = restarts => {}, () = writes => {} }
        stage.converge().await;
    });
}

#[test]
fn the_most_complete_log_leads_after_all_nodes_lose_power() {
    scenario(async |cluster| {
        form(cluster, &NODES, &NODES).await;
        let stage = Stage::with_topic(cluster, &NODES, &[("flush.messages", "1")]).await;
        stage.machine(A).kill();
        stage.reaches(B, &[B, C]).await;
        stage.fill(B, Acks::All, 10).await;
        stage.each(&NODES, |machine| machine.cut_power());
        stage.each(&NODES, |machine| machine.start());
        stage.converge().await;
        assert_eq!(stage.replica(A).stats().end.0, 10);
    });
}
