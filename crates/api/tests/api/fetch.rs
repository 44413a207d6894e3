//! Fetching: limits, long polls and sessions.

use std::time::{Duration, Instant};

use carril_wire::ErrorCode::*;
use kafka_protocol::messages::fetch_request::ForgottenTopic;
use kafka_protocol::messages::{FetchRequest, FetchResponse};

use crate::client::{Client, error, versions};
use crate::node::Node;
use crate::requests::{Topic, batch, configured, values};

const LATEST: i16 = 18;
const FOR_EVER: i32 = 300_000;

crate::scenarios! {
    records_come_back_at_every_version,
    an_error_ends_the_wait_and_has_empty_records,
    a_stale_epoch_is_told_the_leader,
    a_zstd_topic_needs_fetch_version_ten,
    only_the_first_batch_may_exceed_the_limits,
    a_topics_partitions_stay_together,
    a_session_reports_only_what_changed,
    a_session_serves_its_partitions_in_turn,
    a_session_is_held_to_its_id_and_epoch,
}

fn records_come_back_at_every_version(client: &mut Client) {
    let (topic, large) = (Topic::create(client, "fetched", 2), vec![7; 3000]);
    topic.append(client, 0, b"a");
    topic.append(client, 0, &large);
    for version in versions::<FetchRequest>() {
        let reply = client.call(version, &topic.fetch(&[(0, 0), (1, 0)]));
        assert_eq!(values(&reply), [(0, vec![b"a".to_vec(), large.clone()]), (1, vec![])]);
        let first = &reply.responses[0].partitions[0];
        assert_eq!((first.high_watermark, first.last_stable_offset, reply.session_id), (2, 2, 0));
    }
}

fn an_error_ends_the_wait_and_has_empty_records(client: &mut Client) {
    let topic = Topic::create(client, "erring", 2);
    for version in versions::<FetchRequest>() {
        let unknown = if version >= 13 { UnknownTopicId } else { UnknownTopicOrPartition };
        for (request, code) in [
            (topic.fetch(&[(0, 5), (1, 0)]), OffsetOutOfRange),
            (topic.fetch(&[(0, -1)]), OffsetOutOfRange),
            (topic.fetch(&[(2, 0)]), UnknownTopicOrPartition),
            (Topic::missing().fetch(&[(0, 0)]), unknown),
        ] {
            let reply = client.call(version, &request.with_max_wait_ms(FOR_EVER));
            let first = &reply.responses[0].partitions[0];
            assert_eq!((error(first.error_code), first.high_watermark), (Some(code), -1));
            assert_eq!(first.records.as_deref(), Some(&[][..]));
        }
    }
}

fn a_stale_epoch_is_told_the_leader(client: &mut Client) {
    Topic::create(client, "reborn", 1).delete(client);
    let mut request = Topic::create(client, "reborn", 1).fetch(&[(0, 0)]);
    request.topics[0].partitions[0].current_leader_epoch = 0;
    for version in 9..=LATEST {
        let reply = client.call(version, &request);
        let partition = &reply.responses[0].partitions[0];
        assert_eq!(error(partition.error_code), Some(FencedLeaderEpoch));
        let hint = (partition.current_leader.leader_id.0, reply.node_endpoints.len());
        assert_eq!(hint, if version >= 16 { (1, 1) } else { (-1, 0) });
    }
}

fn a_zstd_topic_needs_fetch_version_ten(client: &mut Client) {
    let request = Topic::create_from(client, configured("packed", "compression.type", "zstd"))
        .fetch(&[(0, 0)]);
    let codes = [9, 10]
        .map(|version| error(client.call(version, &request).responses[0].partitions[0].error_code));
    assert_eq!(codes, [Some(UnsupportedCompressionType), None]);
}

