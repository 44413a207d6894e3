//! Golden bytes, all written by the record classes of Apache Kafka 4.4.

use super::*;

const OFFSET_KEY_BYTES: &str = "0001 000167 000174 00000003";
const GROUP_KEY_BYTES: &str = "0002 000167";
const OFFSET_VALUES: [&str; 5] = [
    "0000 000000000000002a 00016d 00000000000003e8",
    "0001 000000000000002a 00016d 00000000000003e8 00000000000007d0",
    "0002 000000000000002a 00016d 00000000000003e8",
    "0003 000000000000002a 00000007 00016d 00000000000003e8",
    "0004 000000000000002a 00000007 026d 00000000000003e8 010010 00000000000000000000000000000009",
];
const GROUP_VALUES: [&str; 5] = [
    "0000 0008636f6e73756d6572 00000005 000572616e6765 000161
     00000001 000161 000163 00022f68 00002710 000000020102 0000000103",
    "0001 0008636f6e73756d6572 00000005 000572616e6765 000161
     00000001 000161 000163 00022f68 0000ea60 00002710 000000020102 0000000103",
    "0002 0008636f6e73756d6572 00000005 000572616e6765 000161 00000000000003e8
     00000001 000161 000163 00022f68 0000ea60 00002710 000000020102 0000000103",
    "0003 0008636f6e73756d6572 00000005 000572616e6765 000161 00000000000003e8
     00000001 000161 000169 000163 00022f68 0000ea60 00002710 000000020102 0000000103",
    "0004 09636f6e73756d6572 00000005 0672616e6765 0261 00000000000003e8
     02 0261 0269 0263 032f68 0000ea60 00002710 030102 0203 00 00",
];

pub(super) fn hex(text: &str) -> Bytes {
    let digits: String = text.split_whitespace().collect();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn offset_at(version: usize) -> StoredOffset {
    let leader_epoch = (version >= 3).then_some(LeaderEpoch(7));
    StoredOffset {
        position: Position { offset: Offset(42), leader_epoch, metadata: "m".into() },
        topic_id: (version >= 4).then_some(TopicId(Uuid::from_u128(9))),
        committed_at: Timestamp(1000),
        expires_at: (version == 1).then_some(Timestamp(2000)),
    }
}

fn group_at(version: usize) -> StoredGroup {
    let member = StoredMember {
        identity: Identity {
            member_id: "a".into(),
            instance_id: (version >= 3).then(|| "i".into()),
        },
        client: Client { id: "c".into(), host: "/h".into(), user: None },
        rebalance_timeout: Duration::from_secs(if version >= 1 { 60 } else { 10 }),
        session_timeout: Duration::from_secs(10),
        subscription: hex("0102"),
        assignment: hex("03"),
    };
    StoredGroup {
        protocol_type: "consumer".into(),
        generation: 5,
        protocol_name: Some("range".into()),
        leader: Some("a".into()),
        written_at: (version >= 2).then_some(Timestamp(1000)),
        members: vec![member],
    }
}

fn samples() -> impl Iterator<Item = (Bytes, Bytes)> {
    let offsets = OFFSET_VALUES.map(|value| (hex(OFFSET_KEY_BYTES), hex(value)));
    offsets.into_iter().chain(GROUP_VALUES.map(|value| (hex(GROUP_KEY_BYTES), hex(value))))
}

#[test]
fn every_version_is_read() {
    for version in 0..=4 {
        let stored = Some(offset_at(version));
        assert_eq!(
            read(&hex(OFFSET_KEY_BYTES), Some(&hex(OFFSET_VALUES[version]))),
            Ok(Some(("g", Change::Offset { topic: "t", partition: 3, stored })))
        );
        assert_eq!(
            read(&hex(GROUP_KEY_BYTES), Some(&hex(GROUP_VALUES[version]))),
            Ok(Some(("g", Change::Membership(Some(group_at(version))))))
        );
    }
}

#[test]
fn records_are_written_as_kafka_writes_them() {
    let golden = |key, value| Record { key: hex(key), value: Some(hex(value)) };
    for version in [1, 4] {
        let written = offset("g", "t", 3, Some(&offset_at(version)));
        assert_eq!(written, golden(OFFSET_KEY_BYTES, OFFSET_VALUES[version]));
    }
    assert_eq!(group("g", Some(&group_at(3))), golden(GROUP_KEY_BYTES, GROUP_VALUES[3]));
}

#[test]
fn the_longest_metadata_comes_back() {
    for mut stored in [offset_at(1), offset_at(4)] {
        stored.position.metadata = "x".repeat(MAX_STRING_BYTES);
        assert_eq!(read_offset(&write_offset(&stored)), Ok(stored));
    }
}

#[test]
fn unknown_types_are_skipped_and_unknown_versions_named() {
    assert_eq!(read(&hex("0004 0267"), Some(b"anything")), Ok(None));
    assert_eq!(read(&hex(GROUP_KEY_BYTES), Some(&hex("0005"))), Err(BadRecord::Version(5)));
}

#[test]
fn a_cut_record_is_an_error() {
    for (key, value) in samples() {
        // The last byte of a compact group is its empty list of tags, which nothing reads.
        for length in 0..value.len() - 1 {
            assert_eq!(read(&key, Some(&value[..length])), Err(BadRecord::Truncated));
        }
        assert_eq!(read(&key[..key.len() - 1], Some(&value)), Err(BadRecord::Truncated));
    }
}

#[test]
fn a_damaged_record_is_refused_or_can_be_written_again() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (key, value) in samples() {
        for _ in 0..2_000 {
            let mut damaged = value.to_vec();
            damaged[rng.usize(..value.len())] = rng.u8(..);
            if let Ok(Some((_, Change::Membership(Some(stored))))) = read(&key, Some(&damaged)) {
                assert_eq!(read_group(&write_group(&stored)), Ok(stored));
            }
        }
    }
}
