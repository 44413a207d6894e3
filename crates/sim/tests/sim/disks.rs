//! Disks that lose power, fill up and rot.

use std::io::IoSlice;
use std::path::PathBuf;

use carril_broker::Acks;
use carril_disk::Disk;
use carril_sim::Machine;
use tokio::time::sleep;

use crate::stage::*;

fn first_segment(machine: &Machine) -> (PathBuf, u64) {
    let mut files = machine.log_files().into_iter();
    files.find(|(path, _)| path.extension().is_some_and(|kind| kind == "log")).unwrap()
}

#[test]
fn a_new_data_directory_survives_a_power_cut() {
    scenario(async |cluster| {
        cluster.machine(A).start();
        cluster.converge().await;
        let stage = Stage::with_topic(cluster, &[A], &[("flush.messages", "1")]).await;
        stage.fill(A, Acks::All, 3).await;
        stage.machine(A).cut_power();
        stage.machine(A).start();
        stage.converge().await;
    });
}

#[test]
fn a_syncing_follower_that_restarted_on_a_full_disk_catches_up_when_there_is_room() {
    scenario(async |cluster| {
        form(cluster, &[A, B, C], &[A]).await;
        let stage = Stage::with_topic(cluster, &[A, B, C], &[("flush.messages", "1")]).await;
        stage.fill(A, Acks::All, 3).await;
        let (follower, disk) = (stage.machine(C), stage.machine(C).disk());
        follower.kill();
        let (segment, size) = first_segment(&follower);
        disk.open(&segment).unwrap().write_at(&[IoSlice::new(b"torn")], size).unwrap();

        disk.limit_space(Some(disk.used()));
        follower.start();
        sleep(LONG).await;
        disk.limit_space(None);
        stage.converge().await;
    });
}

#[test]
fn a_node_that_has_yet_to_store_its_identity_or_metadata_waits_for_room() {
    // No room at all, room for the identity, and room for most of the metadata log.
    for room in [0, 1_000, 300_000] {
        for lost in ["/data/metadata", "/data"] {
            scenario(async |cluster| {
                form(cluster, &[A, B], &[A]).await;
                let (node, disk) = (cluster.machine(B), cluster.machine(B).disk());
                node.stop().await;
                disk.remove(lost.as_ref()).unwrap();

                disk.limit_space(Some(disk.used() + room));
                node.start();
                sleep(LONG).await;
                assert!(node.is_running() && node.broker().is_none());
                disk.limit_space(None);
                cluster.converge().await;
                assert!(node.broker().is_some_and(|broker| broker.is_ready()));
            });
        }
    }
}

#[test]
fn a_replica_with_a_flipped_bit_is_repaired_from_its_peers() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.fill(A, Acks::All, 50).await;
        stage.machine(A).stop().await;
        let (segment, size) = first_segment(&stage.machine(A));
        stage.machine(A).disk().flip_bit(&segment, cluster.rng().u64(..size * 8)).unwrap();

        stage.machine(A).start();
        sleep(LONG).await;
        assert_eq!(stage.broker(A).stats().damaged_replicas, 1);
        stage.converge().await;
    });
}
