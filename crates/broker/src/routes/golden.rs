//! Nodes of different releases talk to one another, so these bytes must never change.

use bytes::Bytes;
use carril_load::Key;
use carril_wire::{LeaderEpoch, Offset};

use super::delivery::{Load, Sender};
use super::offsets::{Answer, Noted};
use super::report::WorkerReport;
use super::*;
use crate::peer::golden::{check, id};

#[test]
fn appends_keep_their_bytes() {
    let sender = Sender { target: id(), index: 1, epoch: LeaderEpoch(2), era: 3 };
    let loads = vec![Load { lane: 4, mark: Offset(5), batches: vec![Bytes::from_static(b"b")] }];
    check(AppendRouted { sender, loads }, "ID 02 04 03 01 04 0a 01 01 62");
    check::<RoutedAppended>(Ok(vec![(4, Offset(6))]), "00 01 04 0c");
}

#[test]
fn commits_keep_their_bytes() {
    let (group, topic) = (|| String::from("g"), || String::from("t"));
    let offsets = || [(1, Noted { offset: Offset(2), note: "n".into() })].into();
    let commit = CommitRouted::Commit { group: group(), topic: topic(), offsets: offsets() };
    check(commit, "00 01 67 01 74 01 02 04 01 6e");
    let fetch = CommitRouted::Fetch { group: group(), topic: topic(), index: Some(1) };
    check(fetch, "01 01 67 01 74 01 02");
    check(CommitRouted::Delete { group: group() }, "02 01 67");
    check::<RoutedCommitted>(Ok(Answer::Done), "00 00");
    check::<RoutedCommitted>(Ok(Answer::Offsets(offsets())), "00 01 01 02 04 01 6e");
}

#[test]
fn reports_keep_their_bytes() {
    check(ReportRoutes::Workers(Some(id())), "00 01 ID");
    let report = WorkerReport {
        target: id(),
        index: 1,
        progress: Some(Progress { offset: Offset(2), end: Offset(3), rate: 1.0 }),
        hindrance: Some("h".into()),
        keys: [(4, (Key::Hashed(4), 2.0))].into(),
    };
    let golden = "00 01 ID 02 01 04 06 00 00 80 3f 01 01 68 01 04 02 04 00 00 00 40";
    check(RoutesReported::Workers(vec![report]), golden);
}
