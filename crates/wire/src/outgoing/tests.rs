//! The queue sends what the plain encoder would, however the writes are cut.

use allocation_counter::measure;
use fastrand::Rng;
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::{FetchResponse, HeartbeatResponse};
use kafka_protocol::protocol::{HeaderVersion, Message};

use super::*;

fn payloads(rng: &mut Rng) -> Vec<Bytes> {
    let sizes = [0, 1, 2047, 2048, 20_000];
    (0..rng.usize(..6)).map(|_| vec![rng.u8(..); rng.choice(sizes).unwrap()].into()).collect()
}

fn fetched(payloads: &[Bytes]) -> FetchResponse {
    let partitions =
        payloads.iter().map(|records| PartitionData::default().with_records(Some(records.clone())));
    let topic = FetchableTopicResponse::default().with_partitions(partitions.collect());
    FetchResponse::default().with_responses(vec![topic])
}

/// Queues a reply that holds `payloads`, and returns the frame as the plain encoder makes it.
fn push_fetch(queue: &mut Outgoing, version: i16, payloads: &[Bytes]) -> Vec<u8> {
    let (response, header_version) = (fetched(payloads), FetchResponse::header_version(version));
    queue.push_with_payloads(7, header_version, &response, version, payloads).unwrap();
    let mut plain = Vec::new();
    ResponseHeader::default().with_correlation_id(7).encode(&mut plain, header_version).unwrap();
    response.encode(&mut plain, version).unwrap();
    [&(plain.len() as i32).to_be_bytes()[..], &plain].concat()
}

/// What a socket does that takes at most `slots` slices and `limit` bytes.
fn write(queue: &mut Outgoing, slots: usize, limit: usize) -> Vec<u8> {
    let mut slices = vec![IoSlice::new(&[]); slots];
    let filled = queue.chunks_vectored(&mut slices);
    let mut written = slices[..filled].iter().map(|slice| &**slice).collect::<Vec<_>>().concat();
    written.truncate(limit);
    queue.advance(written.len());
    written
}

#[test]
fn every_fetch_version_matches_the_plain_encoder_under_partial_writes() {
    let mut rng = Rng::with_seed(1);
    for version in FetchResponse::VERSIONS.min..=FetchResponse::VERSIONS.max {
        let (mut queue, mut expected, mut written) = (Outgoing::new(), Vec::new(), Vec::new());
        for _ in 0..100 {
            expected.extend(push_fetch(&mut queue, version, &payloads(&mut rng)));
            for _ in 0..rng.u8(..8) {
                written.extend(write(
                    &mut queue,
                    rng.usize(1..8),
                    rng.usize(..40_000) >> rng.u8(..8),
                ));
            }
            assert_eq!(queue.remaining(), expected.len() - written.len());
        }
        written.extend(queue.copy_to_bytes(queue.remaining()));
        assert!(written == expected, "version {version}");
    }
}

#[test]
fn large_payloads_leave_by_reference_in_whatever_order_they_are_listed() {
    let [first, second] = [1, 2].map(|byte| Bytes::from(vec![byte; 10_000]));
    let response = fetched(&[first.clone(), Bytes::from(vec![3; 10_000]), second.clone()]);
    let mut queue = Outgoing::new();
    queue.push_with_payloads(1, 1, &response, 12, &[second.clone(), first.clone()]).unwrap();
    let chunks: Vec<_> = queue.chunks().collect();
    assert!(std::ptr::eq(chunks[1], &*first) && std::ptr::eq(chunks[3], &*second));
    assert_eq!(chunks.len(), 5);
}

#[test]
fn a_payload_is_let_go_as_soon_as_it_is_sent() {
    let payloads = [Bytes::from(vec![1; 10_000])];
    let mut queue = Outgoing::new();
    push_fetch(&mut queue, 12, &payloads);
    assert!(!payloads[0].is_unique());
    queue.advance(queue.remaining() - 1);
    assert!(payloads[0].is_unique());
}

#[test]
fn small_replies_share_one_slice_and_a_reused_buffer() {
    let mut queue = Outgoing::new();
    let mut round = || {
        (0..10).for_each(|id| queue.push(id, 0, &HeartbeatResponse::default(), 0).unwrap());
        assert_eq!((queue.chunk().len(), queue.remaining()), (100, 100));
        queue.advance(100);
    };
    round();
    assert_eq!(measure(round).count_total, 0);
}

#[test]
fn a_failed_encode_leaves_the_queue_as_it_was() {
    let payloads = [Bytes::from(vec![1; 10_000]), Bytes::new()];
    let mut queue = Outgoing::new();
    let mut expected = push_fetch(&mut queue, 4, &payloads);
    let mut too_new = fetched(&payloads);
    too_new.responses[0].partitions[1].preferred_read_replica = 2.into();
    assert!(queue.push_with_payloads(8, 0, &too_new, 4, &payloads).is_err());
    expected.extend(push_fetch(&mut queue, 4, &payloads));
    assert!(queue.copy_to_bytes(queue.remaining()) == expected);
}

#[test]
fn a_reply_beyond_the_length_prefix_is_refused() {
    let payloads = vec![Bytes::from(vec![0; 1 << 20]); 2048];
    let mut queue = Outgoing::new();
    assert!(queue.push_with_payloads(1, 1, &fetched(&payloads), 12, &payloads).is_err());
    assert_eq!((queue.remaining(), queue.chunk()), (0, &[][..]));
}

#[test]
fn a_large_reply_leaves_no_large_buffer_behind() {
    let payloads =
        [vec![Bytes::from(vec![0; 2000]); 500], vec![vec![0; 4000].into(); 500]].concat();
    let mut queue = Outgoing::new();
    let kept = measure(|| {
        push_fetch(&mut queue, 12, &payloads);
        queue.advance(queue.remaining());
    });
    assert!(kept.bytes_current < 40_000, "{kept:?}");
}

#[test]
fn a_connection_that_never_catches_up_does_not_grow() {
    let mut queue = Outgoing::new();
    let used = measure(|| {
        for id in 0..10_000 {
            queue.push(id, 0, &HeartbeatResponse::default(), 0).unwrap();
            queue.advance(queue.remaining() - 1);
        }
    });
    assert!(used.bytes_max < 1000, "{used:?}");
}
