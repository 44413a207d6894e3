//! Who leads, how soon, and what must not unseat a leader.

use std::time::Duration;

use carril_quorum::{ChangeError, Failure, Leadership, ProposeError};
use carril_wire::NodeId;
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::{Cluster, until};

/// Long enough for every timeout to fire several times.
const A_WHILE: Duration = Duration::from_secs(10);

async fn assert_undisturbed(cluster: &Cluster) {
    assert_eq!(cluster.propose(0, "still leading").await, Ok(true));
    cluster.converge().await;
    assert!(cluster.running().values().all(|quorum| quorum.status().term == 1));
}

#[tokio::test(start_paused = true)]
async fn a_lone_voter_starts_and_restarts_with_no_timeout_and_few_syncs() {
    let mut cluster = Cluster::blank(1, 1);
    let (began, disk) = (Instant::now(), cluster.nodes[0].disk.clone());
    let quorum = cluster.start(0).await.unwrap();
    assert!(!quorum.is_founded());
    quorum.found().await.unwrap();
    assert_eq!(cluster.propose(0, "first").await, Ok(true));
    assert_eq!(disk.syncs(), 4, "the new file, two folders, and the proposal");

    cluster.kill(0);
    let quorum = cluster.start(0).await.unwrap();
    assert!(quorum.is_founded());
    assert_eq!(quorum.found().await, Err(ChangeError::AlreadyFounded));
    assert_eq!(cluster.propose(0, "first").await, Ok(false));
    assert!(disk.syncs() <= 4 + 3, "the folder, the election, and the proposal");
    assert!(began.elapsed() < Duration::from_millis(10), "{:?}", began.elapsed());
}

#[test]
fn an_idle_lone_voter_never_wakes() {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let parks = std::sync::Arc::new(parking_lot::Mutex::new(0));
    let counter = parks.clone();
    builder.enable_time().start_paused(true).on_thread_park(move || *counter.lock() += 1);
    builder.build().unwrap().block_on(async {
        let _cluster = Cluster::of(1, 1).await;
        sleep(A_WHILE).await;
        *parks.lock() = 0;
        sleep(Duration::from_secs(600)).await;
        assert!(*parks.lock() < 10, "only the steps of this one timer");
    });
}

