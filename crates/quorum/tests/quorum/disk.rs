//! Power cuts, damage, failed syncs and full disks.

use std::path::Path;
use std::time::Duration;

use carril_disk::{Disk, MemoryDisk, read_file};
use carril_quorum::{Failure, OpenError, ProposeError};
use tokio::time::sleep;

use crate::cluster::{Cluster, LOG, SNAPSHOT, bulky, until};

fn read(disk: &MemoryDisk, path: &str) -> Option<Vec<u8>> {
    read_file(disk, Path::new(path)).unwrap()
}

fn fill(disk: &MemoryDisk) {
    disk.limit_space(Some(0));
}

/// A stopped lone voter whose disk holds `entries` entries.
async fn stopped_with(entries: usize) -> Cluster {
    let cluster = Cluster::of(1, 1).await;
    for entry in 0..entries {
        cluster.propose(0, entry).await.unwrap();
    }
    cluster.at(0).shutdown().await;
    cluster
}

async fn assert_damaged(cluster: &mut Cluster, file: &str) {
    let before = read(&cluster.nodes[0].disk, file);
    match cluster.start(0).await {
        Err(OpenError::Damaged { path, .. }) => assert_eq!(path, Path::new(file)),
        other => panic!("damage went unnoticed: {:?}", other.err()),
    }
    assert!(read(&cluster.nodes[0].disk, file) == before, "the evidence was changed");
}

/// Runs a lone voter until its disk halts, and returns the entries that it acknowledged.
async fn run_until_halted(cluster: &mut Cluster, life: u32) -> Vec<String> {
    let mut acknowledged = Vec::new();
    let Ok(quorum) = cluster.start(0).await else { return acknowledged };
    if !quorum.is_founded() && quorum.found().await.is_err() {
        return acknowledged;
    }
    loop {
        // Long enough to span sectors, which a power cut keeps or loses one by one.
        let entry = format!("{life} {:700}", acknowledged.len());
        match cluster.propose(0, &entry).await {
            Ok(_) => acknowledged.push(entry),
            Err(_) => return acknowledged,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn acknowledged_entries_survive_a_crash_or_power_cut_at_any_step() {
    for steps in 0..45 {
        let mut cluster = Cluster::blank(1, steps.into());
        cluster.snapshot_every = 4;
        let mut acknowledged = Vec::new();
        for (life, steps) in (0..).zip([steps, steps % 13, steps % 7 + 8]) {
            cluster.nodes[0].disk.halt_after(steps);
            acknowledged.extend(run_until_halted(&mut cluster, life).await);
            if (life + steps) % 3 == 0 { cluster.kill(0) } else { cluster.cut_power(0) }
        }
        cluster.cut_power(0);
        let quorum = cluster.start(0).await.unwrap();
        if !quorum.is_founded() {
            quorum.found().await.unwrap();
        }
        let mut entries = cluster.converge().await;
        entries.retain(|entry| acknowledged.iter().any(|known| known.as_bytes() == entry));
        assert!(entries == acknowledged, "halted after {steps} steps");
    }
}

#[tokio::test(start_paused = true)]
async fn a_flipped_bit_anywhere_in_synced_records_is_reported() {
    let mut cluster = stopped_with(2).await;
    let disk = cluster.nodes[0].disk.clone();
    let end = read(&disk, LOG).unwrap().iter().rposition(|&byte| byte != 0).unwrap() as u64;
    // The two marks before byte 26 stand in for each other.
    for bit in (26..=end).map(|byte| byte * 8 + byte % 8) {
        disk.flip_bit(Path::new(LOG), bit).unwrap();
        assert_damaged(&mut cluster, LOG).await;
        disk.flip_bit(Path::new(LOG), bit).unwrap();
    }
    disk.flip_bit(Path::new(LOG), 20).unwrap();
    cluster.start(0).await.unwrap();
    assert_eq!(cluster.nodes[0].entries(), ["0", "1"]);
}

#[tokio::test(start_paused = true)]
async fn a_shortened_or_missing_file_is_reported() {
    for (file, size) in [(LOG, 100), (LOG, 0), (SNAPSHOT, 30), (SNAPSHOT, 0)] {
        let mut cluster = stopped_with(30).await;
        let (disk, path) = (cluster.nodes[0].disk.clone(), Path::new(file));
        disk.open(path).unwrap().truncate(size).unwrap();
        assert_damaged(&mut cluster, file).await;
        disk.remove(path).unwrap();
        assert_damaged(&mut cluster, file).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_flipped_bit_in_the_snapshot_is_reported() {
    let mut cluster = stopped_with(30).await;
    cluster.nodes[0].disk.flip_bit(Path::new(SNAPSHOT), 400).unwrap();
    assert_damaged(&mut cluster, SNAPSHOT).await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_sync_stops_the_quorum_and_poisons_no_later_run() {
    let mut cluster = Cluster::of(1, 1).await;
    let disk = cluster.nodes[0].disk.clone();
    let syncs = disk.syncs();
    disk.fail_syncs(1);
    assert_eq!(cluster.at(0).propose(bulky(1, 2000)).await, Err(ProposeError::Stopped));
    assert!(matches!(cluster.at(0).failure().await, Failure::Disk(why) if why.contains(LOG)));
    sleep(Duration::from_secs(10)).await;
    assert_eq!(disk.syncs(), syncs + 1);

    cluster.kill(0);
    cluster.start(0).await.unwrap();
    cluster.propose(0, "after").await.unwrap();
    cluster.cut_power(0);
    cluster.start(0).await.unwrap();
    assert_eq!(cluster.converge().await.last().unwrap(), "after");
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_leaves_room_to_restart_and_commit_small_entries() {
    let mut cluster = stopped_with(1).await;
    let disk = cluster.nodes[0].disk.clone();
    fill(&disk);
    let quorum = cluster.start(0).await.unwrap();
    assert_eq!(quorum.propose(bulky(0, 100_000)).await, Err(ProposeError::NoSpace));
    let mut accepted = 0;
    while cluster.propose(0, format!("{accepted:<500}")).await != Err(ProposeError::NoSpace) {
        accepted += 1;
    }
    assert!(accepted > 400, "{accepted}");

    cluster.cut_power(0);
    cluster.start(0).await.unwrap();
    assert_eq!(cluster.converge().await.len(), 1 + accepted);
    assert_eq!(read(&disk, SNAPSHOT), None);
    disk.limit_space(None);
    assert_eq!(cluster.at(0).propose(bulky(0, 100_000)).await, Ok(true));
    until("the snapshot to be retried", || read(&disk, SNAPSHOT).is_some()).await;
}

#[tokio::test(start_paused = true)]
async fn a_follower_with_a_full_disk_lags_and_then_catches_up() {
    for entries in [1, 60] {
        let cluster = Cluster::of(3, 1).await;
        fill(&cluster.nodes[2].disk);
        cluster.at(0).propose(bulky(0, 400_000)).await.unwrap();
        for entry in 0..entries {
            cluster.propose(0, entry).await.unwrap();
        }
        sleep(Duration::from_secs(10)).await;
        let status = cluster.at(0).status();
        assert!(status.progress[&cluster.nodes[2].member].matched < Some(10), "{status:?}");
        cluster.nodes[2].disk.limit_space(None);
        assert_eq!(cluster.converge().await.len(), 1 + entries);
        assert_eq!(cluster.at(0).status().term, 1);
    }
}
