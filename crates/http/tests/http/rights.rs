//! What each right adds, where a route's handler decides.

use serde_json::{Value, json};

use crate::node::{Node, Reply};
use crate::secured::{GROUP, ROUTE, TARGET, TOPIC, login, new_route};

async fn alice(node: &Node, line: &str, body: Value) -> Reply {
    node.request(line, &[&login("alice")], &body).await
}

#[tokio::test]
async fn a_route_is_seen_and_directed_by_the_rights_on_both_its_topics() {
    let node = Node::secured(&[]).await;
    let ask = async |method: &str, tail: &str| {
        alice(&node, &format!("{method} /api/v1/routes/{ROUTE}{tail}"), json!({})).await
    };
    let listed = async || alice(&node, "GET /api/v1/routes", json!({})).await.body.contains(ROUTE);
    node.grant(&format!("describe topic {TOPIC}")).await;
    let refusal = ask("GET", "").await;
    assert_eq!(
        (refusal.status, refusal.body.contains(TARGET), listed().await),
        (403, false, false)
    );

    node.grant("create cluster kafka-cluster").await;
    assert_eq!((ask("GET", "").await.status, listed().await), (200, true));
    let create = async || alice(&node, "POST /api/v1/routes", new_route("own", "own")).await.status;
    assert_eq!(create().await, 403);

    node.grant(&format!("read topic {TOPIC}")).await;
    assert_eq!((create().await, ask("POST", "/pause").await.status), (200, 403));
    node.grant(&format!("alter topic {TARGET}")).await;
    assert_eq!(ask("POST", "/pause").await.json()["state"], "paused");
    assert_eq!(ask("DELETE", "").await.status, 200);
}

#[tokio::test]
async fn moving_a_group_takes_what_fetching_and_committing_its_offsets_would() {
    let node = Node::secured(&[]).await;
    let line = format!("POST /api/v1/routes/{ROUTE}/move-group");
    let body = json!({"group": GROUP, "to_group": "heir", "dry_run": true});
    node.grant(&format!("describe topic {TARGET}")).await;
    for (right, missed) in [
        (format!("describe topic {TOPIC}"), "DESCRIBE on this route's topics"),
        (format!("describe group {GROUP}"), "DESCRIBE on group"),
        ("read group heir".to_owned(), "READ on group"),
        (format!("read topic {TARGET}"), "READ on topic"),
    ] {
        let reply = alice(&node, &line, body.clone()).await;
        assert!(reply.status == 403 && reply.body.contains(missed), "{}", reply.body);
        node.grant(&right).await;
    }
    assert_ne!(alice(&node, &line, body).await.status, 403);
}

#[tokio::test]
async fn the_history_shows_a_decision_and_then_its_topics_as_rights_are_added() {
    let node = Node::secured(&[]).await;
    let history = async || alice(&node, "GET /api/v1/balance/history", json!({})).await;
    assert_eq!(history().await.json(), json!({"decisions": []}));

    node.grant(&format!("describe group {GROUP}")).await;
    let reply = history().await;
    assert_eq!(reply.json()["decisions"].as_array().unwrap().len(), 1);
    assert_eq!(reply.json()["decisions"][0]["unlisted_moves"], 1);
    assert!(!reply.body.contains(TOPIC), "{}", reply.body);

    node.grant("describe cluster kafka-cluster").await;
    node.grant(&format!("describe topic {TOPIC}")).await;
    assert_eq!(history().await.body.matches(TOPIC).count(), 4);
}
