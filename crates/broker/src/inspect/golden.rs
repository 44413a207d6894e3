//! Nodes of different releases talk to one another, so these bytes must never change.

use bytes::Bytes;
use carril_wire::{Offset, PartitionId, Timestamp};

use super::*;
use crate::Rates;
use crate::peer::golden::{check, id};
use crate::peer::question::Request;

const LAG: Lag = Lag { records: 7, seconds: 1.0 };
const LAG_BYTES: &str = "07 00 00 80 3f";

#[track_caller]
fn asks(question: impl Into<Request>, golden: &str) {
    let request = question.into();
    assert_eq!(request.protocol(), 3);
    check(request, golden);
}

fn partition() -> PartitionId {
    PartitionId { topic: id(), index: 1 }
}

#[test]
fn figures_keep_their_bytes() {
    let (rates, none) = (Rates::default(), "00 ".repeat(24));
    asks(ReportNode, "17");
    let disk = Some((2, 3));
    let node = NodeFigures { version: "v".into(), rates, size: 1, disk, damaged_replicas: 4 };
    check(node, &format!("01 76 {none} 01 01 02 03 04"));
    asks(ReportTopics, "18");
    check(TopicFigures { partitions: 1, size: 2, offsets: 3, rates }, &format!("01 02 03 {none}"));
    asks(ReportPartitions(id()), "19 ID");
    let [start, stable, watermark] = [1, 2, 3].map(Offset);
    let figures = PartitionFigures { start, stable, watermark, size: 5, rates };
    check(figures, &format!("02 04 06 05 {none}"));
}

#[test]
fn settings_keep_their_bytes() {
    asks(ReportSettings, "1a");
    let setting = ShownSetting {
        name: "n".into(),
        value: Some("v".into()),
        source: "s".into(),
        value_type: "t".into(),
        is_read_only: true,
        is_secret: false,
        documentation: "d".into(),
    };
    check(setting, "01 6e 01 01 76 01 73 01 74 01 00 01 64");
}

#[test]
fn pages_keep_their_bytes() {
    let starts =
        [Start::Earliest, Start::Latest, Start::Offset(Offset(1)), Start::Time(Timestamp(2))];
    let scope = Scope { direction: Direction::Backward, records: 3, field_bytes: 4 };
    let browse = Browse { topic: id(), starts: (0..).zip(starts).collect(), scope };
    asks(browse, "1b ID 04 00 00 02 01 04 02 02 06 03 04 01 03 04");
    let field = || Clipped { bytes: Bytes::from_static(b"b"), size: 9 };
    let record = Shown {
        offset: Offset(5),
        timestamp: Timestamp(6),
        key: None,
        value: Some(field()),
        headers: vec![(field(), None)],
        unlisted_headers: 7,
    };
    let [start, end, from, reached] = [1, 2, 3, 4].map(Offset);
    let (bounds, trouble) = ((start, end), Some("t".into()));
    let page = Page { index: 0, bounds, from, reached, records: vec![record], trouble };
    check(page, "00 02 04 06 08 01 0a 0c 00 01 01 62 09 01 01 62 09 00 07 01 01 74");
}

#[test]
fn censuses_keep_their_bytes() {
    asks(CountGroups, "1c");
    let group = GroupFigures {
        group_id: "g".into(),
        state: "s".into(),
        group_type: "t".into(),
        members: 2,
        topics: vec![(id(), Some(LAG), 2.0)],
    };
    let golden = format!("01 01 67 01 73 01 74 02 01 ID 01 {LAG_BYTES} 00 00 00 40 01");
    check(Census { groups: vec![group], is_complete: true }, &golden);
}

#[test]
fn examinations_keep_their_bytes() {
    asks(ExamineGroup("g".into()), "1d 01 67");
    let [state, group_type, protocol_type, assignor] = ["a", "b", "c", "d"].map(String::from);
    let [member_id, client_id, host] = ["m", "c", "h"].map(String::from);
    let row = PartitionLag {
        id: partition(),
        owner: Some(0),
        committed: Some(Offset(2)),
        watermark: Some(Offset(3)),
        arrivals: None,
        consumed: 2.0,
        lag: Some(LAG),
    };
    let rebalance = Rebalance {
        began: Timestamp(1),
        ended: Some((Timestamp(2), 3)),
        cause: "c".into(),
        reason: "r".into(),
        member: Some(("m".into(), "c".into())),
    };
    let examined = Examined {
        coordinator: NodeId(1),
        state,
        group_type,
        protocol_type,
        assignor,
        members: vec![GroupMember { member_id, instance_id: None, client_id, host }],
        partitions: vec![row],
        lags: vec![LagPoint { at: Timestamp(4), lag: LAG }],
        rebalances: vec![rebalance],
    };
    let golden = format!(
        "02 01 61 01 62 01 63 01 64  01 01 6d 00 01 63 01 68 \
         01 ID 02 01 00 01 04 01 06 00 00 00 00 40 01 {LAG_BYTES}  01 08 {LAG_BYTES} \
         01 02 01 04 03 01 63 01 72 01 01 6d 01 63"
    );
    check(examined, &golden);
}

#[test]
fn resets_keep_their_bytes() {
    let offsets = [("t".to_owned(), [(1, Offset(2))].into())].into();
    asks(AlterGroup::Commit("g".into(), offsets), "1e 00 01 67 01 01 74 01 02 04");
    asks(AlterGroup::Delete("g".into()), "1e 01 01 67");
    asks(Locate { partitions: vec![partition()], time: Some(Timestamp(2)) }, "1f 01 ID 02 01 04");
    let located: <Locate as Question>::Answer = vec![(partition(), [1, 2, 3].map(Offset))];
    check(located, "01 ID 02 02 04 06");
}