fn only_the_first_batch_may_exceed_the_limits(client: &mut Client) {
    let topic = Topic::create(client, "limited", 3);
    [1, 1, 2, 2].into_iter().for_each(|index| _ = topic.append(client, index, b"a"));
    let (request, size) = (topic.fetch(&[(0, 0), (1, 0), (2, 0)]), batch(b"a").len() as i32);
    assert_eq!(counts(&client.ask(&request.clone().with_max_bytes(1))), [(0, 0), (1, 1), (2, 0)]);
    assert_eq!(
        counts(&client.ask(&request.clone().with_max_bytes(3 * size))),
        [(0, 0), (1, 2), (2, 1)]
    );
    for (limit, expected) in [(1, [(0, 0), (1, 1), (2, 0)]), (size, [(0, 0), (1, 1), (2, 1)])] {
        let mut request = request.clone();
        request.topics[0].partitions.iter_mut().for_each(|each| each.partition_max_bytes = limit);
        assert_eq!(counts(&client.ask(&request)), expected);
    }
}

fn a_topics_partitions_stay_together(client: &mut Client) {
    let (first, second) = (Topic::create(client, "first", 2), Topic::create(client, "second", 1));
    let parts =
        [first.fetch(&[(0, 0), (0, 0)]), second.fetch(&[(0, 0)]), first.fetch(&[(1, 0), (0, 0)])];
    let topics = parts.into_iter().flat_map(|part| part.topics).collect();
    let reply = client.ask(&FetchRequest::default().with_topics(topics));
    let shape: Vec<_> =
        reply.responses.iter().map(|topic| (topic.topic_id, topic.partitions.len())).collect();
    assert_eq!(shape, [(first.id, 2), (second.id, 1)]);
}

fn a_session_reports_only_what_changed(client: &mut Client) {
    for version in 7..=LATEST {
        let topic = Topic::create(client, &format!("session-{version}"), 3);
        let opened =
            client.call(version, &topic.fetch(&[(0, 0), (1, 0), (2, 0)]).with_session_epoch(0));
        assert_eq!(counts(&opened), [(0, 0), (1, 0), (2, 0)]);
        let next = |epoch, moved: &[_]| {
            topic.fetch(moved).with_session_id(opened.session_id).with_session_epoch(epoch)
        };
        assert_eq!(counts(&client.call(version, &next(1, &[]))), []);
        topic.append(client, 1, b"a");
        assert_eq!(counts(&client.call(version, &next(2, &[]))), [(1, 1)]);
        assert_eq!(
            counts(&client.call(version, &next(3, &[]))),
            [(1, 1)],
            "the offset has not moved"
        );
        assert_eq!(counts(&client.call(version, &next(4, &[(1, 1)]))), []);
        topic.append(client, 2, b"a");
        let forgotten =
            ForgottenTopic::default().with_topic(topic.name.clone()).with_topic_id(topic.id);
        let forget =
            next(5, &[]).with_forgotten_topics_data(vec![forgotten.with_partitions(vec![2])]);
        assert_eq!(counts(&client.call(version, &forget)), []);
        topic.delete(client);
        let gone = client.call(version, &next(6, &[]));
        assert_eq!(
            gone.responses[0].partitions.iter().filter(|each| each.error_code != 0).count(),
            2
        );
    }
}

fn a_session_serves_its_partitions_in_turn(client: &mut Client) {
    let topic = Topic::create(client, "rotated", 3);
    (0..3).for_each(|index| _ = topic.append(client, index, b"a"));
    let opened =
        client.ask(&topic.fetch(&[(0, 0), (1, 0), (2, 0)]).with_session_epoch(0).with_max_bytes(1));
    assert_eq!(counts(&opened), [(0, 1), (1, 0), (2, 0)]);
    let next = topic.fetch(&[]).with_session_id(opened.session_id).with_max_bytes(1);
    let served =
        [1, 2, 3].map(|epoch| counts(&client.ask(&next.clone().with_session_epoch(epoch))));
    assert_eq!(served, [[(1, 1)], [(2, 1)], [(0, 1)]]);
}

