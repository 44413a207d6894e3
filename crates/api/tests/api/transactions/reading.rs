//! Fetches and offset lookups with `read_committed`.

use std::time::{Duration, Instant};

use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, FetchResponse};

use super::Writer;
use crate::client::{Client, versions};
use crate::requests::{TIME, Topic, values};

const READ_COMMITTED: i8 = 1;

crate::scenarios! {
    a_read_ends_at_the_stable_offset_and_lists_what_was_aborted,
    a_limit_cuts_the_records_and_their_aborted_list_at_the_tail,
    a_fetch_waits_behind_an_open_transaction,
    a_session_hears_that_the_stable_offset_has_moved,
}

/// Offsets 0 and 2 are aborted, and offset 4 is open.
fn aborted_twice(client: &mut Client, name: &str) -> (Topic, Writer) {
    let (topic, mut writer) = (Topic::create(client, name, 1), Writer::start(client, name));
    for _ in 0..2 {
        assert_eq!((writer.write(client, 12, &topic), writer.abort(client, 5)), (None, None));
    }
    assert_eq!(writer.write(client, 12, &topic), None);
    (topic, writer)
}

fn committed(topic: &Topic, offset: i64) -> FetchRequest {
    topic.fetch(&[(0, offset)]).with_isolation_level(READ_COMMITTED)
}

fn first(reply: &FetchResponse) -> &PartitionData {
    &reply.responses[0].partitions[0]
}

/// The number of records, markers included, and where each listed transaction began.
fn contents(reply: &FetchResponse) -> (usize, Option<Vec<i64>>) {
    let aborted = first(reply).aborted_transactions.as_ref();
    (values(reply)[0].1.len(), aborted.map(|all| all.iter().map(|it| it.first_offset).collect()))
}

fn a_read_ends_at_the_stable_offset_and_lists_what_was_aborted(client: &mut Client) {
    let (topic, _) = aborted_twice(client, "isolated");
    for version in versions::<FetchRequest>() {
        let reply = client.call(version, &committed(&topic, 0));
        assert_eq!(contents(&reply), (4, Some(vec![0, 2])));
        assert_eq!((first(&reply).last_stable_offset, first(&reply).high_watermark), (4, 5));
        assert_eq!(contents(&client.call(version, &topic.fetch(&[(0, 0)]))), (5, None));
    }
    let latest = topic.list_offsets(&[(0, -1)]).with_isolation_level(READ_COMMITTED);
    assert_eq!((client.ask(&latest).topics[0].partitions[0].offset, topic.end(client, 0)), (4, 5));

    let unstable = Topic::create(client, "unstable", 1);
    assert_eq!(Writer::start(client, "unstable").write(client, 12, &unstable), None);
    let by_time = unstable.list_offsets(&[(0, *TIME)]).with_isolation_level(READ_COMMITTED);
    assert_eq!(client.ask(&by_time).topics[0].partitions[0].offset, -1);
}

fn a_limit_cuts_the_records_and_their_aborted_list_at_the_tail(client: &mut Client) {
    let (topic, _) = aborted_twice(client, "cut-short");
    for (offset, began) in [(0, 0), (1, 0), (2, 2), (3, 2)] {
        let reply = client.ask(&committed(&topic, offset).with_max_bytes(1));
        assert_eq!(contents(&reply), (1, Some(vec![began])));
    }
}

fn a_fetch_waits_behind_an_open_transaction(client: &mut Client) {
    let (topic, mut writer) = aborted_twice(client, "patient");
    let began = Instant::now();
    assert_eq!(contents(&client.ask(&committed(&topic, 4).with_max_wait_ms(100))).0, 0);
    assert!(began.elapsed() >= Duration::from_millis(100));

    let mut reader = client.another();
    reader.send(12, &committed(&topic, 4).with_max_wait_ms(300_000));
    topic.append(client, 0, b"behind");
    assert_eq!(writer.commit(client, 5), None);
    assert_eq!(contents(&reader.receive::<FetchRequest>(12)), (3, Some(vec![])));
}

fn a_session_hears_that_the_stable_offset_has_moved(client: &mut Client) {
    let (topic, mut writer) = aborted_twice(client, "remembered");
    let id = client.ask(&committed(&topic, 4).with_session_epoch(0)).session_id;
    let next = |epoch| {
        committed(&topic, 4).with_topics(vec![]).with_session_id(id).with_session_epoch(epoch)
    };
    let idle = client.ask(&next(1));
    assert_eq!((idle.error_code, idle.responses.len()), (0, 0));
    assert_eq!(writer.abort(client, 5), None);
    let reply = client.ask(&next(2));
    assert_eq!((contents(&reply), first(&reply).last_stable_offset), ((2, Some(vec![4])), 6));
}
