//! What the guard lets through and what it stops, case by case.

mod agreement;

use allocation_counter::measure;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Encodable;

use super::*;

const MANY: usize = 100_000;

fn encoded(message: &impl Encodable, version: i16) -> Bytes {
    let mut bytes = Vec::new();
    message.encode(&mut bytes, version).unwrap();
    bytes.into()
}

fn decode<R: Guarded>(body: Bytes, version: i16) -> Result<R, Malformed> {
    inspect(body, version)?.decode()
}

fn refusal<R: Guarded>(body: &[u8], version: i16) -> Option<Malformed> {
    decode::<R>(Bytes::copy_from_slice(body), version).err()
}

fn passes<R: Guarded>(request: &R, version: i16) -> Result<(), Malformed> {
    inspect::<R>(encoded(request, version), version).map(drop)
}

#[test]
fn a_count_beyond_the_frame_is_refused() {
    let count = Malformed::Count { count: i32::MAX as usize, left: 0 };
    assert_eq!(refusal::<MetadataRequest>(&[0x7f, 0xff, 0xff, 0xff], 1), Some(count));
    assert_eq!(
        refusal::<MetadataRequest>(&[0xff, 0xff, 0xff, 0xfe], 1),
        Some(Malformed::Length(-2))
    );
    assert_eq!(refusal::<MetadataRequest>(&[0xff; 9], 9), Some(Malformed::Varint));
}

#[test]
fn versions_that_the_decoder_lacks_are_refused() {
    assert_eq!(refusal::<ProduceRequest>(&[0; 20], 2), Some(Malformed::Version(2)));
    assert_eq!(refusal::<ProduceRequest>(&[0; 20], 99), Some(Malformed::Version(99)));
}

#[test]
fn true_counts_are_held_to_the_budgets() {
    let groups = vec![GroupId::default(); MAX_REQUEST_ELEMENTS + 1];
    let request = DeleteGroupsRequest::default().with_groups_names(groups);
    assert_eq!(passes(&request, 2), Err(Malformed::TooManyElements));

    let tags = (0..MANY as i32).map(|tag| (tag, Bytes::new())).collect();
    let request = HeartbeatRequest::default().with_unknown_tagged_fields(tags);
    assert_eq!(passes(&request, 4), Err(Malformed::TooLarge));
}

#[test]
fn a_hundred_thousand_partitions_pass_even_in_as_many_topics() {
    let topic = fetch_request::FetchTopic::default().with_partitions(vec![Default::default()]);
    assert_eq!(passes(&FetchRequest::default().with_topics(vec![topic; MANY]), 12), Ok(()));

    let topic = produce_request::TopicProduceData::default();
    let topics = vec![topic.with_partition_data(vec![Default::default()]); MANY];
    assert_eq!(passes(&ProduceRequest::default().with_topic_data(topics), 9), Ok(()));

    let topic = offset_commit_request::OffsetCommitRequestTopic::default();
    let topics = vec![topic.with_partitions(vec![Default::default()]); MANY];
    assert_eq!(passes(&OffsetCommitRequest::default().with_topics(topics), 8), Ok(()));
}

#[test]
fn a_known_tag_must_be_as_long_as_it_says() {
    let request = FetchRequest::default().with_cluster_id(Some("id".into()));
    let mut body = encoded(&request, 12).to_vec();
    assert_eq!(body[body.len() - 6..], [1, 0, 3, 3, b'i', b'd']);
    *body.iter_mut().nth_back(3).unwrap() = 2;
    assert_eq!(refusal::<FetchRequest>(&body, 12), Some(Malformed::Length(2)));
}

#[test]
fn a_string_too_long_for_an_old_reply_is_refused() {
    let named = |size| HeartbeatRequest::default().with_member_id("m".repeat(size).into());
    assert_eq!(passes(&named(32_767), 4), Ok(()));
    assert_eq!(passes(&named(32_768), 4), Err(Malformed::Length(32_768)));
}

#[test]
fn bytes_after_the_last_field_are_ignored() {
    assert_eq!(refusal::<MetadataRequest>(&[0, 0, 0, 0, 1, 0, 0], 12), None);
}

#[test]
fn invalid_utf8_becomes_question_marks_in_strings_only() {
    let body = Bytes::from_static(
        b"\0\x06a\xff\xc3\xa9\xe2\x82\0\0\0\0\0\0\0\0\0\x01\0\x01\x80\0\0\0\x01\xff",
    );
    let request = decode::<SyncGroupRequest>(body, 0).unwrap();
    assert_eq!(request.group_id.as_str(), "a?é??");
    assert_eq!(request.assignments[0].member_id.as_str(), "?");
    assert_eq!(request.assignments[0].assignment, [0xff][..]);
}

#[test]
fn the_head_is_read_in_both_layouts_and_at_no_shorter_length() {
    for (version, header_version) in [(8, 1), (9, 2)] {
        let header = RequestHeader::default()
            .with_request_api_key(ApiKey::Metadata as i16)
            .with_request_api_version(version)
            .with_correlation_id(77)
            .with_client_id(Some("client".into()))
            .with_unknown_tagged_field(300, Bytes::from_static(b"tag"));
        let header = encoded(&header, header_version);
        let mut frame = Bytes::from([&header[..], b"body"].concat());
        let head =
            RequestHead { api_key: 3, version, correlation_id: 77, client_id: "client".into() };
        assert_eq!((RequestHead::parse(&mut frame), &frame[..]), (Ok(head), &b"body"[..]));
        for cut in 0..header.len() {
            assert_eq!(RequestHead::parse(&mut header.slice(..cut)), Err(Malformed::Truncated));
        }
    }
}

#[test]
fn the_head_of_an_unknown_api_or_version_is_read() {
    let parse = |frame: &'static [u8]| {
        let head = RequestHead::parse(&mut frame.into()).unwrap();
        (head.api_key, head.version, head.correlation_id, head.client_id.to_string())
    };
    assert_eq!(parse(b"\0\x12\0\x63\0\0\0\x05\xff\xff\xff"), (18, 99, 5, String::new()));
    assert_eq!(parse(b"\x7f\xff\0\0\0\0\0\x06\0\x02c\xff"), (i16::MAX, 0, 6, "c?".to_owned()));
}
