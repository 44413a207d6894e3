//! What the metrics page says of a running node.

use std::time::Duration;

use carril_broker::{Acks, ApiStats, ClientStats};
use carril_wire::batch::BatchBuilder;
use carril_wire::{PartitionId, Timestamp, TopicId};

use crate::node::Node;

async fn produce(node: &Node, topic: TopicId, index: i32, records: usize) -> usize {
    let mut batch = BatchBuilder::new();
    (0..records).for_each(|_| batch.push(Timestamp(1000), None, Some(b"value")));
    let bytes = batch.finish().to_bytes();
    let replica = node.broker.view().replica(PartitionId { topic, index }).unwrap().clone();
    replica.produce(bytes.clone(), Acks::Leader).await.unwrap();
    bytes.len()
}

async fn assert_shown(node: &Node, expected: &[&str]) -> String {
    let page = node.get("/metrics").await.body;
    for line in expected {
        assert!(page.lines().any(|shown| shown == *line), "no {line} in\n{page}");
    }
    page
}

#[tokio::test]
async fn each_partition_has_its_own_series() {
    let node = Node::ready().await;
    let orders = node.create_topic("orders", 12).await;
    node.create_topic("orders1", 2).await;
    let size = produce(&node, orders, 11, 3).await;
    let expected = [
        r#"carril_partition_produced_records_total{topic="orders",partition="11"} 3"#,
        r#"carril_partition_produced_records_total{topic="orders1",partition="1"} 0"#,
        &format!(r#"carril_partition_size_bytes{{topic="orders",partition="11"}} {size}"#),
        r#"carril_partition_high_watermark{topic="orders",partition="11"} 3"#,
        "carril_leaders 14",
        "carril_under_replicated_partitions 0",
        "carril_offline_partitions 0",
        "carril_quorum_is_controller 1",
        r#"carril_nodes{state="active"} 1"#,
    ];
    assert_shown(&node, &expected).await;
}

#[tokio::test]
async fn lag_runs_from_the_commit_to_the_watermark_whatever_was_committed() {
    let node = Node::ready().await;
    let topic = node.create_topic("t", 3).await;
    produce(&node, topic, 0, 5).await;
    node.commit("g", "t", [(0, 2), (1, i64::MAX), (2, i64::MIN)].into_iter()).await;
    let expected = [
        r#"carril_group_state{group="g",state="Empty"} 1"#,
        r#"carril_group_committed_offset{group="g",topic="t",partition="0"} 2"#,
        r#"carril_group_lag_records{group="g",topic="t",partition="0"} 3"#,
        r#"carril_group_lag_records{group="g",topic="t",partition="1"} 0"#,
    ];
    let page = assert_shown(&node, &expected).await;
    assert_eq!(page.matches("carril_group_lag_records{").count(), 2);
}

#[tokio::test]
async fn a_groups_name_stays_text() {
    let node = Node::ready().await;
    node.create_topic("t", 1).await;
    node.commit("a\"} 1\nforged \\ñ", "t", [(0, 0)].into_iter()).await;
    assert_shown(&node, &[r#"carril_group_members{group="a\"} 1\nforged \\ñ"} 0"#]).await;
}

#[tokio::test]
async fn requests_have_counts_errors_and_a_histogram() {
    let fetch = ApiStats {
        name: "Fetch",
        requests: 20,
        errors: vec![("OFFSET_OUT_OF_RANGE".to_owned(), 2)],
        latency_buckets: std::array::from_fn(|bucket| bucket as u64),
        latency_sum: Duration::from_millis(1500),
    };
    let clients = ClientStats { apis: vec![fetch], open_connections: 7, ..Default::default() };
    let expected = [
        "# TYPE carril_request_duration_seconds histogram",
        r#"carril_requests_total{api="Fetch"} 20"#,
        r#"carril_request_errors_total{api="Fetch",error="OFFSET_OUT_OF_RANGE"} 2"#,
        r#"carril_request_duration_seconds_bucket{api="Fetch",le="0.0001"} 1"#,
        r#"carril_request_duration_seconds_bucket{api="Fetch",le="+Inf"} 20"#,
        r#"carril_request_duration_seconds_sum{api="Fetch"} 1.5"#,
        r#"carril_request_duration_seconds_count{api="Fetch"} 20"#,
        "carril_connections 7",
    ];
    assert_shown(&Node::start(&[], clients).await, &expected).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_process_and_its_disk_are_measured() {
    let page = Node::ready().await.get("/metrics").await.body;
    let figure = |name: &str| -> f64 {
        page.lines().find_map(|line| line.strip_prefix(name)).expect(name).trim().parse().unwrap()
    };
    assert!(figure("process_resident_memory_bytes") > 1e6);
    assert!(figure("carril_anonymous_memory_bytes") < figure("process_resident_memory_bytes"));
    assert!((3.0..=figure("process_max_fds")).contains(&figure("process_open_fds")));
    assert!((0.0..600.0).contains(&figure("process_cpu_seconds_total")));
    assert!(
        (1.0..=figure("carril_disk_size_bytes")).contains(&figure("carril_disk_available_bytes"))
    );
}
