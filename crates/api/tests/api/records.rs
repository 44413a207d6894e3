//! Producing, and finding and deleting offsets.

use bytes::Bytes;
use carril_wire::ErrorCode::*;
use carril_wire::batch::BatchBuilder;
use carril_wire::{ProducerId, Timestamp, checksum};
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::*;

use crate::client::{Client, error, text, versions};
use crate::requests::{TIME, Topic, batch, configured, only};

crate::scenarios! {
    produce_gives_each_batch_the_next_offset,
    produce_refusals_name_the_cause_and_no_offset,
    produce_returns_the_log_append_time,
    zstd_needs_produce_version_seven,
    an_idempotent_retry_gets_its_first_offset,
    each_idempotent_producer_gets_a_new_id,
    list_offsets_finds_ends_and_times,
    list_offsets_refuses_what_it_cannot_answer,
    an_epoch_ends_at_the_end_of_the_log,
    delete_records_moves_the_start,
}

fn produce_gives_each_batch_the_next_offset(client: &mut Client) {
    let topic = Topic::create(client, "produced", 1);
    for (offset, version) in (0..).zip(versions::<ProduceRequest>()) {
        let acks = if version % 2 == 0 { 1 } else { -1 };
        let reply = only(client.call(version, &topic.produce(0, batch(b"a")).with_acks(acks)));
        assert_eq!(
            (reply.error_code, reply.base_offset, reply.log_append_time_ms),
            (0, offset, -1)
        );
    }
}

fn produce_refusals_name_the_cause_and_no_offset(client: &mut Client) {
    let topic = Topic::create(client, "refusing", 1);
    let mut damaged = batch(b"a").to_vec();
    *damaged.last_mut().unwrap() ^= 1;
    for version in versions::<ProduceRequest>() {
        let good = topic.produce(0, batch(b"a"));
        let unknown = if version >= 13 { UnknownTopicId } else { UnknownTopicOrPartition };
        for (request, code) in [
            (Topic::missing().produce(0, batch(b"a")), unknown),
            (topic.produce(1, batch(b"a")), UnknownTopicOrPartition),
            (topic.produce(0, damaged.clone().into()), CorruptMessage),
            (topic.produce(0, Bytes::new()), InvalidRecord),
            (good.with_acks(5), InvalidRequiredAcks),
        ] {
            let reply = only(client.call(version, &request));
            assert_eq!((error(reply.error_code), reply.base_offset), (Some(code), -1));
            assert!(code != CorruptMessage || reply.error_message.is_some() == (version >= 8));
        }
    }
    assert_eq!(topic.end(client, 0), 0);
}

fn produce_returns_the_log_append_time(client: &mut Client) {
    let topic =
        Topic::create_from(client, configured("dated", "message.timestamp.type", "LogAppendTime"));
    assert!(only(client.ask(&topic.produce(0, batch(b"a")))).log_append_time_ms >= *TIME);
}

fn zstd_needs_produce_version_seven(client: &mut Client) {
    let topic = Topic::create(client, "zstd", 1);
    let request = topic.produce(0, as_zstd(&batch(b"a")));
    assert_eq!(error(only(client.call(6, &request)).error_code), Some(UnsupportedCompressionType));
    assert_eq!(error(only(client.call(7, &request)).error_code), None);
}

/// Wraps a short batch's records in a zstd frame of one raw block.
fn as_zstd(plain: &[u8]) -> Bytes {
    let (header, records) = plain.split_at(61);
    let size = records.len() as u8;
    let frame = [0x28, 0xb5, 0x2f, 0xfd, 0x20, size, size << 3 | 1, 0, 0];
    let mut batch = [header, &frame, records].concat();
    batch[11] += frame.len() as u8;
    batch[22] = 4;
    let crc = checksum(&batch[21..]);
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch.into()
}

fn an_idempotent_retry_gets_its_first_offset(client: &mut Client) {
    let topic = Topic::create(client, "idempotent", 1);
    let id = client.ask(&InitProducerIdRequest::default().with_transactional_id(None)).producer_id;
    let outcomes = [0, 1, 0, 5].map(|sequence| {
        let mut builder = BatchBuilder::new();
        builder.producer(ProducerId(id.0), 0, sequence);
        builder.push(Timestamp(*TIME), None, None);
        let reply = only(client.ask(&topic.produce(0, builder.finish().to_bytes())));
        (error(reply.error_code), reply.base_offset)
    });
    assert_eq!(outcomes, [(None, 0), (None, 1), (None, 0), (Some(OutOfOrderSequenceNumber), -1)]);
}

