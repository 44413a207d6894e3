//! The stored bytes. A data directory outlives a release, so these must never change.

use carril_metadata::{
    BadMetadata, Change, Duty, Image, Listener, Measurement, Node, NodeState, Partition, Record,
    Resource, Verdict,
};
use carril_wire::{
    ClusterId, DirectoryId, Incarnation, LeaderEpoch, NodeId, PartitionId, ProducerId, Timestamp,
    TopicId,
};
use uuid::Uuid;

use crate::history::decision;
use crate::overrides;

const CHANGE: &str = "\
    01000e\
    0010cccccccccccccccccccccccccccccccc\
    010210111111111111111111111111111111111022222222222222222222222222222222\
    01014c01618447010162854701017200\
    010410111111111111111111111111111111111022222222222222222222222222222222\
    01014c01618447010162854701017201\
    010410111111111111111111111111111111111022222222222222222222222222222222\
    01014c01618447010162854701017202\
    0204\
    0310aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa046b657074\
    0510aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa0002020401060108010a010c0e1001120114\
    0310bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb04676f6e65\
    0510bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb00000000000000000000\
    0410bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb\
    06000101630131\
    06010201016e0132\
    060210aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa0101740133\
    07d00f";

const SNAPSHOT: &str = "\
    0101\
    0110cccccccccccccccccccccccccccccccc\
    01020210111111111111111111111111111111111022222222222222222222222222222222\
    01014c01618447010162854701017200\
    0110aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa10aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\
    046b65707401017401330102020401060108010a010c0e1001120114\
    01046b65707410aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\
    01\
    0110bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb0110bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb\
    02000101630131010201016e0132\
    d00f\
    02";

const NEWER_CHANGE: &str = "\
    020106\
    0801670101670134\
    09020100\
    09020101\
    0a10aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa000105\
    0b050201016702016301720102017404016601740177030165020400\
    0c050c0e";

const ANNEX: &str = "\
    04\
    0801670101670134\
    09020101\
    0a10aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa000105\
    0b0502010167020163017201020174040166017401770301650204010c0e";

/// Every kind of record of format 1, with a different value in each field.
fn change() -> Change {
    let id = |byte| Uuid::from_bytes([byte; 16]);
    let (kept, deleted) = (TopicId(id(0xaa)), TopicId(id(0xbb)));
    let node = |number, state| {
        Record::Node(Node {
            id: NodeId(number),
            incarnation: Incarnation(id(0x11)),
            directory: DirectoryId(id(0x22)),
            listeners: vec![Listener { name: "L".into(), address: "a:9092".parse().unwrap() }],
            peer: "b:9093".parse().ok(),
            rack: Some("r".into()),
            state,
        })
    };
    let partition = Partition {
        replicas: vec![NodeId(1), NodeId(2)],
        isr: vec![NodeId(3)],
        eligible: vec![NodeId(4)],
        last_known: vec![NodeId(5)],
        leader: Some(NodeId(6)),
        leader_epoch: LeaderEpoch(7),
        partition_epoch: 8,
        adding: vec![NodeId(9)],
        removing: vec![NodeId(10)],
    };
    let records = vec![
        Record::Founded(ClusterId(id(0xcc))),
        node(1, NodeState::Active),
        node(2, NodeState::Stopping),
        node(2, NodeState::Fenced),
        Record::NodeRemoved(NodeId(2)),
        Record::TopicCreated(kept, "kept".into()),
        Record::Partition(PartitionId { topic: kept, index: 0 }, partition),
        Record::TopicCreated(deleted, "gone".into()),
        Record::Partition(PartitionId { topic: deleted, index: 0 }, Partition::default()),
        Record::TopicDeleted(deleted),
        Record::Overrides(Resource::Cluster, overrides(&[("c", "1")])),
        Record::Overrides(Resource::Node(NodeId(1)), overrides(&[("n", "2")])),
        Record::Overrides(Resource::Topic(kept), overrides(&[("t", "3")])),
        Record::ProducerIds(ProducerId(1000)),
    ];
    Change { based_on: 0, records }
}

/// Every kind of record that format 2 adds.
fn newer_records() -> Vec<Record> {
    let partition = PartitionId { topic: TopicId(Uuid::from_bytes([0xaa; 16])), index: 0 };
    vec![
        Record::GroupOverrides("g".into(), overrides(&[("g", "4")])),
        Record::Duty(NodeId(1), Some(Duty::Fill)),
        Record::Duty(NodeId(1), Some(Duty::Drain)),
        Record::Moving(partition, Some(5)),
        Record::Decided(5, Box::new(decision(Verdict::Abstain, "r"))),
        Record::Measured(5, Measurement { at: Timestamp(6), value: 0.007.into() }),
    ]
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn a_change_keeps_its_bytes() {
    let bytes = change().encode();
    assert_eq!(hex(&bytes), CHANGE);
    assert_eq!(Change::decode(&bytes).unwrap(), change());
}

#[test]
fn a_snapshot_keeps_its_bytes() {
    let mut image = Image::default();
    image.commit(change());
    let bytes = image.encode();
    assert_eq!(hex(&bytes), SNAPSHOT);
    assert_eq!(Image::decode(&bytes).unwrap(), image);
}

#[test]
fn only_a_change_with_newer_records_is_in_format_2() {
    let change = Change { based_on: 1, records: newer_records() };
    assert_eq!(hex(&change.encode()), NEWER_CHANGE);
    assert_eq!(Change::decode(&change.encode()).unwrap(), change);
}

#[test]
fn a_snapshot_with_newer_facts_is_the_old_one_followed_by_their_records() {
    let mut image = Image::default();
    image.commit(change());
    newer_records().into_iter().for_each(|record| image.apply(record));
    assert_eq!(hex(&image.encode()), format!("02{}{ANNEX}", &SNAPSHOT[2..]));
    assert_eq!(Image::decode(&image.encode()).unwrap(), image);
}

#[test]
fn a_newer_format_is_refused_by_its_number() {
    let mut bytes = change().encode();
    bytes[0] = 4;
    assert!(matches!(Change::decode(&bytes), Err(BadMetadata::Format(4))));
}

#[test]
fn bytes_that_are_cut_short_are_refused() {
    let mut image = Image::default();
    image.commit(change());
    let (change, snapshot) = (change().encode(), image.encode());
    assert!((0..change.len()).all(|len| Change::decode(&change[..len]).is_err()));
    assert!((0..snapshot.len()).all(|len| Image::decode(&snapshot[..len]).is_err()));
}
