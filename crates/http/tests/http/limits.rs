//! What a client cannot make the site hold.

use carril_http::VOTERS_PATH;
use futures_util::future::join_all;
use tokio::io::AsyncReadExt;
use tokio::time::Instant;

use crate::node::{Node, eventually, read_to_close};

#[tokio::test]
async fn a_huge_body_or_header_is_refused() {
    let node = Node::ready().await;
    let body = " ".repeat(65 << 10);
    let reply = node.post(VOTERS_PATH, &["Content-Type: application/json"], &body).await;
    assert_eq!(reply.error(), "413 too_large");
    let request = format!("GET /healthz HTTP/1.0\r\nCookie: {}\r\n\r\n", "a".repeat(100 << 10));
    assert_eq!(node.ask(&request).await.status, 431);
}

#[tokio::test]
async fn half_sent_requests_fill_the_connections_only_until_they_time_out() {
    let (node, began) = (Node::ready().await, Instant::now());
    let mut stalled = Vec::new();
    for _ in 0..256 {
        stalled.push(node.send("GET /healthz HTT").await);
    }
    assert_eq!(node.get("/healthz").await.status, 200);
    assert!((5..25).contains(&began.elapsed().as_secs()), "{:?}", began.elapsed());
    assert!(join_all(stalled.into_iter().map(read_to_close)).await.iter().all(String::is_empty));
}

#[tokio::test]
async fn scrapes_that_are_not_read_hold_up_only_other_scrapes() {
    let node = Node::ready().await;
    node.create_topic("t", 500).await;
    // Long names make the page larger than what a socket's buffers hold.
    for group in 0..20 {
        node.commit(&format!("{group:01000}"), "t", (0..500).map(|index| (index, 0))).await;
    }
    let mut unread = Vec::new();
    for _ in 0..4 {
        let mut stream = node.send("GET /metrics HTTP/1.0\r\n\r\n").await;
        stream.read_u8().await.unwrap();
        unread.push(stream);
    }
    assert_eq!(node.get("/metrics").await.error(), "503 unavailable");
    assert_eq!(node.get("/readyz").await.status, 200);
    drop(unread);
    eventually(async || node.ask("HEAD /metrics HTTP/1.0\r\n\r\n").await.status == 200).await;
}