fn a_session_is_held_to_its_id_and_epoch(client: &mut Client) {
    let topic = Topic::create(client, "strict", 1);
    let id = client.ask(&topic.fetch(&[(0, 0)]).with_session_epoch(0)).session_id;
    let steps = [
        (LATEST, id + 1, 1, Some(FetchSessionIdNotFound)),
        (LATEST, id, 2, Some(InvalidFetchSessionEpoch)),
        (12, id, 1, Some(FetchSessionTopicIdError)),
        (LATEST, id, 1, None),
        (LATEST, id, -1, None),
        (LATEST, id, 2, Some(FetchSessionIdNotFound)),
    ];
    for (version, id, epoch, expected) in steps {
        let request = topic.fetch(&[]).with_session_id(id).with_session_epoch(epoch);
        assert_eq!(error(client.call(version, &request).error_code), expected);
    }
}

#[test]
fn sessions_are_bounded_and_end_with_their_connection() {
    let node = Node::start(&[("max.incremental.fetch.session.cache.slots", "1")]);
    let (mut first, mut second) = (node.client(), node.client());
    let open = Topic::create(&mut first, "t", 1).fetch(&[(0, 0)]).with_session_epoch(0);
    assert_ne!(first.ask(&open).session_id, 0);
    let without = second.ask(&open);
    assert_eq!((without.session_id, counts(&without)), (0, vec![(0, 0)]));
    drop(first);
    node.until(|stats| stats.fetch_sessions == 0);
    assert_ne!(second.ask(&open).session_id, 0);
}

#[test]
fn the_nodes_limit_beats_the_clients() {
    let node = Node::start(&[("fetch.max.bytes", "1024")]);
    let client = &mut node.client();
    let topic = Topic::create(client, "t", 1);
    (0..3).for_each(|_| _ = topic.append(client, 0, &[0; 400]));
    assert_eq!(counts(&client.ask(&topic.fetch(&[(0, 0)]))), [(0, 2)]);
}

#[test]
fn a_long_poll_ends_when_appends_reach_its_minimum() {
    let node = Node::start(&[]);
    let (consumer, producer) = (&mut node.client(), &mut node.client());
    let topic = Topic::create(producer, "t", 2);
    let fetch = topic.fetch(&[(0, 0), (1, 0)]).with_min_bytes(3 * batch(b"a").len() as i32);
    consumer.send(LATEST, &fetch.with_max_wait_ms(FOR_EVER).with_session_epoch(0));
    node.until(|stats| stats.fetch_sessions == 1);
    [0, 1, 0].into_iter().for_each(|index| _ = topic.append(producer, index, b"a"));
    assert_eq!(counts(&consumer.receive::<FetchRequest>(LATEST)), [(0, 2), (1, 1)]);
}

#[test]
fn an_empty_incremental_fetch_waits() {
    let node = Node::start(&[]);
    let client = &mut node.client();
    let topic = Topic::create(client, "t", 1);
    let id = client.ask(&topic.fetch(&[(0, 0)]).with_session_epoch(0)).session_id;
    let (next, began) =
        (topic.fetch(&[]).with_session_id(id).with_session_epoch(1), Instant::now());
    assert_eq!(counts(&client.ask(&next.clone().with_max_wait_ms(50))), []);
    assert!(began.elapsed() >= Duration::from_millis(50));
    client.send(LATEST, &next.with_session_epoch(2).with_max_wait_ms(FOR_EVER));
    topic.append(&mut node.client(), 0, b"a");
    assert_eq!(counts(&client.receive::<FetchRequest>(LATEST)), [(0, 1)]);
}

fn counts(response: &FetchResponse) -> Vec<(i32, usize)> {
    assert_eq!(error(response.error_code), None);
    values(response).into_iter().map(|(index, values)| (index, values.len())).collect()
}
