//! Members join, leave and are replaced.

use std::time::Duration;

use carril_quorum::{ChangeError, ProposeError};
use tokio::time::{sleep, timeout};

use crate::cluster::{Cluster, until};

#[tokio::test(start_paused = true)]
async fn a_wiped_voter_is_a_stranger_until_it_replaces_its_old_self() {
    let mut cluster = Cluster::of(3, 1).await;
    cluster.propose(0, "before").await.unwrap();
    let old = cluster.nodes[2].member;
    cluster.wipe(2);
    let wiped = cluster.start(2).await.unwrap();
    sleep(Duration::from_secs(3)).await;
    assert!(!wiped.is_founded(), "messages for its old self must be refused");

    let leader = cluster.at(0);
    assert!(leader.status().progress[&old].silence >= Some(Duration::from_secs(3)));
    leader.add_learner(cluster.nodes[2].member).await.unwrap();
    leader.set_voters(cluster.members(0..3)).await.unwrap();
    assert_eq!(leader.status().learners, [old].into());
    leader.remove_learner(old).await.unwrap();
    assert_eq!(leader.status().learners, [].into());

    cluster.kill(0);
    cluster.propose(cluster.leader().await, "after").await.unwrap();
    assert_eq!(cluster.converge().await, ["before", "after"]);
}

#[tokio::test(start_paused = true)]
async fn a_wiped_voter_cannot_help_elect_a_log_that_lacks_a_committed_entry() {
    let mut cluster = Cluster::of(3, 1).await;
    cluster.isolate(1);
    cluster.propose(0, "on nodes 0 and 2").await.unwrap();
    cluster.kill(0);
    cluster.wipe(2);
    cluster.start(2).await.unwrap();
    cluster.heal();
    sleep(Duration::from_secs(10)).await;
    assert_eq!(cluster.at(1).status().term, 1);
    cluster.start(0).await.unwrap();
    cluster.kill(2);
    assert_eq!(cluster.converge().await, ["on nodes 0 and 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_stops_voting_resigns_and_goes_on_learning() {
    for voters in [1..3, 2..3] {
        let cluster = Cluster::of(3, 1).await;
        cluster.at(0).set_voters(cluster.members(voters.clone())).await.unwrap();
        until("a new term", || cluster.at(0).status().term > 1).await;
        let leader = cluster.leader().await;
        assert!(voters.contains(&leader));
        cluster.propose(leader, "after").await.unwrap();
        assert_eq!(cluster.converge().await, ["after"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_change_of_voters_is_finished_by_the_next_leader() {
    let mut cluster = Cluster::of(3, 1).await;
    let (leader, goal) = (cluster.at(0), cluster.members(0..2));
    cluster.kill(1);
    let interrupted = timeout(Duration::from_millis(500), leader.set_voters(goal.clone())).await;
    assert!(interrupted.is_err());
    assert_eq!(leader.status().former_voters, Some(cluster.members(0..3)));
    assert_eq!(leader.status().settled_voters, cluster.members(0..3));

    cluster.cut_power(0);
    cluster.start(0).await.unwrap();
    cluster.start(1).await.unwrap();
    let status = || cluster.at(1).status();
    until("the change to end", || status().voters == goal && status().former_voters.is_none())
        .await;
}

#[tokio::test(start_paused = true)]
async fn impossible_changes_are_refused_and_repeated_ones_write_nothing() {
    let mut cluster = Cluster::blank(3, 1);
    let [me, learner, stranger] = [0, 1, 2].map(|node| cluster.nodes[node].member);
    let quorum = cluster.start(0).await.unwrap();
    assert_eq!(quorum.add_learner(learner).await, Err(ProposeError::NotLeader.into()));
    quorum.found().await.unwrap();
    let overlapping =
        tokio::join!(biased; quorum.add_learner(learner), quorum.add_learner(stranger));
    assert_eq!(overlapping, (Ok(()), Err(ChangeError::InProgress)));
    let before = quorum.status();
    assert_eq!(before.progress[&learner].matched, None);

    assert_eq!(quorum.set_voters([].into()).await, Err(ChangeError::NoVoters));
    assert_eq!(quorum.set_voters([stranger].into()).await, Err(ChangeError::NotMember(stranger)));
    assert_eq!(quorum.remove_learner(me).await, Err(ChangeError::StillVoter(me)));
    assert_eq!(quorum.transfer_leadership(learner).await, Err(ChangeError::NotVoter(learner)));
    quorum.add_learner(learner).await.unwrap();
    quorum.remove_learner(stranger).await.unwrap();
    quorum.set_voters([me].into()).await.unwrap();
    quorum.transfer_leadership(me).await.unwrap();
    assert_eq!(quorum.status(), before);
}
