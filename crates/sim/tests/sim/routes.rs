//! A route whose source is on A and B, and whose lanes are on C and D.

use std::sync::Arc;
use std::time::Duration;

use carril_broker::routes::NewRoute;
use carril_controller::Reassign;
use carril_metadata::{RouteMode, RouteStart};
use carril_sim::{Cluster, Entry};
use carril_wire::{NodeId, PartitionId};
use tokio::time::sleep;

use crate::stage::*;

const D: NodeId = NodeId(5);
const TARGET: &str = "target";
const GAP: Duration = Duration::from_millis(20);

async fn routed(cluster: &Arc<Cluster>) -> Stage {
    for machine in [A, B, C, D, CONTROLLER].map(|node| cluster.machine(node)) {
        machine.set("broker.session.timeout.ms", 600_000);
        machine.set("replica.lag.time.max.ms", 600_000);
        machine.set("offsets.topic.replication.factor", 5);
    }
    form(cluster, &[A, B, C, D, CONTROLLER], &[CONTROLLER]).await;
    let stage = Stage::with_topic(cluster, &[A, B], &[("min.insync.replicas", "1")]).await;
    let (name, source, target) = (TARGET.into(), TOPIC.into(), TARGET.into());
    let (mode, start) = (RouteMode::Spread, RouteStart::Earliest);
    let route = NewRoute { name, source, target, mode, partitions: 4, start, hot_rate: 10 };
    stage.broker(A).create_route(route).await.unwrap();
    for index in 0..4 {
        let (topic, target) = (TARGET.into(), Some(vec![C, D]));
        stage
            .admin(Reassign { topic, index, target, allow_replication_factor_change: true })
            .await
            .unwrap();
    }
    sleep(LONG).await;
    stage.converge().await;
    stage
}

/// The width of the key that is spread, if one is.
fn width(stage: &Stage) -> Option<u16> {
    let image = stage.image();
    image.feed(image.topic_named(TARGET)?.id, 0).spread().next().map(|rule| rule.width)
}

async fn heat_until_spread(stage: &Stage) {
    for _ in 0..1000 {
        if width(stage).is_some() {
            return;
        }
        stage.put("hot", Some(b"")).await;
        sleep(GAP).await;
    }
    panic!("the key was never spread");
}

/// Every record of the source must be in one lane, once.
async fn copies(stage: &Stage) -> Vec<Entry> {
    sleep(LONG).await;
    let (image, mut all) = (stage.image(), Vec::new());
    for index in 0..4 {
        let id = PartitionId { topic: image.topic_named(TARGET).unwrap().id, index };
        all.append(&mut stage.entries(image.partition(id).unwrap().leader.unwrap(), id).await);
    }
    let offset = |entry: &Entry| entry.headers["carril.source.offset"].parse::<i64>().unwrap();
    all.sort_by_key(offset);
    let end = stage.replica(stage.partition().leader.unwrap()).stats().end;
    assert_eq!(all.iter().map(offset).collect::<Vec<_>>(), Vec::from_iter(0..end.0));
    all
}

#[test]
fn a_key_is_spread_while_it_is_hot_and_goes_home_after_a_minute() {
    scenario(async |cluster| {
        let stage = routed(cluster).await;
        heat_until_spread(&stage).await;
        stage.put("hot", Some(b"spread")).await;
        sleep(LONG * 5).await;
        assert_eq!(width(&stage), Some(4));
        sleep(LONG * 2).await;
        stage.put("hot", Some(b"home")).await;

        let copies = copies(&stage).await;
        let widths = copies.iter().rev().map(|entry| entry.headers.get("carril.spread.width"));
        assert_eq!(widths.take(2).collect::<Vec<_>>(), [None, Some(&"4".to_owned())]);
    });
}

#[test]
fn a_rule_that_commits_late_sends_no_replay_to_another_lane() {
    scenario(async |cluster| {
        let stage = routed(cluster).await;
        stage.machine(CONTROLLER).slow_disk(Some(700..701));
        heat_until_spread(&stage).await;
        stage.machine(A).kill();
        stage.machine(CONTROLLER).slow_disk(None);
        stage.reaches(B, &[B]).await;
        copies(&stage).await;
    });
}

#[test]
fn a_mark_that_is_cut_off_was_never_counted_on() {
    scenario(async |cluster| {
        let stage = routed(cluster).await;
        stage.network.cut(&between(C, D));
        stage.put("key", Some(b"only on C")).await;
        sleep(MOMENT).await;
        stage.machine(A).kill();
        stage.reaches(B, &[B]).await;
        sleep(LONG / 2).await;
        let route = stage.broker(B).describe_route(TARGET).await.unwrap();
        assert!(route.feeds[0].progress.iter().all(|progress| progress.offset.0 == 0));

        stage.machine(C).kill();
        copies(&stage).await;
    });
}
