//! Golden bytes of consumer groups, written by the record classes of Apache Kafka 4.4.

use carril_wire::PartitionId;

use super::consumer::{self, *};
use super::tests::hex;
use super::*;
use crate::{PartitionSet, Protocol};

const TOPIC: &str = "00000000000000000000000000000009";

fn partition(index: i32) -> PartitionId {
    PartitionId { topic: TopicId(Uuid::from_u128(9)), index }
}

fn set<const N: usize>(indexes: [i32; N]) -> PartitionSet {
    indexes.map(partition).into()
}

fn golden(key: &str, value: &str) -> Record {
    Record { key: hex(key), value: Some(hex(&value.replace('T', TOPIC))) }
}

fn written(change: &ConsumerChange) -> Record {
    match change {
        ConsumerChange::Epoch(value) => epoch("g", *value),
        ConsumerChange::TargetEpoch(value) => target_epoch("g", *value),
        ConsumerChange::Profile(id, value) => profile("g", id, value.as_ref()),
        ConsumerChange::Target(id, value) => target("g", id, value.as_ref()),
        ConsumerChange::Holding(id, value) => holding("g", id, value.as_ref()),
    }
}

fn profiles() -> [Profile; 2] {
    let plain = Profile {
        client: Client { id: "c".into(), host: "/h".into(), user: None },
        topics: ["t".into()].into(),
        rebalance_timeout: Duration::from_secs(60),
        ..Profile::default()
    };
    let full = Profile {
        instance_id: Some("i".into()),
        rack: Some("r".into()),
        topics: ["t".into(), "u".into()].into(),
        pattern: "x.*".into(),
        assignor: Some("range".into()),
        ..plain.clone()
    };
    let protocols = vec![Protocol { name: "range".into(), metadata: hex("0102") }];
    let classic = Some(ClassicProfile { session_timeout: Duration::from_secs(10), protocols });
    [full, Profile { classic, ..plain }]
}

fn kafka_samples() -> Vec<(ConsumerChange<'static>, Record)> {
    let [full, classic] = profiles();
    let revoking = Holding {
        epoch: 4,
        previous_epoch: 3,
        progress: Progress::Revoking,
        assigned: [(partition(1), 2), (partition(2), 4)].into(),
        revoking: [(partition(3), 2)].into(),
    };
    vec![
        (
            ConsumerChange::Epoch(Some(Epoch { number: 5, emptied_at: None })),
            golden("0003 000167", "0000 00000005 00"),
        ),
        (ConsumerChange::TargetEpoch(Some(4)), golden("0006 000167", "0000 00000004 00")),
        (
            ConsumerChange::Profile("a", Some(full)),
            golden(
                "0005 000167 000161",
                "0000 0269 0272 0263 032f68 03 0274 0275 04782e2a 0000ea60 0672616e6765 00",
            ),
        ),
        (
            ConsumerChange::Profile("a", Some(classic)),
            golden(
                "0005 000167 000161",
                "0000 00 00 0263 032f68 02 0274 01 0000ea60 00
                 010011 01 00002710 02 0672616e6765 030102 00 00",
            ),
        ),
        (
            ConsumerChange::Target(
                "a",
                Some(Target { partitions: set([1, 2]), ..Target::default() }),
            ),
            golden("0007 000167 000161", "0000 02 T 03 00000001 00000002 00 00"),
        ),
        (
            ConsumerChange::Holding("a", Some(revoking)),
            golden(
                "0008 000167 000161",
                "0000 00000004 00000003 01 02 T 03 00000001 00000002 010009 03 00000002 00000004
                 02 T 02 00000003 010005 02 00000002 00",
            ),
        ),
    ]
}

/// With the tagged fields that Kafka does not have.
fn own_samples() -> Vec<(ConsumerChange<'static>, Record)> {
    let steered = Target { partitions: set([1]), received: set([1]), lent: set([2]) };
    vec![
        (
            ConsumerChange::Epoch(Some(Epoch { number: 5, emptied_at: Some(Timestamp(1000)) })),
            golden("0003 000167", "0000 00000005 01 904e08 00000000000003e8"),
        ),
        (
            ConsumerChange::Target("a", Some(steered)),
            golden(
                "0007 000167 000161",
                "0000 02 T 02 00000001 00 02 904e17 02 T 02 00000001 00 914e17 02 T 02 00000002 00",
            ),
        ),
    ]
}

fn samples() -> impl Iterator<Item = (ConsumerChange<'static>, Record)> {
    kafka_samples().into_iter().chain(own_samples())
}

#[track_caller]
fn assert_reads(record: &Record, change: ConsumerChange) {
    let found = super::read(&record.key, record.value.as_deref());
    assert_eq!(found, Ok(Some(("g", Change::Consumer(change)))));
}

#[test]
fn records_keep_their_bytes_and_come_back() {
    for (change, record) in samples() {
        assert_eq!(written(&change), record);
        assert_reads(&record, change);
    }
}

#[test]
fn tags_that_kafka_adds_or_leaves_out_do_no_harm() {
    let hashed = golden("0003 000167", "0000 00000005 010008 0000000000000007");
    assert_reads(&hashed, ConsumerChange::Epoch(Some(Epoch { number: 5, emptied_at: None })));
    let early = golden("0008 000167 000161", "0000 00000004 00000003 02 02 T 02 00000001 00 01 00");
    let holding = Holding {
        epoch: 4,
        previous_epoch: 3,
        progress: Progress::Waiting,
        assigned: [(partition(1), 4)].into(),
        revoking: consumer::Tenure::new(),
    };
    assert_reads(&early, ConsumerChange::Holding("a", Some(holding)));
}

#[test]
fn a_cut_or_newer_record_is_an_error() {
    for (_, Record { key, value }) in samples() {
        let value = value.unwrap();
        // An empty list of tags at the very end is not always read.
        for length in 0..value.len() - 1 {
            assert_eq!(super::read(&key, Some(&value[..length])), Err(BadRecord::Truncated));
        }
        assert_eq!(super::read(&key, Some(&hex("0001"))), Err(BadRecord::Version(1)));
    }
}

#[test]
fn a_damaged_record_is_refused_or_can_be_written_again() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (_, Record { key, value }) in samples() {
        for _ in 0..1_000 {
            let mut damaged = value.as_deref().unwrap().to_vec();
            let at = rng.usize(..damaged.len());
            damaged[at] = rng.u8(..);
            if let Ok(Some((_, Change::Consumer(change)))) = super::read(&key, Some(&damaged)) {
                assert_reads(&written(&change), change);
            }
        }
    }
}
