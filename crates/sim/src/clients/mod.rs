//! The clients. They call the broker as its Kafka listener does, after a delay and on stale
//! metadata, and enter all that they learn into the ledger.

mod committer;
mod consumer;
mod producer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use carril_metadata::{Image, Partition};
use carril_wire::{NodeId, PartitionId};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::once::{self, Part};
use crate::trace::require;
use crate::{Cluster, convergence};
pub use consumer::read_log;

/// A set of running clients.
pub struct Clients {
    cluster: Arc<Cluster>,
    is_ending: Arc<AtomicBool>,
    running: JoinSet<()>,
}

/// What every client has.
pub(crate) struct Client {
    pub cluster: Arc<Cluster>,
    pub rng: fastrand::Rng,
    /// What some node said when it was last asked.
    metadata: Arc<Image>,
    is_ending: Arc<AtomicBool>,
}

/// A partition as clients name it, whichever life of its topic that is.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub topic: &'static str,
    pub index: i32,
}

impl Clients {
    pub fn new(cluster: &Arc<Cluster>) -> Self {
        Self { cluster: cluster.clone(), is_ending: Arc::default(), running: JoinSet::new() }
    }

    /// An idempotent producer, one that settles for the leader's word, and a consumer.
    pub fn load(&mut self, topic: &'static str, index: i32) {
        let target = Target { topic, index };
        self.running.spawn(producer::produce_in_order(self.client(), target));
        self.running.spawn(producer::produce_carelessly(self.client(), target));
        self.running.spawn(consumer::consume(self.client(), target));
    }

    /// Clients that commit and fetch one group's offsets for the partitions of `topic`.
    pub fn commit_for(&mut self, topic: &'static str, partitions: i32) {
        for _ in 0..2 {
            self.running.spawn(committer::commit_and_fetch(self.client(), topic, partitions));
        }
        let log = Target { topic: carril_metadata::OFFSETS_TOPIC, index: 0 };
        self.running.spawn(consumer::consume(self.client(), log));
    }

    /// Three transactional producers, of which two share an id, and readers of what they commit.
    pub fn transact(&mut self) {
        for (name, transactional_id) in [("a", "a"), ("b", "b"), ("c", "b")] {
            self.running.spawn(once::transact(self.client(), Part { name, transactional_id }));
        }
        for topic in [once::SOURCE.0, once::WITNESS, once::TABLE, once::LANES] {
            self.running.spawn(once::follow_committed(self.client(), Target { topic, index: 0 }));
        }
    }

    /// Each client must still get one more write or read through.
    pub async fn finish(mut self) {
        self.is_ending.store(true, Relaxed);
        let all_done = async { while self.running.join_next().await.is_some() {} };
        let is_done = timeout(convergence::PATIENCE, all_done).await.is_ok();
        let flaw = || self.cluster.check_whole().err().unwrap_or_default();
        require!(is_done, ClusterConverges, "{} clients are stuck; {}", self.running.len(), flaw());
    }

    fn client(&self) -> Client {
        let (cluster, is_ending) = (self.cluster.clone(), self.is_ending.clone());
        Client { rng: cluster.rng(), cluster, metadata: Arc::default(), is_ending }
    }
}

impl Client {
    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Relaxed)
    }

    pub async fn pause(&mut self, max_ms: u64) {
        sleep(Duration::from_millis(self.rng.u64(1..=max_ms))).await;
    }

    /// Some clients give up early, and others outwait a failover.
    pub fn patience(&mut self) -> Duration {
        Duration::from_millis([200, 1000, 3000, 10_000][self.rng.usize(..4)])
    }

    pub async fn back_off(&mut self) {
        self.pause(200).await;
        self.refresh();
    }

    fn refresh(&mut self) {
        if let Some(broker) = self.rng.choice(self.cluster.brokers()) {
            self.metadata = broker.view().image.clone();
        }
    }

    /// Waits until the metadata names a leader for `target`.
    pub async fn locate(&mut self, target: Target) -> (PartitionId, Arc<Partition>, NodeId) {
        loop {
            if let Some(found) = self.look_up(target) {
                return found;
            }
            self.back_off().await;
        }
    }

    fn look_up(&self, target: Target) -> Option<(PartitionId, Arc<Partition>, NodeId)> {
        let topic = self.metadata.topic_named(target.topic)?;
        let (id, partition) = topic.each_partition().nth(target.index as usize)?;
        Some((id, partition.clone(), partition.leader?))
    }
}