#[tokio::test(start_paused = true)]
async fn a_silent_leader_is_replaced_within_two_and_a_half_seconds() {
    for seed in 0..8 {
        let cluster = Cluster::of(3, seed).await;
        cluster.isolate(0);
        let began = Instant::now();
        let leader = cluster.leader().await;
        assert!(began.elapsed() < Duration::from_millis(2500), "{seed}: {:?}", began.elapsed());
        assert_eq!(cluster.propose(leader, "after").await, Ok(true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_suspected_leader_is_replaced_at_once_in_a_single_term() {
    for (size, seed) in [3, 5].into_iter().cycle().zip(0..12) {
        let cluster = Cluster::of(size, seed).await;
        cluster.kill(0);
        let began = Instant::now();
        for quorum in cluster.running().values().rev() {
            quorum.suspect(NodeId(0));
            sleep(Duration::from_millis(seed * 2)).await;
        }
        let leader = cluster.leader().await;
        assert!(began.elapsed() < Duration::from_millis(200), "{seed}: {:?}", began.elapsed());
        assert_eq!(cluster.at(leader).status().term, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn the_most_complete_log_succeeds_a_suspected_leader() {
    let cluster = Cluster::of(3, 1).await;
    cluster.isolate(1);
    cluster.propose(0, "not on node 1").await.unwrap();
    cluster.kill(0);
    cluster.heal();
    let began = Instant::now();
    cluster.running().values().for_each(|quorum| quorum.suspect(NodeId(0)));
    assert_eq!(cluster.leader().await, 2);
    assert!(began.elapsed() < Duration::from_millis(200));
}

#[tokio::test(start_paused = true)]
async fn suspicions_that_no_majority_holds_at_once_change_nothing() {
    let cluster = Cluster::of(3, 1).await;
    for follower in [1, 2, 1] {
        cluster.at(follower).suspect(NodeId(0));
        sleep(Duration::from_secs(2)).await;
    }
    cluster.running().values().for_each(|quorum| quorum.suspect(NodeId(2)));
    sleep(Duration::from_secs(2)).await;
    assert_undisturbed(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn an_isolated_follower_raises_no_term_and_returns_quietly() {
    let cluster = Cluster::of(3, 1).await;
    let leadership = cluster.at(1).leader();
    cluster.isolate(2);
    sleep(A_WHILE).await;
    cluster.heal();
    assert_undisturbed(&cluster).await;
    assert!(!leadership.has_changed().unwrap());
}

#[tokio::test(start_paused = true)]
async fn stalled_disks_cause_no_election_and_refuse_no_proposal() {
    let cluster = Cluster::of(3, 1).await;
    cluster.nodes.iter().for_each(|node| *node.latency.lock() = Duration::from_millis(2400));
    for round in 0..3 {
        let late = async {
            sleep(Duration::from_secs(2)).await;
            cluster.propose(0, format!("during the stall {round}")).await
        };
        assert_eq!(tokio::join!(biased; cluster.propose(0, round), late), (Ok(true), Ok(true)));
    }
    assert_undisturbed(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_cut_off_leader_neither_commits_nor_confirms() {
    let cluster = Cluster::of(3, 1).await;
    cluster.isolate(0);
    let old = cluster.at(0);
    let outcomes = tokio::join!(biased; cluster.propose(0, "lost"), old.confirm_leadership());
    assert_eq!(outcomes, (Err(ProposeError::Unknown), Err(ProposeError::NotLeader)));
    assert_eq!(cluster.propose(0, "refused").await, Err(ProposeError::NotLeader));
    cluster.propose(cluster.leader().await, "kept").await.unwrap();
    cluster.heal();
    until("the old leader to yield", || old.status().term > 1).await;
    assert_eq!(cluster.converge().await, ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn a_vote_leaves_a_node_only_once_it_is_on_disk() {
    for slow in [1, 2] {
        let cluster = Cluster::of(3, 1).await;
        *cluster.nodes[slow].latency.lock() = Duration::from_secs(3600);
        cluster.kill(0);
        cluster.running().values().for_each(|quorum| quorum.suspect(NodeId(0)));
        let mut leadership = cluster.at(1).leader();
        let elected = leadership.wait_for(|leader| leader.is_some_and(|leader| leader.term > 1));
        assert!(timeout(A_WHILE, elected).await.is_err(), "node {slow} has a stalled disk");
    }
}

#[tokio::test(start_paused = true)]
async fn a_restarted_leader_does_not_resume_its_term() {
    let mut cluster = Cluster::of(3, 1).await;
    *cluster.nodes[0].latency.lock() = Duration::from_secs(60);
    cluster.propose(0, "synced by the followers alone").await.unwrap();
    cluster.cut_power(0);
    *cluster.nodes[0].latency.lock() = Duration::ZERO;
    cluster.start(0).await.unwrap();
    assert_eq!(cluster.propose(0, "usurper").await, Err(ProposeError::NotLeader));
    assert_eq!(cluster.converge().await, ["synced by the followers alone"]);
}

#[tokio::test(start_paused = true)]
async fn leadership_is_handed_over_at_once_and_announced() {
    let cluster = Cluster::of(3, 1).await;
    let (old, successor) = (cluster.at(0), cluster.nodes[2].member);
    let (mut leadership, began) = (old.leader(), Instant::now());
    old.transfer_leadership(successor).await.unwrap();
    assert!(began.elapsed() < Duration::from_millis(100));
    let expected = Some(Leadership { member: successor, term: 2 });
    leadership.wait_for(|leader| *leader == expected).await.unwrap();
    assert_eq!(cluster.propose(0, "late").await, Err(ProposeError::NotLeader));

    old.shutdown().await;
    assert_eq!(old.failure().await, Failure::ShutDown);
    assert_eq!(cluster.propose(0, "later").await, Err(ProposeError::Stopped));
    leadership.wait_for(Option::is_none).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_handover_to_a_dead_voter_ends_in_an_election() {
    let cluster = Cluster::of(3, 1).await;
    cluster.kill(2);
    cluster.at(0).transfer_leadership(cluster.nodes[2].member).await.unwrap();
    assert_eq!(cluster.propose(cluster.leader().await, "after").await, Ok(true));
}

#[tokio::test(start_paused = true)]
async fn an_aborted_member_sends_nothing_and_leaves_no_task() {
    let cluster = Cluster::of(3, 1).await;
    cluster.running().values().for_each(|quorum| quorum.abort());
    let sent = cluster.trace().len();
    sleep(A_WHILE).await;
    assert_eq!(cluster.trace().len(), sent);
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}
