//! Compaction on several replicas.

use std::sync::Arc;

use carril_sim::Cluster;
use carril_wire::NodeId;
use tokio::time::sleep;

use crate::stage::*;

const KEY: &str = "deleted";

async fn compacted(cluster: &Arc<Cluster>) -> Stage {
    for machine in [A, B, C].map(|node| cluster.machine(node)) {
        machine.set("log.cleaner.enable", true);
        machine.set("log.cleaner.backoff.ms", 200);
    }
    form(cluster, &[A, B, C, CONTROLLER], &[CONTROLLER]).await;
    let settings = [
        ("cleanup.policy", "compact"),
        ("segment.bytes", "1024"),
        ("delete.retention.ms", "100"),
        ("min.cleanable.dirty.ratio", "0"),
    ];
    Stage::with_topic(cluster, &[A, B, C], &settings).await
}

/// Closes the segments written so far, and gives the cleaners time for several passes.
async fn churn(stage: &Stage) {
    for _ in 0..30 {
        stage.put("other", Some(&[0; 300])).await;
        sleep(LONG / 30).await;
    }
}

/// For each of the key's records, whether it has a value.
async fn versions(stage: &Stage, node: NodeId) -> Vec<bool> {
    let entries = stage.entries(node, stage.id).await.into_iter();
    entries.filter(|entry| entry.key == KEY).map(|entry| entry.value.is_some()).collect()
}

#[test]
fn a_replica_that_was_away_brings_no_deleted_key_back() {
    scenario(async |cluster| {
        let stage = compacted(cluster).await;
        stage.put(KEY, Some(b"value")).await;
        stage.machine(C).stop().await;
        stage.put(KEY, None).await;
        churn(&stage).await;
        assert_eq!(versions(&stage, A).await, [false]);

        stage.machine(C).start();
        stage.converge().await;
        churn(&stage).await;
        for node in [A, B, C] {
            assert!(versions(&stage, node).await.is_empty(), "node {node} still has the key");
        }
    });
}
