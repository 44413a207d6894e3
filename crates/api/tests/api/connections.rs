//! Order on a connection, and how connections end.

use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use carril_disk::{Job, MemoryDisk};
use carril_wire::ErrorCode::*;
use kafka_protocol::messages::*;
use parking_lot::Mutex;

use crate::client::{Client, error, framed};
use crate::node::{Node, eventually};
use crate::requests::{Topic, batch, configured, metadata, only, values};

#[test]
fn frames_of_any_size_may_be_cut_anywhere() {
    let node = Node::start(&[]);
    let (client, rng) = (&mut node.client(), &mut fastrand::Rng::with_seed(2));
    let topic = Topic::create(client, "t", 1);
    let mut size = || {
        let bits = rng.usize(..20);
        rng.usize(..1 << bits)
    };
    let sent: Vec<_> = (0..200).map(|number| vec![number; size()]).collect();
    let frames = sent.iter().map(|value| client.frame(9, &topic.produce(0, batch(value))));
    let bytes = frames.collect::<Vec<_>>().concat();
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        client.write(rest.split_off(..rest.len().min(1 + size())).unwrap());
    }
    assert!((0..200).all(|offset| only(client.receive::<ProduceRequest>(9)).base_offset == offset));
    let mut read = Vec::new();
    while read.len() < sent.len() {
        read.extend(values(&client.ask(&topic.fetch(&[(0, read.len() as i64)]))).remove(0).1);
    }
    assert!(read == sent);
    node.until(|stats| stats.request_bytes == 0);
}

#[test]
fn pipelined_produces_share_their_wait_and_other_requests_see_their_outcome() {
    let (node, disk) = SlowDisk::node();
    let (client, observer) = (&mut node.client(), &mut node.client());
    let synced = Topic::create_from(client, configured("synced", "flush.messages", "1"));
    let plain = Topic::create(client, "plain", 1);
    [&synced, &plain].into_iter().for_each(|topic| _ = topic.append(client, 0, b"a"));
    disk.hold();
    for topic in [&synced, &synced, &plain] {
        client.send(9, &topic.produce(0, batch(b"a")));
    }
    client.send(7, &synced.list_offsets(&[(0, -1)]));
    eventually(|| plain.end(observer, 0) == 2);
    assert_eq!(node.stats().apis[0].requests, 2, "no reply may overtake the first");
    disk.release();
    assert_eq!([(); 3].map(|()| only(client.receive::<ProduceRequest>(9)).base_offset), [1, 2, 1]);
    assert_eq!(client.receive::<ListOffsetsRequest>(7).topics[0].partitions[0].offset, 3);
}

#[test]
fn a_produce_that_is_not_committed_in_time_times_out() {
    let (node, disk) = SlowDisk::node();
    let client = &mut node.client();
    let topic = Topic::create_from(client, configured("t", "flush.messages", "1"));
    topic.append(client, 0, b"a");
    disk.hold();
    let reply = only(client.ask(&topic.produce(0, batch(b"a")).with_timeout_ms(10)));
    assert_eq!((error(reply.error_code), reply.base_offset), (Some(RequestTimedOut), -1));
}

#[test]
fn a_produce_that_waits_when_its_topic_goes_is_not_acknowledged() {
    let (node, disk) = SlowDisk::node();
    let client = &mut node.client();
    let topic = Topic::create_from(client, configured("t", "flush.messages", "1"));
    topic.append(client, 0, b"a");
    disk.hold();
    client.send(13, &topic.produce(0, batch(b"a")));
    eventually(|| disk.held() > 0);
    disk.let_later_jobs_pass();
    topic.delete(&mut node.client());
    assert_eq!(
        error(only(client.receive::<ProduceRequest>(13)).error_code),
        Some(NotLeaderOrFollower)
    );
}

#[test]
fn without_acks_there_is_no_reply_and_a_failure_closes() {
    let node = Node::start(&[]);
    let client = &mut node.client();
    let topic = Topic::create(client, "t", 1);
    client.send(9, &topic.produce(0, batch(b"a")).with_acks(0));
    assert_eq!(topic.end(client, 0), 1);
    let frames =
        [1, 0].map(|index| client.frame(9, &topic.produce(index, batch(b"a")).with_acks(0)));
    client.write(&frames.concat());
    assert_eq!(client.rest(), b"");
    assert_eq!(topic.end(&mut node.client(), 0), 1);
}

#[test]
fn requests_that_arrived_before_the_close_take_effect_even_behind_a_long_poll() {
    let node = Node::start(&[]);
    let (mut leaving, client) = (node.client(), &mut node.client());
    let topic = Topic::create(client, "t", 2);
    leaving.send(12, &topic.fetch(&[(1, 0)]).with_max_wait_ms(300_000));
    (0..100).for_each(|_| leaving.send(9, &topic.produce(0, batch(b"a")).with_acks(0)));
    drop(leaving);
    node.until(|stats| stats.open_connections == 1);
    assert_eq!(topic.end(client, 0), 100);
}

#[test]
fn a_client_that_has_finished_sending_still_gets_its_replies() {
    let node = Node::start(&[]);
    let client = &mut node.client();
    client.send(1, &metadata(&[]));
    client.stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.receive::<MetadataRequest>(1).brokers.len(), 1);
    assert_eq!(client.rest(), b"");
}

