//! Entries and snapshots reach every member.

use std::path::Path;
use std::time::Duration;

use carril_disk::read_file;
use carril_quorum::{Failure, MAX_ENTRY_BYTES, ProposeError};
use futures_util::future::join_all;

use crate::cluster::{Cluster, LOG, bulky, until};

#[tokio::test(start_paused = true)]
async fn the_proposer_gets_the_machines_verdict_and_only_from_the_leader() {
    let cluster = Cluster::of(3, 1).await;
    assert_eq!(cluster.propose(0, "once").await, Ok(true));
    assert_eq!(cluster.propose(0, "once").await, Ok(false));
    assert_eq!(cluster.propose(1, "twice").await, Err(ProposeError::NotLeader));
    assert_eq!(cluster.converge().await, ["once"]);
    let caught_up = |node: usize| {
        let status = cluster.at(0).status();
        status.progress[&cluster.nodes[node].member].matched == Some(status.committed)
    };
    until("acknowledgements", || (0..3).all(caught_up)).await;
}

#[tokio::test(start_paused = true)]
async fn a_machines_error_stops_the_quorum_with_its_reason() {
    let cluster = Cluster::of(1, 1).await;
    assert_eq!(cluster.propose(0, "poison").await, Err(ProposeError::Stopped));
    assert_eq!(cluster.at(0).failure().await, Failure::Machine("poisoned".into()));
}

#[tokio::test(start_paused = true)]
async fn waiting_proposals_share_a_sync() {
    let mut cluster = Cluster::blank(1, 1);
    cluster.snapshot_every = 1000;
    cluster.start(0).await.unwrap().found().await.unwrap();
    *cluster.nodes[0].latency.lock() = Duration::from_millis(10);
    let before = cluster.nodes[0].disk.syncs();
    let verdicts = join_all((0..200).map(|entry| cluster.propose(0, entry))).await;
    assert_eq!(verdicts, [Ok(true); 200]);
    assert!(cluster.nodes[0].disk.syncs() - before <= 2);
}

#[tokio::test(start_paused = true)]
async fn a_member_behind_the_trimmed_log_gets_a_snapshot_in_pieces_and_keeps_it() {
    let mut cluster = Cluster::of(3, 1).await;
    cluster.kill(2);
    cluster.at(0).propose(bulky(7, 3 << 20)).await.unwrap();
    for entry in 0..60 {
        cluster.propose(0, entry).await.unwrap();
    }
    let log = || read_file(&cluster.nodes[0].disk, Path::new(LOG)).unwrap().unwrap();
    until("trimming", || log().len() < 1 << 20).await;
    cluster.start(2).await.unwrap();
    assert_eq!(cluster.converge().await.len(), 61);
    cluster.cut_power(2);
    cluster.isolate(2);
    cluster.start(2).await.unwrap();
    assert!(cluster.nodes[2].entries().len() >= 40);
}

#[tokio::test(start_paused = true)]
async fn the_largest_entries_travel_in_bounded_messages() {
    let mut cluster = Cluster::blank(2, 1);
    let leader = cluster.start(0).await.unwrap();
    leader.found().await.unwrap();
    assert_eq!(leader.propose(bulky(0, MAX_ENTRY_BYTES + 1)).await, Err(ProposeError::TooLarge));
    leader.propose(bulky(1, MAX_ENTRY_BYTES)).await.unwrap();
    leader.propose(bulky(2, MAX_ENTRY_BYTES / 2)).await.unwrap();
    cluster.start(1).await.unwrap();
    leader.add_learner(cluster.nodes[1].member).await.unwrap();
    assert_eq!(cluster.converge().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_log_of_few_but_large_entries_is_trimmed_too() {
    let cluster = Cluster::of(1, 1).await;
    for _ in 0..6 {
        cluster.at(0).propose(bulky(1, 11 << 20)).await.unwrap();
    }
    until("trimming", || cluster.nodes[0].disk.used() < 40 << 20).await;
}
