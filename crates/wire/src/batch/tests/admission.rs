//! Which batches a producer may write, and what it is told about the others.

use ErrorCode::{CorruptMessage, InvalidRecord, InvalidTimestamp, MessageTooLarge};

use super::*;

fn dated(timestamps: &[i64]) -> Bytes {
    let mut builder = BatchBuilder::new();
    timestamps.iter().for_each(|&timestamp| builder.push(Timestamp(timestamp), None, None));
    builder.finish().to_bytes()
}

#[test]
fn a_good_batch_is_not_copied() {
    let sent = uniform(10, 100);
    let checked = check(sent.clone(), &RULES, NOW).unwrap();
    assert!(std::ptr::eq(checked.parts()[1], &sent[HEADER_LEN..]));
    assert_eq!((checked.to_bytes(), checked.log_append_time()), (sent, None));
}

#[test]
fn a_flipped_bit_is_corrupt() {
    let mut sent = uniform(2, 10).to_vec();
    sent[75] ^= 1;
    assert_eq!(refusal(sent.into(), &RULES), (Invalid::Checksum, CorruptMessage));
}

#[test]
fn an_impossible_length_is_corrupt() {
    for length in [-1, 48, i32::MAX] {
        let mut sent = uniform(1, 1).to_vec();
        sent[8..12].copy_from_slice(&length.to_be_bytes());
        assert_eq!(refusal(sent.into(), &RULES), (Invalid::Length(length), CorruptMessage));
    }
}

#[test]
fn other_formats_and_codecs_are_refused() {
    let with = |at, byte| refusal(patched(&uniform(1, 1), at, &[byte]), &RULES);
    assert_eq!(with(MAGIC, 1), (Invalid::Magic(1), InvalidRecord));
    assert_eq!(with(MAGIC, 9), (Invalid::Magic(9), CorruptMessage));
    assert_eq!(with(FLAGS, 5), (Invalid::Codec(5), ErrorCode::UnsupportedCompressionType));
}

#[test]
fn a_partition_takes_exactly_one_whole_batch() {
    let sent = uniform(2, 10);
    for cut in 0..sent.len() {
        assert_eq!(refusal(sent.slice(..cut), &RULES), (Invalid::Truncated, InvalidRecord));
    }
    assert_eq!(refusal(sent.repeat(2).into(), &RULES), (Invalid::SeveralBatches, InvalidRecord));
}

#[test]
fn the_size_limit_is_inclusive() {
    let sent = uniform(2, 10);
    let limit = |max_batch_bytes| Rules { max_batch_bytes, ..RULES };
    assert!(check(sent.clone(), &limit(sent.len()), NOW).is_ok());
    assert_eq!(refusal(sent.clone(), &limit(sent.len() - 1)).1, MessageTooLarge);
}

#[test]
fn the_header_must_count_the_records_truly() {
    for (count, last_delta) in [(3, 5), (2, 1), (4, 3), (0, -1), (i32::MIN, 0), (i32::MAX, 2)] {
        let sent = patched(&uniform(3, 10), RECORD_COUNT, &i32::to_be_bytes(count));
        let sent = patched(&sent, LAST_OFFSET_DELTA, &i32::to_be_bytes(last_delta));
        assert_eq!(refusal(sent, &RULES), (Invalid::Count, InvalidRecord));
    }
    let empty = patched(&uniform(1, 1)[..HEADER_LEN], RECORD_COUNT, &[0; 4]);
    assert_eq!(refusal(patched(&empty, LAST_OFFSET_DELTA, &[0xff; 4]), &RULES).0, Invalid::Count);
}

#[test]
fn malformed_records_are_named() {
    let sent = |record: &[u8]| with_body(&dated(&[NOW.0]), Compression::None, record);
    assert!(check(sent(&[12, 0, 0, 0, 1, 1, 0]), &RULES, NOW).is_ok());
    for (flaw, record) in [
        ("longer than the batch", &[14, 0, 0, 0, 1, 1, 0][..]),
        ("longer than its fields", &[14, 0, 0, 0, 1, 1, 0, 0]),
        ("negative length", &[1, 0, 0, 0, 1, 1, 0]),
        ("endless length", &[0xff; 7]),
        ("key length below -1", &[12, 0, 0, 0, 3, 1, 0]),
        ("value past the record", &[12, 0, 0, 0, 1, 4, 0]),
        ("negative header count", &[12, 0, 0, 0, 1, 1, 1]),
        ("null header key", &[16, 0, 0, 0, 1, 1, 2, 1, 1]),
    ] {
        assert_eq!(refusal(sent(record), &RULES), (Invalid::Record(0), InvalidRecord), "{flaw}");
    }
    assert_eq!(refusal(sent(&[12, 0, 0, 2, 1, 1, 0]), &RULES).0, Invalid::OffsetDelta(0));
}

#[test]
fn a_client_cannot_write_a_control_batch() {
    let sent = patched(&uniform(1, 1), FLAGS, &[0x30]);
    assert_eq!(refusal(sent, &RULES), (Invalid::Control, InvalidRecord));
}

#[test]
fn a_producer_id_needs_an_epoch_and_a_sequence() {
    for (epoch, sequence) in [(-1, 0), (0, -1)] {
        let mut builder = BatchBuilder::new();
        builder.producer(ProducerId(1), epoch, sequence);
        builder.push(NOW, None, None);
        assert_eq!(refusal(builder.finish().to_bytes(), &RULES).0, Invalid::Sequence);
    }
}

#[test]
fn a_compacted_topic_needs_keys() {
    let rules = Rules { keys: Keys::Required, ..RULES };
    let mut builder = BatchBuilder::new();
    builder.push(NOW, Some(b""), None);
    assert!(check(builder.clone().finish().to_bytes(), &rules, NOW).is_ok());
    builder.push(NOW, None, Some(b"value"));
    let sent = builder.finish().to_bytes();
    assert_eq!(refusal(sent, &rules), (Invalid::MissingKey(1), InvalidRecord));
}

#[test]
fn timestamps_must_lie_near_the_brokers_clock() {
    let timestamps = Timestamps::Create { before_max_ms: 10, after_max_ms: 20 };
    let rules = Rules { timestamps, ..RULES };
    assert!(check(dated(&[NOW.0 - 10, NOW.0 + 20, -1]), &rules, NOW).is_ok());
    for stray in [NOW.0 - 11, NOW.0 + 21, i64::MIN, i64::MAX] {
        assert_eq!(refusal(dated(&[NOW.0, stray]), &rules).1, InvalidTimestamp);
    }
}

#[test]
fn a_missing_or_false_max_timestamp_is_recomputed() {
    let honest = dated(&[5, 9, 7]);
    for stated in [-1, 5, i64::MAX] {
        let sent = patched(&honest, MAX_TIMESTAMP, &stated.to_be_bytes());
        assert_eq!(check(sent, &RULES, NOW).unwrap().to_bytes(), honest);
    }
}

#[test]
fn log_append_time_redates_every_record() {
    let rules = Rules { timestamps: Timestamps::LogAppend, ..RULES };
    let checked = check(dated(&[5, i64::MAX]), &rules, NOW).unwrap();
    let stored = checked.to_bytes();
    assert_eq!(checked.log_append_time(), Some(NOW));
    assert!(Batch::parse(&stored).unwrap().has_valid_crc());
    assert_eq!(records(&stored).iter().map(|record| record.1).collect::<Vec<_>>(), [NOW, NOW]);
    assert_eq!(refusal(stored, &RULES), (Invalid::TimestampType, InvalidTimestamp));
}