#[test]
fn garbage_closes_only_its_own_connection_and_after_earlier_replies() {
    let node = Node::start(&[("socket.request.max.bytes", "1024")]);
    let head = |key: u8, version: u8| [0, key, 0, version, 0, 0, 0, 9, 0xff, 0xff];
    let garbage = [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        vec![0x16, 0x03, 0x01, 0x02, 0x00],
        (-1_i32).to_be_bytes().to_vec(),
        1025_i32.to_be_bytes().to_vec(),
        framed(&[]),
        framed(&head(200, 0)),
        framed(&head(0, 2)),
        framed(&head(3, 99)),
        framed(&[&head(3, 1)[..], &i32::MAX.to_be_bytes()].concat()),
    ];
    let bystander = &mut node.client();
    for bytes in &garbage {
        let client = &mut node.client();
        let frames =
            [client.frame(1, &metadata(&[])), bytes.clone(), client.frame(1, &metadata(&["late"]))];
        client.write(&frames.concat());
        client.receive::<MetadataRequest>(1);
        assert_eq!(client.rest(), b"");
    }
    assert_eq!(node.stats().faulted_connections, garbage.len() as u64);
    assert_eq!(bystander.call(0, &metadata(&[])).topics, []);
}

#[test]
fn a_newer_api_versions_request_is_told_our_range() {
    let node = Node::start(&[]);
    let client = &mut node.client();
    let mut frame = client.frame(4, &ApiVersionsRequest::default());
    frame[7] = 99;
    client.write(&frame);
    let reply = client.receive::<ApiVersionsRequest>(0);
    assert_eq!(error(reply.error_code), Some(UnsupportedVersion));
    assert_eq!((reply.api_keys[0].api_key, reply.api_keys[0].max_version), (18, 4));
    assert_eq!(client.ask(&ApiVersionsRequest::default()).error_code, 0);
}

#[test]
fn connections_beyond_the_limit_are_refused_until_one_leaves() {
    let node = Node::start(&[("max.connections", "1")]);
    let first = greeted(&node);
    assert_eq!(node.client().rest(), b"");
    assert_eq!((node.stats().refused_connections, node.stats().open_connections), (1, 1));
    drop(first);
    node.until(|stats| stats.open_connections == 0);
    greeted(&node);
}

#[test]
fn an_address_is_held_to_its_own_limit_or_else_to_the_common_one() {
    for (overrides, limit) in [("10.0.0.1:5", 1), ("10.0.0.1:5,127.0.0.1:2", 2)] {
        let node = Node::start(&[
            ("max.connections.per.ip", "1"),
            ("max.connections.per.ip.overrides", overrides),
        ]);
        let mut seated: Vec<_> = (0..limit).map(|_| greeted(&node)).collect();
        assert_eq!(node.client().rest(), b"");
        assert_eq!((node.stats().refused_by_address, node.stats().refused_connections), (1, 0));
        seated.pop();
        node.until(|stats| stats.open_connections < limit);
        greeted(&node);
    }
}

#[test]
fn an_idle_connection_is_closed_without_blame() {
    let node = Node::start(&[("connections.max.idle.ms", "50")]);
    assert_eq!(node.client().rest(), b"");
    assert_eq!(node.stats().faulted_connections, 0);
}

#[test]
fn closing_the_door_answers_long_polls_and_ends_every_connection() {
    let node = Node::start(&[]);
    let (idle, polling) = (&mut greeted(&node), &mut node.client());
    let fetch = Topic::create(polling, "t", 1).fetch(&[(0, 0)]);
    polling.send(12, &fetch.with_max_wait_ms(300_000).with_session_epoch(0));
    node.until(|stats| stats.fetch_sessions == 1);
    node.close_door();
    assert_eq!(node.stats().open_connections, 0);
    assert_eq!(values(&polling.receive::<FetchRequest>(12)), [(0, vec![])]);
    assert_eq!((polling.rest(), idle.rest()), (vec![], vec![]));
    assert!(TcpStream::connect(node.address).is_err());
}

#[test]
fn requests_errors_and_latencies_are_counted_by_api() {
    let node = Node::start(&[]);
    let client = &mut node.client();
    (0..3).for_each(|_| _ = Topic::missing().end(client, 0));
    let stats = node.stats().apis.into_iter().find(|api| api.name == "ListOffsets").unwrap();
    assert_eq!((stats.requests, stats.latency_buckets.last()), (3, Some(&3)));
    assert_eq!(stats.errors, [("UNKNOWN_TOPIC_OR_PARTITION".to_owned(), 3)]);
}

fn greeted(node: &Node) -> Client {
    let mut client = node.client();
    client.ask(&ApiVersionsRequest::default());
    client
}

/// Holds back the jobs that the broker offloads, such as syncs.
#[derive(Default)]
struct SlowDisk {
    is_holding: Mutex<bool>,
    jobs: Mutex<Vec<Job>>,
}

impl SlowDisk {
    fn node() -> (Node, Arc<Self>) {
        let slow = Arc::new(Self::default());
        let gate = slow.clone();
        let disk = MemoryDisk::new(1).with_offload(move |job| gate.offload(job));
        (Node::on_disk(Arc::new(disk)), slow)
    }

    fn offload(&self, job: Job) {
        match *self.is_holding.lock() {
            true => self.jobs.lock().push(job),
            false => drop(std::thread::spawn(job)),
        }
    }

    fn hold(&self) {
        *self.is_holding.lock() = true;
    }

    fn held(&self) -> usize {
        self.jobs.lock().len()
    }

    fn let_later_jobs_pass(&self) {
        *self.is_holding.lock() = false;
    }

    fn release(&self) {
        self.let_later_jobs_pass();
        let jobs = std::mem::take(&mut *self.jobs.lock());
        jobs.into_iter().for_each(|job| self.offload(job));
    }
}
