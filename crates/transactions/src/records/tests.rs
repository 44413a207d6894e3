//! Stored records must stay readable, by later releases and by Kafka's tools.

use carril_wire::TopicId;

use super::*;

const KEY: &str = "0000 0004 74696c6c";
const EMPTY: &str =
    "0001 0000000000000007 0003 00002710 00 00 0000000000000002 ffffffffffffffff 00";
const ONGOING: &str = "0001 0000000000000007 0003 00002710 01 02 0274 03 00000000 00000005 00 \
                       0000000000000002 0000000000000001 00";
const ROTATING: &str = "0001 0000000000000006 7fff 00002710 02 02 0274 03 00000000 00000005 00 \
                        0000000000000002 0000000000000001 \
                        03 01 08 0000000000000007 02 02 0002 904e 02 7ffe";
const ROTATED: &str = "0001 0000000000000007 0000 00002710 04 01 0000000000000002 0000000000000001 \
                       03 00 08 0000000000000006 02 02 0002 904e 02 7ffe";
const TIMED_OUT: &str = "0001 0000000000000007 0003 00002710 05 01 0000000000000002 0000000000000001 \
                       02 02 02 0002 914e 00";

/// A cluster with the one topic `t`.
struct OneTopic(TopicId);

impl Cluster for OneTopic {
    fn topic_id(&self, name: &str) -> Option<TopicId> {
        (name == "t").then_some(self.0)
    }

    fn topic_name(&self, topic: TopicId) -> Option<&str> {
        (topic == self.0).then_some("t")
    }

    fn fresh_producer_id(&self) -> Option<ProducerId> {
        None
    }
}

fn cluster() -> OneTopic {
    OneTopic(TopicId::random(&mut fastrand::Rng::with_seed(1)))
}

fn bytes_of(golden: &str) -> Vec<u8> {
    let digits = golden.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn samples() -> [(Transactor, &'static str); 5] {
    let producer = |id, epoch| Producer { id: ProducerId(id), epoch };
    let partitions = || [0, 5].map(|index| PartitionId { topic: cluster().0, index }).into();
    let plain = |phase: Phase| Transactor {
        producer: producer(7, 3),
        previous: None,
        timeout: Duration::from_secs(10),
        began: (phase != Phase::Empty).then_some(Timestamp(1)),
        updated: Timestamp(2),
        phase,
    };
    let previous = Some(producer(6, i16::MAX - 1));
    let rotated = |phase| Transactor { producer: producer(7, 0), previous, ..plain(phase) };
    let commit = Outcome::Asked(Ending::Commit, Dialect::V2);
    [
        (plain(Phase::Empty), EMPTY),
        (plain(Phase::Ongoing(partitions())), ONGOING),
        (rotated(Phase::Preparing(commit, partitions())), ROTATING),
        (rotated(Phase::Complete(commit)), ROTATED),
        (plain(Phase::Complete(Outcome::Imposed)), TIMED_OUT),
    ]
}

#[test]
fn records_have_kafkas_bytes_and_read_back() {
    for (transactor, golden) in samples() {
        let (key, value) = (bytes_of(KEY), bytes_of(golden));
        assert_eq!(read_key(&key), Ok(Some("till")));
        assert_eq!(read_value(&value, &cluster()).as_ref(), Ok(&transactor));
        let golden = Record { key: key.into(), value: Some(value.into()) };
        assert_eq!(write("till", &transactor, &cluster()), golden);
    }
}

#[test]
fn unknown_types_are_skipped_and_unknown_versions_refused() {
    assert_eq!(read_key(&[0, 9, 1]), Ok(None));
    assert_eq!(read_value(&[0, 2], &cluster()), Err(BadRecord::Version(2)));
}

#[test]
fn a_cut_record_is_refused_and_a_damaged_one_causes_no_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    for whole in samples().map(|(_, golden)| bytes_of(golden)) {
        for at in 0..whole.len() {
            assert_eq!(read_value(&whole[..at], &cluster()), Err(BadRecord::Truncated));
            let mut damaged = whole.clone();
            damaged[at] ^= rng.u8(1..);
            _ = read_value(&damaged, &cluster());
        }
    }
}
