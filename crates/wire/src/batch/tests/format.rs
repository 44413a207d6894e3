//! The bytes of a batch, against fixed ones and against another implementation.

use kafka_protocol::records::{RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions};

use super::*;

#[test]
fn the_checksum_is_crc32c() {
    assert_eq!(checksum(b"123456789"), 0xe306_9283);
}

#[test]
fn a_built_batch_has_kafkas_bytes() {
    let mut builder = BatchBuilder::new();
    builder.producer(ProducerId(7), 2, 40);
    builder.push(Timestamp(1000), Some(b"k"), Some(b"v"));
    builder.push(Timestamp(999), None, None);
    assert_eq!(builder.size(), 77);
    let mut batch = builder.finish();
    batch.stamp(Offset(5), LeaderEpoch(3));
    let hex: String = batch.to_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
    let golden = "0000000000000005 00000041 00000003 02 e9a304d3 0000 00000001 00000000000003e8 \
        00000000000003e8 0000000000000007 0002 00000028 00000002 10000000026b027600 0c000102010100";
    assert_eq!(hex, golden.replace(' ', ""));
}

#[test]
fn another_implementation_agrees_on_every_record() {
    for seed in 0..50 {
        let ours = varied(&mut Rng::with_seed(seed), 1 + seed as usize * 3, 300);
        let theirs = RecordBatchDecoder::decode(&mut ours.clone()).unwrap().records;
        let owned = theirs.into_iter().map(|record| {
            let [key, value] = [record.key, record.value].map(|field| field.map(Vec::from));
            (Offset(record.offset), Timestamp(record.timestamp), key, value)
        });
        assert_eq!(records(&ours), owned.collect::<Vec<_>>());
    }
}

#[test]
fn record_headers_pass_through_untouched() {
    let plain = uniform(3, 10);
    let mut theirs = RecordBatchDecoder::decode(&mut plain.clone()).unwrap().records;
    theirs[1].headers.insert("trace".into(), Some(Bytes::from(vec![1; 200])));
    theirs[1].headers.insert("null".into(), None);
    let compression = kafka_protocol::records::Compression::None;
    let mut sent = Vec::new();
    RecordBatchEncoder::encode(
        &mut sent,
        &theirs,
        &RecordEncodeOptions { version: 2, compression },
    )
    .unwrap();
    assert_eq!(records(&sent), records(&plain));
    assert_eq!(check(sent.clone().into(), &RULES, NOW).unwrap().to_bytes(), sent);
}

#[test]
fn the_header_alone_describes_a_stamped_batch() {
    let mut batch = check(uniform(3, 10), &RULES, NOW).unwrap();
    assert_eq!(batch.header().leader_epoch(), None);
    batch.stamp(Offset(100), LeaderEpoch(4));
    let bytes = batch.to_bytes();
    let header = Header::parse(&bytes[..HEADER_LEN]).unwrap();
    assert_eq!((header.base_offset(), header.next_offset()), (Offset(100), Offset(103)));
    assert_eq!((header.size(), header.record_count()), (bytes.len(), 3));
    assert_eq!((header.leader_epoch(), header.max_timestamp()), (Some(LeaderEpoch(4)), NOW));
    assert_eq!((header.producer(), header.is_transactional()), (None, false));
    assert!(Batch::parse(&bytes).unwrap().has_valid_crc());
    assert_eq!(records(&bytes)[2].0, Offset(102));
}

#[test]
fn sequences_wrap_to_zero() {
    let mut builder = BatchBuilder::new();
    builder.producer(ProducerId(1), 0, i32::MAX - 1);
    (0..4).for_each(|_| builder.push(NOW, None, None));
    let producer = builder.finish().header().producer().unwrap();
    assert_eq!((producer.first_sequence, producer.last_sequence), (i32::MAX - 1, 1));
}

#[test]
fn a_run_of_batches_ends_at_the_first_bad_one() {
    let (first, second) = (uniform(1, 5), uniform(2, 50));
    let run = [&first[..], &second, &second[..70]].concat();
    let found: Vec<_> = batches(&run).map(|batch| batch.map(|batch| batch.bytes())).collect();
    assert_eq!(found, [Ok(&first[..]), Ok(&second[..]), Err(Invalid::Truncated)]);
    assert_eq!(batches(&[0; 100]).map(Result::unwrap_err).collect::<Vec<_>>(), [Invalid::Magic(0)]);
}

#[test]
fn a_batch_that_compaction_thinned_or_emptied_can_be_walked() {
    let thinned = patched(&uniform(2, 5), LAST_OFFSET_DELTA, &9_i32.to_be_bytes());
    assert_eq!(records(&thinned).len(), 2);
    assert_eq!(records(&patched(&thinned[..HEADER_LEN], RECORD_COUNT, &[0; 4])), []);
}
