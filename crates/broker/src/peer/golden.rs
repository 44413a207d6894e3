//! Nodes of different releases talk to one another, so these bytes must never change.

use std::time::Duration;

use bytes::Bytes;
use carril_controller::{AllocateProducerIds, Outcome, Register};
use carril_load::{Backlog, Heat, Key, KeyShare, LoadReport, PartitionLoad, Rate};
use carril_metadata::{Decision, Effect, Node, NodeState, Subject, Verdict};
use carril_wire::{
    BadId, EpochEnd, ErrorCode, LeaderEpoch, NodeId, Offset, PartitionId, Refusal, Timestamp,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

use super::frame::{FrameReader, decode, encode, write_frame};
use super::handshake::{Hello, Welcome, greet, welcome};
use super::question::*;
use super::{Party, Purpose};
use crate::{
    GroupOutlook, HotTopics, MemberLoad, QuorumMember, QuorumReport, Rates, Stream, VoterChange,
};

const NODE: NodeId = NodeId(1);
const HELLO: &str = "43 52 52 4c 00 01 00 03 00 00 00 26 00 00 00 00 01 ID 02 ID 04 01";
const WELCOME: &str = "00 00 00 26 00 00 00 00 00 03 01 ID 04 ID";
const OLD_WELCOME: &str = "00 00 00 26 00 00 00 00 00 01 01 ID 04 ID";
const RATE: Rate = Rate { records: 1.0, bytes: 2.0, requests: 0.5 };
const RATE_BYTES: &str = "00 00 80 3f 00 00 00 40 00 00 00 3f";
const NO_RATE_BYTES: &str = "00 00 00 00 00 00 00 00 00 00 00 00";

impl Stream for DuplexStream {
    fn adopt(self: Box<Self>) -> std::io::Result<Box<dyn Stream>> {
        Ok(self)
    }
}

/// Sixteen bytes of 0xff, written as `ID` in the golden text.
pub(crate) fn id<T: std::str::FromStr<Err = BadId>>() -> T {
    "_____________________w".parse().unwrap()
}

fn bytes_of(golden: &str) -> Vec<u8> {
    let golden = golden.replace("ID", &format!("10{}", " ff".repeat(16)));
    golden.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

#[track_caller]
pub(crate) fn check<T: Serialize + DeserializeOwned>(value: T, golden: &str) {
    let golden = bytes_of(golden);
    assert_eq!(encode(&value)[..], golden);
    assert_eq!(encode(&decode::<T>(&golden).unwrap())[..], golden);
}

#[track_caller]
fn exchange<Q: Question>(question: Q, asked: &str, answer: Q::Answer, answered: &str) {
    check::<Request>(question.into(), asked);
    check(answer, answered);
}

fn party(node: i32) -> Party {
    Party { cluster: Some(id()), node: NodeId(node), incarnation: id() }
}

/// Runs one side against a peer that sends `heard`. Returns its outcome and all that it said.
async fn converse<T>(
    heard: &str,
    side: impl AsyncFnOnce(&mut Box<dyn Stream>) -> T,
) -> (T, Vec<u8>) {
    let (ours, mut theirs) = duplex(1024);
    theirs.write_all(&bytes_of(heard)).await.unwrap();
    let (mut stream, mut said): (Box<dyn Stream>, _) = (Box::new(ours), Vec::new());
    let outcome = side(&mut stream).await;
    drop(stream);
    theirs.read_to_end(&mut said).await.unwrap();
    (outcome, said)
}

#[tokio::test]
async fn the_handshake_keeps_its_bytes() {
    let hello = Hello { from: party(1), to: NodeId(2), purpose: Purpose::Control };
    let greeted = converse(WELCOME, async |stream| greet(stream, hello).await.unwrap()).await;
    assert_eq!(greeted, (Welcome { version: 3, party: party(2) }, bytes_of(HELLO)));
    let welcomed = converse(HELLO, async |stream| welcome(stream, party(2)).await.unwrap()).await;
    assert_eq!(welcomed, ((hello, 3), bytes_of(WELCOME)));
    check([Purpose::Probe, Purpose::Control, Purpose::InSync, Purpose::CatchUp], "00 01 02 03");
}

#[tokio::test]
async fn a_refused_handshake_keeps_its_bytes() {
    let (_, said) = converse(HELLO, async |stream| welcome(stream, party(3)).await).await;
    assert_eq!(said, b"\0\0\0\x2c\0\0\0\0\x01\x2anode 1 expected node 2, but this is node 3");
}

#[tokio::test]
async fn a_later_release_that_still_speaks_this_version_is_welcomed_in_it() {
    let hello = HELLO.replacen("00 01 00 03", "00 01 00 07", 1);
    let (_, said) = converse(&hello, async |stream| welcome(stream, party(2)).await).await;
    assert_eq!(said, bytes_of(WELCOME));
}

#[tokio::test]
async fn a_release_of_the_first_protocol_is_understood_both_ways() {
    let old_hello = HELLO.replacen("00 01 00 03", "00 01 00 01", 1);
    let (heard, said) =
        converse(&old_hello, async |stream| welcome(stream, party(2)).await.unwrap()).await;
    assert_eq!((heard.1, said), (1, bytes_of(OLD_WELCOME)));
    let (greeted, _) = converse(OLD_WELCOME, async |stream| greet(stream, heard.0).await).await;
    assert_eq!(greeted.unwrap().version, 1);
}

#[tokio::test]
async fn a_frame_keeps_its_bytes() {
    let (golden, payload) = ("00 00 00 02 00 00 00 02 ac 02 61 62", ["a".into(), "b".into()]);
    let (read, written) = converse(golden, async |stream| {
        write_frame(stream, &300_u64, &payload).await.unwrap();
        FrameReader::default().read::<u64>(stream, 4).await.unwrap()
    })
    .await;
    assert_eq!((read, written), ((300, Bytes::from("ab")), bytes_of(golden)));
}

#[test]
fn questions_of_a_session_keep_their_bytes() {
    exchange(Ping, "00", (), "");
    exchange(Raft("a".into()), "01 01 61", Some("b".into()), "01 01 62");
    let (listeners, state, incarnation) = (Vec::new(), NodeState::Active, id());
    let node =
        Node { id: NODE, incarnation, directory: id(), listeners, peer: None, rack: None, state };
    let (enrol, refusal) =
        (Enrol(Register { node, previous: None }), Refusal::new(ErrorCode::RequestTimedOut, "a"));
    exchange(enrol, "02 02 ID ID 00 00 00 00 00", Err(refusal), "01 0e 01 61");
    let known = Registration { version: 5, incarnation: Some(id()) };
    exchange(Beat { node: NODE, incarnation }, "03 02 ID", Some(known), "01 05 01 ID");
    let decisions = Decisions { version: 5, outcomes: vec![Ok(Outcome::Fence(()))] };
    let decide = Decide(vec![AllocateProducerIds.into()]);
    exchange(decide, "04 01 01", Some(Ok(decisions)), "01 00 05 01 00 03");
    exchange(Reach(5), "05 05", (), "");
}

#[test]
fn questions_about_logs_keep_their_bytes() {
    let partitions = vec![PartitionId { topic: id(), index: 2 }];
    let ends = vec![Some(vec![EpochEnd { epoch: Some(LeaderEpoch(3)), end: Offset(4) }])];
    let positions = Positions { version: 5, partitions: partitions.clone() };
    exchange(positions, "06 05 01 ID 04", (id(), ends), "ID 01 01 01 01 06 08");
    exchange(PrepareHandover(partitions.clone()), "10 01 ID 04", true, "01");
    exchange(Watermarks(partitions), "07 01 ID 04", vec![Some(Offset(4)), None], "02 01 08 00");
}

#[test]
fn questions_about_the_quorum_keep_their_bytes() {
    let silence = Some(Duration::new(6, 7));
    let voters = vec![QuorumMember { node: NODE, directory: id(), end: Some(5), silence }];
    let report = QuorumReport { leader: NODE, term: 3, committed: 4, voters, learners: Vec::new() };
    exchange(DescribeQuorum, "08", Some(report), "01 02 03 04 01 02 ID 01 05 01 06 07 00");
    exchange(VoterChange { add: Some(NODE), remove: None }, "09 01 02 00", Some(Ok(())), "01 00");
}

#[test]
fn questions_about_plans_keep_their_bytes() {
    let decision = Decision {
        at: Timestamp(1),
        subject: Subject::Nodes,
        verdict: Verdict::Abstain,
        cause: "a".into(),
        reason: "b".into(),
        moves: Vec::new(),
        unlisted_moves: 3,
        effect: Effect { measure: "c".into(), before: 0.002.into(), predicted: 0.003.into() },
        measured: None,
    };
    let decided = "02 00 02 01 61 01 62 00 03 01 63 04 06 00";
    exchange(NodeOutlook, "0a", Some(decision.clone()), &format!("01 {decided}"));
    let (member_id, client_id) = ("m".into(), "c".into());
    let members = vec![MemberLoad {
        member_id,
        client_id,
        partitions: 2,
        arrivals: 1.0,
        consumed: 2.0,
        lag: 3,
    }];
    let group = GroupOutlook { group_id: "g".into(), is_covered: true, members, decision };
    let answered = format!("01 01 67 01 01 01 6d 01 63 02 00 00 80 3f 00 00 00 40 03 {decided}");
    exchange(GroupOutlooks(5), "0b 05", vec![group], &answered);
}

#[test]
fn questions_about_load_keep_their_bytes() {
    let (id, written, read) = (PartitionId { topic: id(), index: 2 }, RATE, Rate::default());
    let partitions = vec![PartitionLoad { id, written, read, size: 5, is_measured: true }];
    let report = LoadReport { partitions, disk_total: 7, disk_free: 6 };
    let rates = format!("{RATE_BYTES} {NO_RATE_BYTES}");
    exchange(ReportLoad, "0c", Some(report), &format!("01 01 ID 04 {rates} 05 01 07 06"));
    let (start, watermark, age) = (Offset(1), Offset(4), Duration::new(6, 7));
    let backlog = Backlog { start, watermark, arrivals: Some(2.0), age, top_key_share: 0.5 };
    let answered = "02 01 02 08 01 00 00 00 40 06 07 00 00 00 3f 00";
    exchange(
        Backlogs(vec![(id, Offset(3))]),
        "0d 01 ID 04 06",
        vec![Some(backlog), None],
        answered,
    );
    exchange(LedTraffic, "0e", Rates { written, read }, &rates);
}

#[test]
fn questions_about_hot_keys_keep_their_bytes() {
    let keys = vec![KeyShare { key: Key::Whole("k".into()), of_records: 1.0, of_bytes: 0.5 }];
    let heat = Heat { id: PartitionId { topic: id(), index: 2 }, written: RATE, keys };
    let answered = format!("01 ID 04 {RATE_BYTES} 01 00 01 6b 00 00 80 3f 00 00 00 3f");
    exchange(HotTopics::Ordinary, "0f 00", vec![heat], &answered);
    exchange(HotTopics::Only(id()), "0f 01 ID", Vec::new(), "00");
    check([Key::Cut { hash: 5, start: "k".into() }, Key::Hashed(6)], "01 05 01 6b 02 06");
}
