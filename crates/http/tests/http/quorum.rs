//! The quorum's routes, and who may use them.

use carril_http::{QUORUM_PATH, VOTERS_PATH};
use serde_json::json;

use crate::node::Node;

const JSON: &str = "Content-Type: application/json";

#[tokio::test]
async fn the_quorum_is_described_under_the_documented_names() {
    let node = Node::ready().await;
    let quorum = node.get(QUORUM_PATH).await.json();
    let status = node.broker.stats().quorum;
    let voter = json!({
        "node_id": 1,
        "directory_id": node.broker.me().directory.to_string(),
        "last_index": quorum["voters"][0]["last_index"].as_u64().unwrap(),
        "silence_ms": quorum["voters"][0]["silence_ms"].as_u64().unwrap(),
    });
    let expected = json!({
        "leader": 1,
        "term": status.term,
        "committed_index": quorum["committed_index"].as_u64().unwrap(),
        "voters": [voter],
        "learners": [],
    });
    assert_eq!(quorum, expected);
}

#[tokio::test]
async fn without_a_leader_the_quorum_is_unavailable() {
    let node = Node::without_quorum().await;
    assert_eq!(node.get(QUORUM_PATH).await.error(), "503 unavailable");
}

#[tokio::test]
async fn each_refused_change_has_its_status_and_code() {
    let node = Node::ready().await;
    for (body, error) in [
        (r#"{"add": 1}"#, "409 already_a_voter"),
        (r#"{"remove": 7}"#, "409 not_a_voter"),
        (r#"{"add": 7}"#, "409 refused"),
        (r#"{"remove": 1}"#, "409 refused"),
        ("{}", "400 invalid_request"),
        (r#"{"add": 7, "remove": -1}"#, "400 invalid_request"),
        (r#"{"add": 7, "remvoe": 1}"#, "400 invalid_request"),
        (r#"{"add": "one"}"#, "400 invalid_request"),
        (r#"{"add""#, "400 invalid_request"),
    ] {
        assert_eq!(node.post(VOTERS_PATH, &[JSON], body).await.error(), error, "{body}");
    }
    assert_eq!(node.broker.stats().quorum.voters.len(), 1);
}

#[tokio::test]
async fn unknown_routes_and_methods_are_answered_in_json() {
    let node = Node::ready().await;
    assert_eq!(node.get("/api/v1/nothing").await.error(), "404 not_found");
    let reply = node.get(VOTERS_PATH).await;
    assert_eq!(reply.error(), "405 method_not_allowed");
    assert!(reply.head.contains("allow: POST"), "{}", reply.head);
}

#[tokio::test]
async fn what_a_form_can_send_is_refused() {
    let node = Node::ready().await;
    for header in ["Content-Type: text/plain", "Content-Type: multipart/form-data", "Accept: */*"] {
        assert_eq!(
            node.post(VOTERS_PATH, &[header], r#"{"add": 1}"#).await.error(),
            "415 not_json"
        );
    }
}

#[tokio::test]
async fn only_the_nodes_own_pages_may_change_it() {
    let (node, refused, heard) = (Node::ready().await, "403 foreign_origin", "409 already_a_voter");
    for (host, origin, error) in [
        ("127.0.0.1:1", "Origin: http://other.test", refused),
        ("127.0.0.1:1", "Origin: http://127.0.0.1:2", refused),
        ("127.0.0.1:1", "Origin: null", refused),
        ("rebound.test:1", "Origin: http://rebound.test:1", refused),
        ("localhost.rebound.test:1", "Origin: http://localhost.rebound.test:1", refused),
        ("127.0.0.1:1", "Origin: http://127.0.0.1:1", heard),
        ("[::1]:1", "Origin: http://[::1]:1", heard),
        ("localhost:1", "Origin: http://localhost:1", heard),
        ("one.test:1", "Origin: http://one.test:1", heard),
        ("any-name.test:1", "User-Agent: curl", heard),
    ] {
        let headers = [JSON, &format!("Host: {host}"), origin];
        let reply = node.post(VOTERS_PATH, &headers, r#"{"add": 1}"#).await;
        assert_eq!(reply.error(), error, "{host} {origin}");
    }
}
