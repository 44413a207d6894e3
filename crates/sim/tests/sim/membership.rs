//! How nodes form a cluster, return to it, and are kept out of it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Acks, VoterChange};
use carril_controller::{AllocateProducerIds, CreateTopic};
use carril_disk::Disk;
use carril_sim::{Cluster, Machine};
use carril_wire::NodeId;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;

use crate::stage::*;

const VOTERS: [NodeId; 3] = [A, B, C];
/// A machine that does not belong to the cluster.
const STRANGER: NodeId = NodeId(9);

fn voters(cluster: &Cluster) -> Vec<NodeId> {
    let quorum = cluster.controller().map(|controller| controller.stats().quorum);
    quorum.iter().flat_map(|quorum| &quorum.voters).map(|voter| voter.node).collect()
}

/// Starts a machine that must be turned away without a change to the metadata, and says why it was.
async fn refusal_of(cluster: &Cluster, machine: &Arc<Machine>) -> String {
    let before = cluster.image();
    machine.set_voters(&VOTERS);
    machine.excuse_failure();
    machine.start();
    wait_until(cluster, "it is turned away", || machine.failure().is_some()).await;
    sleep(LONG).await;
    assert_eq!(cluster.image(), before);
    machine.failure().unwrap()
}

/// What A says to `bytes` on its peer port before it hangs up.
async fn answer_to(cluster: &Cluster, bytes: &[u8]) -> String {
    let mut stream = cluster.network.connect(cluster.machine(STRANGER).id, A).await.unwrap();
    let mut answer = Vec::new();
    stream.write_all(bytes).await.unwrap();
    _ = tokio::time::timeout(LONG, stream.read_to_end(&mut answer)).await.expect("it hangs up");
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn nodes_started_in_any_order_form_one_cluster() {
    for order in [[A, B, C], [A, C, B], [B, A, C], [B, C, A], [C, A, B], [C, B, A]] {
        scenario(async |cluster| {
            VOTERS.iter().for_each(|node| cluster.machine(*node).set_voters(&VOTERS));
            for node in order {
                assert_eq!(cluster.image().cluster_id(), None);
                cluster.machine(node).start();
                sleep(Duration::from_secs(3)).await;
            }
            assert_eq!(voters(cluster), VOTERS);
            Stage::with_topic(cluster, &VOTERS, &[]).await.fill(A, Acks::All, 1).await;
        });
    }
}

#[test]
fn one_node_grows_into_three_with_its_records() {
    scenario(async |cluster| {
        cluster.machine(A).start();
        cluster.converge().await;
        let stage = Stage::with_topic(cluster, &[A], &[]).await;
        stage.fill(A, Acks::All, 50).await;
        stage.broker(A).find_coordinator("group").await.unwrap();

        stage.machine(A).stop().await;
        form(cluster, &VOTERS, &VOTERS).await;
        assert_eq!(voters(cluster), VOTERS);
        let has_grown = || {
            let image = stage.image();
            image.partitions().all(|(id, partition)| id == stage.id || partition.isr.len() == 3)
        };
        wait_until(cluster, "the offsets topic grows", has_grown).await;
        stage.converge().await;
    });
}

#[test]
fn a_voter_that_lost_its_disk_has_no_vote_until_the_quorum_gives_it_one() {
    scenario(async |cluster| {
        form(cluster, &VOTERS, &VOTERS).await;
        cluster.machine(C).kill();
        cluster.admin(CreateTopic::named(TOPIC)).await.unwrap();
        cluster.machine(A).kill();
        cluster.machine(B).kill();
        cluster.machine(B).wipe();

        // Only A has the topic now. B and C would be a majority that knows nothing of it.
        cluster.machine(B).start();
        cluster.machine(C).start();
        assert!(!cluster.eventually(LONG * 2, || cluster.controller().is_some()).await);

        cluster.machine(A).start();
        cluster.converge().await;
        assert_eq!(voters(cluster), VOTERS);
        assert!(cluster.brokers().iter().all(|b| b.image().topic_named(TOPIC).is_some()));
    });
}

#[test]
fn a_replaced_voter_leaves_the_quorum_of_an_idle_cluster() {
    scenario(async |cluster| {
        form(cluster, &VOTERS, &VOTERS).await;
        let newcomer = cluster.machine(NodeId(4));
        let give_vote = async || {
            let change = VoterChange { add: Some(newcomer.id), remove: None };
            cluster.controller().unwrap().change_voters(change).await.unwrap();
        };
        form(cluster, &[newcomer.id], &VOTERS).await;
        give_vote().await;
        newcomer.kill();
        newcomer.wipe();
        newcomer.start();
        sleep(LONG).await;

        give_vote().await;
        cluster.converge().await;
        assert_eq!(cluster.controller().unwrap().stats().quorum.learners, [].into());
    });
}

#[test]
fn a_node_with_another_clusters_data_is_refused() {
    scenario(async |cluster| {
        form(cluster, &VOTERS, &VOTERS).await;
        let stranger = cluster.machine(STRANGER);
        stranger.start();
        wait_until(cluster, "it founds its own", || stranger.has_settled_in()).await;
        stranger.stop().await;
        let reason = refusal_of(cluster, &stranger).await;
        assert!(reason.contains("most of --voters belong to cluster"), "{reason}");
    });
}

#[test]
fn a_second_node_with_a_running_nodes_id_is_refused() {
    for id in VOTERS {
        scenario(async |cluster| {
            form(cluster, &VOTERS, &VOTERS).await;
            let twin = cluster.machine(STRANGER);
            twin.set("node.id", id);
            let reason = refusal_of(cluster, &twin).await;
            assert!(reason.contains(&format!("node {id} is already running")), "{reason}");
        });
    }
}

#[test]
fn a_peer_with_an_unknown_protocol_version_is_told_so() {
    scenario(async |cluster| {
        form(cluster, &VOTERS, &VOTERS).await;
        let answer = answer_to(cluster, b"CRRL\0\x07\0\x09\0\0\0\x01\0\0\0\0?").await;
        assert!(answer.contains("peer protocol 7 to 9, and this node 1"), "{answer}");
    });
}

#[test]
fn garbage_on_the_peer_port_costs_only_its_connection() {
    scenario(async |cluster| {
        form(cluster, &VOTERS, &VOTERS).await;
        let (stage, mut rng) = (Stage::with_topic(cluster, &VOTERS, &[]).await, cluster.rng());
        let before = stage.image();
        assert!(answer_to(cluster, b"GET / HTTP/1.1\r\n\r\n").await.contains("for Carril nodes"));
        let huge = answer_to(cluster, b"CRRL\0\x01\0\x01\xff\xff\xff\xff\xff\xff\xff\xff").await;
        assert!(huge.contains("exceeds the limit"), "{huge}");
        for opening in
            [&b""[..], b"CRRL", b"CRRL\0\x01\0\x01", b"CRRL\0\x01\0\x01\0\0\0\x09\0\0\0\0"]
        {
            let noise: Vec<_> = (0..rng.usize(..40)).map(|_| rng.u8(..)).collect();
            answer_to(cluster, &[opening, &noise].concat()).await;
        }
        stage.fill(A, Acks::All, 1).await;
        assert_eq!(stage.image(), before);
    });
}

#[test]
fn a_node_that_missed_a_trimmed_metadata_log_catches_up_from_a_snapshot() {
    scenario(async |cluster| {
        form(cluster, &VOTERS, &VOTERS).await;
        let has_snapshot =
            |node| cluster.machine(node).disk().open(Path::new("/data/metadata/snapshot")).is_ok();
        cluster.machine(C).stop().await;
        let topic = cluster.admin(CreateTopic::named(TOPIC)).await.unwrap();
        while !has_snapshot(A) || !has_snapshot(B) {
            cluster.admin(AllocateProducerIds).await.unwrap();
        }

        cluster.machine(C).start();
        cluster.converge().await;
        assert!(has_snapshot(C));
        cluster.machine(C).cut_power();
        cluster.machine(C).start();
        cluster.converge().await;
        assert!(cluster.machine(C).broker().unwrap().image().topic(topic.id).is_some());
    });
}
