//! Seeded runs under random faults. `QUORUM_SEEDS` sets how many.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_quorum::{Failure, Member, Quorum};
use carril_wire::NodeId;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::cluster::{Cluster, Sent};

const NODES: usize = 3;
const STEPS: usize = 50;

struct Run {
    cluster: Cluster,
    rng: fastrand::Rng,
    acknowledged: Arc<Mutex<Vec<Bytes>>>,
    leaders: BTreeMap<u64, Member>,
    /// The longest list of entries that any node has applied.
    history: Vec<Bytes>,
}

impl Run {
    async fn disturb(&mut self) {
        let (node, other) = (self.rng.usize(..NODES), self.rng.usize(..NODES));
        let running = self.cluster.running();
        match (self.rng.u8(..14), running.get(&node).cloned()) {
            (_, None) => {
                self.cluster.kill(node);
                self.cluster.start(node).await.unwrap();
            }
            (0, _) => self.cluster.kill(node),
            (1, _) => self.cluster.cut_power(node),
            (2, _) => self.cluster.isolate(node),
            (3..6, _) => self.cluster.heal(),
            (6, _) => running.values().for_each(|quorum| quorum.suspect(NodeId(node as i32))),
            (7, _) => self.cluster.nodes[node].disk.halt_after(self.rng.u32(..10)),
            (8, Some(quorum)) => {
                let successor = self.cluster.nodes[other].member;
                tokio::spawn(async move { quorum.transfer_leadership(successor).await });
            }
            (9, Some(quorum)) => {
                let voters = self.cluster.members([node, other, self.rng.usize(..NODES)]);
                tokio::spawn(async move { quorum.set_voters(voters).await });
            }
            _ => *self.cluster.nodes[node].latency.lock() = self.span(60),
        }
    }

    fn span(&mut self, most_millis: u64) -> Duration {
        Duration::from_millis(self.rng.u64(..most_millis))
    }

    fn propose(&mut self, quorum: Quorum) {
        let entry = Bytes::from(format!("{:300}", self.rng.u64(..)));
        let (delay, acknowledged) = (self.span(600), self.acknowledged.clone());
        tokio::spawn(async move {
            sleep(delay).await;
            if let Ok(is_new) = quorum.propose(entry.clone()).await {
                assert!(is_new, "an entry was committed twice");
                acknowledged.lock().push(entry);
            }
        });
    }

    async fn check(&mut self) {
        for (node, quorum) in self.cluster.running() {
            let (status, entries) = (quorum.status(), self.cluster.nodes[node].entries());
            if let Some(leader) = status.leader.filter(|_| status.voters.len() > 1) {
                assert_eq!(*self.leaders.entry(status.term).or_insert(leader), leader);
            }
            assert!(entries.iter().zip(&self.history).all(|(own, all)| own == all), "a fork");
            if entries.len() > self.history.len() {
                self.history = entries;
            }
            if tokio::time::timeout(Duration::ZERO, quorum.failure()).await.is_ok() {
                assert!(matches!(quorum.failure().await, Failure::Disk(_)));
                self.cluster.cut_power(node);
            }
        }
    }

    /// Cuts the power of every node at once, and demands that nothing acknowledged is gone.
    async fn recover(&mut self) {
        self.cluster.heal();
        (0..NODES).for_each(|node| self.cluster.cut_power(node));
        for node in 0..NODES {
            self.cluster.start(node).await.unwrap();
        }
        sleep(Duration::from_secs(5)).await;
        let entries = self.cluster.converge().await;
        assert!(entries.starts_with(&self.history));
        assert!(self.acknowledged.lock().iter().all(|entry| entries.contains(entry)));
    }
}

/// Returns every message sent, and how many entries were acknowledged.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn simulate(seed: u64) -> (Vec<Sent>, usize) {
    println!("seed {seed}");
    let (cluster, rng) = (Cluster::of(NODES, seed).await, fastrand::Rng::with_seed(!seed));
    let (acknowledged, leaders, history) = Default::default();
    let mut run = Run { cluster, rng, acknowledged, leaders, history };
    for _ in 0..STEPS {
        run.disturb().await;
        let running = run.cluster.running();
        running.values().chain(running.values()).for_each(|quorum| run.propose(quorum.clone()));
        sleep(run.span(1200)).await;
        run.check().await;
    }
    run.recover().await;
    (run.cluster.trace(), run.acknowledged.lock().len())
}

#[test]
fn no_acknowledged_entry_is_lost_doubled_or_forked_under_faults() {
    let seeds = std::env::var("QUORUM_SEEDS").map_or(5, |count| count.parse().unwrap());
    let acknowledged: usize = (0..seeds).map(|seed| simulate(seed).1).sum();
    assert!(acknowledged > 50, "the faults left too little to check: {acknowledged}");
}

#[test]
fn a_seed_replays_exactly() {
    assert!(simulate(100) == simulate(100));
}
