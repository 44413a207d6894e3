//! The probes.

use crate::node::Node;

#[tokio::test]
async fn a_node_that_has_joined_is_ready() {
    let reply = Node::ready().await.get("/readyz").await;
    assert_eq!((reply.status, reply.body.as_str()), (200, "ready\n"));
}

#[tokio::test]
async fn a_node_without_a_quorum_is_alive_and_says_why_it_is_not_ready() {
    let node = Node::without_quorum().await;
    assert_eq!(node.get("/healthz").await.status, 200);
    let reply = node.get("/readyz").await;
    assert_eq!((reply.status, reply.body.lines().count()), (503, 1));
    assert!(reply.body.starts_with("not ready: no controller"), "{}", reply.body);
    assert!(node.get("/metrics").await.body.contains("\ncarril_quorum_has_leader 0\n"));
}
