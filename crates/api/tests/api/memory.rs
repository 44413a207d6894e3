//! The budget for requests, and clients that stall.

use std::io::Write;
use std::thread;

use kafka_protocol::messages::{FetchRequest, ProduceRequest};

use crate::client::Client;
use crate::node::{Node, eventually};
use crate::requests::{Topic, batch, metadata, only, values};

const BUDGET: &str = "queued.max.request.bytes";
const READ_TIMEOUT: &str = "carril.request.read.timeout.ms";
const KIB: usize = 1024;

#[test]
fn announcing_a_large_frame_draws_nothing() {
    let node = Node::start(&[]);
    let _stalled: Vec<_> = (0..200).map(|_| stall(&node, 100)).collect();
    let client = &mut node.client();
    assert_eq!(Topic::create(client, "t", 1).append(client, 0, &[0; 500 * KIB]), 0);
    node.until(|stats| (stats.open_connections, stats.request_bytes) == (201, 0));
}

#[test]
fn small_requests_proceed_while_stalled_frames_hold_the_budget() {
    let node = Node::start(&[(BUDGET, "65536"), (READ_TIMEOUT, "3000000")]);
    let stalled: Vec<_> = (0..20).map(|_| stall(&node, 40 * KIB)).collect();
    node.until(|stats| stats.request_bytes >= 64 * KIB);
    let client = &mut node.client();
    assert_eq!(Topic::create(client, "t", 1).append(client, 0, &[0; 8 * KIB]), 0);
    assert!(node.stats().request_bytes <= 160 * KIB, "only one connection may overdraw");
    drop(stalled);
    node.until(|stats| (stats.open_connections, stats.request_bytes) == (1, 0));
}

#[test]
fn a_stalled_frame_makes_way_for_a_client_that_needs_its_memory() {
    let node = Node::start(&[(BUDGET, "1024"), (READ_TIMEOUT, "10000")]);
    let client = &mut node.client();
    let topic = Topic::create(client, "t", 1);
    let mut stalled = stall(&node, 20 * KIB);
    node.until(|stats| stats.request_bytes > 0);
    let began = std::time::Instant::now();
    assert_eq!(topic.append(client, 0, &[0; 20 * KIB]), 0);
    assert!(began.elapsed().as_secs() < 9, "it waited for the whole read timeout");
    assert_eq!(stalled.rest(), b"");
}

#[test]
fn a_trickling_frame_times_out() {
    let node = Node::start(&[(READ_TIMEOUT, "50")]);
    let mut trickling = stall(&node, 1);
    eventually(|| trickling.stream.write_all(&[0]).is_err());
    assert_eq!(node.stats().faulted_connections, 1);
}

#[test]
fn frames_larger_than_the_budget_all_get_their_turn() {
    let node = Node::start(&[(BUDGET, "262144")]);
    let client = &mut node.client();
    let topic = Topic::create(client, "t", 1);
    let request = topic.produce(0, batch(&[0; 400 * KIB]));
    thread::scope(|scope| {
        for mut client in (0..8).map(|_| node.client()) {
            let request = &request;
            scope.spawn(move || {
                (0..5).for_each(|_| client.send(9, request));
                assert!((0..5).all(|_| only(client.receive::<ProduceRequest>(9)).error_code == 0));
            });
        }
    });
    assert_eq!((topic.end(client, 0), node.stats().faulted_connections), (40, 0));
}

#[test]
fn a_parked_request_is_charged_for_its_decoded_size_but_pins_no_read_buffer() {
    let node = Node::start(&[]);
    let (small, large) = (&mut node.client(), &mut node.client());
    let topic = Topic::create(small, "t", 1);
    let park = |repeats| {
        topic.fetch(&vec![(0, 0); repeats]).with_max_wait_ms(300_000).with_session_epoch(0)
    };
    let frames = [small.frame(12, &park(1)), small.frame(1, &metadata(&[]))];
    small.write(&frames.concat());
    node.until(|stats| (stats.fetch_sessions, stats.request_bytes) == (1, 0));
    large.send(12, &park(400));
    node.until(|stats| stats.fetch_sessions == 2);
    assert!(node.stats().request_bytes > 16 * KIB);
}

#[test]
fn a_client_that_does_not_read_stops_being_served_until_it_does() {
    let node = Node::start(&[]);
    let (deaf, client) = (&mut node.client(), &mut node.client());
    let topic = Topic::create(client, "t", 2);
    topic.append(client, 0, &[0; 900 * KIB]);
    (0..100).for_each(|_| deaf.send(12, &topic.fetch(&[(0, 0)])));
    deaf.send(9, &topic.produce(1, batch(b"a")).with_acks(0));
    assert!((0..200).all(|_| topic.end(client, 1) == 0));
    assert!((0..100).all(|_| values(&deaf.receive::<FetchRequest>(12))[0].1.len() == 1));
    assert_eq!(topic.end(deaf, 1), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernel_queues_little_for_a_client_that_has_never_read() {
    let node = Node::start(&[]);
    let (deaf, client) = (&mut node.client(), &mut node.client());
    let topic = Topic::create(client, "t", 2);
    topic.append(client, 0, &[0; 900 * KIB]);
    deaf.send(12, &topic.fetch(&[(0, 0)]));
    deaf.send(9, &topic.produce(1, batch(b"a")).with_acks(0));
    assert!((0..200).all(|_| topic.end(client, 1) == 0), "all of the reply was queued");
    assert_eq!(values(&deaf.receive::<FetchRequest>(12))[0].1.len(), 1);
    assert_eq!(topic.end(deaf, 1), 1);
}

/// Announces 64 MiB, and sends only so much of it.
fn stall(node: &Node, sent: usize) -> Client {
    let mut client = node.client();
    client.write(&[&(64_i32 << 20).to_be_bytes(), &vec![0; sent][..]].concat());
    client
}