fn each_idempotent_producer_gets_a_new_id(client: &mut Client) {
    let mut last = -1;
    for version in versions::<InitProducerIdRequest>() {
        let mut init =
            |id| client.call(version, &InitProducerIdRequest::default().with_transactional_id(id));
        let (given, refused) = (init(None), init(Some(text(""))));
        assert_eq!((given.error_code, given.producer_epoch), (0, 0));
        assert!(given.producer_id.0 > std::mem::replace(&mut last, given.producer_id.0));
        assert_eq!(error(refused.error_code), Some(InvalidRequest));
        assert_eq!((refused.producer_id.0, refused.producer_epoch), (-1, -1));
    }
}

fn list_offsets_finds_ends_and_times(client: &mut Client) {
    let topic = Topic::create(client, "listed", 1);
    (0..2).for_each(|_| _ = topic.append(client, 0, b"a"));
    let searches = [
        (1, -2, (0, -1)),
        (1, -1, (2, -1)),
        (1, *TIME, (0, *TIME)),
        (1, *TIME + 1, (-1, -1)),
        (7, -3, (0, *TIME)),
        (8, -4, (0, -1)),
        (9, -5, (-1, -1)),
    ];
    for version in versions::<ListOffsetsRequest>() {
        for (since, time, found) in searches {
            let reply = client.call(version, &topic.list_offsets(&[(0, time)]));
            let reply = &reply.topics[0].partitions[0];
            let expected =
                if version >= since { (None, found) } else { (Some(UnsupportedVersion), (-1, -1)) };
            assert_eq!((error(reply.error_code), (reply.offset, reply.timestamp)), expected);
            assert_eq!(reply.leader_epoch >= 0, version >= 4 && reply.offset >= 0);
        }
    }
}

fn list_offsets_refuses_what_it_cannot_answer(client: &mut Client) {
    let topic = Topic::create(client, "unlisted", 2);
    let mut request = topic.list_offsets(&[(0, -1), (0, -2), (2, -1), (1, -1)]);
    request.topics[0].partitions[3].current_leader_epoch = 1000;
    let reply = client.ask(&request);
    let codes: Vec<_> =
        reply.topics[0].partitions.iter().map(|each| error(each.error_code)).collect();
    assert_eq!(
        codes,
        [InvalidRequest, InvalidRequest, UnknownTopicOrPartition, UnknownLeaderEpoch].map(Some)
    );
}

fn an_epoch_ends_at_the_end_of_the_log(client: &mut Client) {
    let topic = Topic::create(client, "epochs", 1);
    topic.append(client, 0, b"a");
    let epoch = client.ask(&topic.list_offsets(&[(0, -1)])).topics[0].partitions[0].leader_epoch;
    let asked = [(0, epoch), (0, epoch + 1), (0, -1), (1, epoch)].map(|(index, epoch)| {
        OffsetForLeaderPartition::default().with_partition(index).with_leader_epoch(epoch)
    });
    let asked =
        OffsetForLeaderTopic::default().with_topic(topic.name).with_partitions(asked.into());
    let request = OffsetForLeaderEpochRequest::default().with_topics(vec![asked]);
    for version in versions::<OffsetForLeaderEpochRequest>() {
        let ends = client.call(version, &request).topics.remove(0).partitions;
        let ends: Vec<_> =
            ends.iter().map(|end| (end.error_code, end.leader_epoch, end.end_offset)).collect();
        assert_eq!(
            ends,
            [(0, epoch, 1), (0, -1, -1), (0, -1, -1), (UnknownTopicOrPartition.code(), -1, -1)]
        );
    }
}

fn delete_records_moves_the_start(client: &mut Client) {
    let topic = Topic::create(client, "trimmed", 1);
    for version in versions::<DeleteRecordsRequest>() {
        let first = topic.append(client, 0, b"a");
        topic.append(client, 0, b"b");
        let outcomes = [first + 1, -1, 100, -2].map(|offset| {
            let cut = DeleteRecordsPartition::default().with_offset(offset);
            let cut = DeleteRecordsTopic::default()
                .with_name(topic.name.clone())
                .with_partitions(vec![cut]);
            let reply =
                client.call(version, &DeleteRecordsRequest::default().with_topics(vec![cut]));
            let reply = &reply.topics[0].partitions[0];
            (error(reply.error_code), reply.low_watermark)
        });
        let out_of_range = (Some(OffsetOutOfRange), -1);
        assert_eq!(outcomes, [(None, first + 1), (None, first + 2), out_of_range, out_of_range]);
    }
}
