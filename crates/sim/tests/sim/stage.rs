//! What the scenarios share. The audit runs under all of them.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Acks, Broker, Replica};
use carril_controller::CreateTopic;
use carril_metadata::Partition;
use carril_sim::{Cluster, Entry, Machine, read_committed, simulate};
use carril_wire::batch::BatchBuilder;
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId};
use tokio::task::JoinHandle;
use tokio::time::sleep;

pub const A: NodeId = NodeId(1);
pub const B: NodeId = NodeId(2);
pub const C: NodeId = NodeId(3);
/// The only voter where a scenario wants the controller out of harm's way.
pub const CONTROLLER: NodeId = NodeId(4);
pub const TOPIC: &str = "topic";
/// Longer than any timeout that could change the outcome of a scenario.
pub const LONG: Duration = Duration::from_secs(10);
/// Enough for the messages that are under way to arrive.
pub const MOMENT: Duration = Duration::from_millis(100);

const SEEDS: u64 = 4;

/// Runs `script` with several seeds.
pub fn scenario(script: impl AsyncFn(&Arc<Cluster>)) {
    for seed in 0..SEEDS {
        simulate(seed, &script).unwrap();
    }
}

/// Starts `nodes`, and waits until they are a cluster with these voters.
pub async fn form(cluster: &Cluster, nodes: &[NodeId], voters: &[NodeId]) {
    for machine in nodes.iter().map(|node| cluster.machine(*node)) {
        machine.set_voters(voters);
        machine.start();
    }
    let has_joined = |node: &NodeId| cluster.machine(*node).has_settled_in();
    wait_until(cluster, "the nodes join", || nodes.iter().all(has_joined)).await;
    cluster.converge().await;
}

pub async fn wait_until(cluster: &Cluster, what: &str, holds: impl FnMut() -> bool) {
    assert!(cluster.eventually(LONG * 3, holds).await, "waited in vain until {what}");
}

/// A cluster with one partition.
pub struct Stage {
    pub cluster: Arc<Cluster>,
    pub id: PartitionId,
}

impl Stage {
    /// The partition is on A, B and C, and led by A. None of them votes.
    pub async fn new(cluster: &Arc<Cluster>) -> Self {
        form(cluster, &[A, B, C, CONTROLLER], &[CONTROLLER]).await;
        Self::with_topic(cluster, &[A, B, C], &[]).await
    }

    /// The same, but a node is fenced only when its process is seen to be gone.
    pub async fn without_sessions(cluster: &Arc<Cluster>) -> Self {
        cluster.machine(CONTROLLER).set("broker.session.timeout.ms", 600_000);
        Self::new(cluster).await
    }

    pub async fn with_topic(
        cluster: &Arc<Cluster>,
        replicas: &[NodeId],
        settings: &[(&str, &str)],
    ) -> Self {
        let overrides = settings.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        let assignment = vec![(0, replicas.to_vec())];
        let topic = CreateTopic { assignment, overrides, ..CreateTopic::named(TOPIC) };
        let id = PartitionId { topic: cluster.admin(topic).await.unwrap().id, index: 0 };
        cluster.converge().await;
        sleep(MOMENT * 5).await;
        Self { cluster: cluster.clone(), id }
    }

    pub fn partition(&self) -> Arc<Partition> {
        self.image().partition(self.id).unwrap().clone()
    }

    pub fn broker(&self, node: NodeId) -> Arc<Broker> {
        self.machine(node).broker().unwrap()
    }

    pub fn replica(&self, node: NodeId) -> Arc<Replica> {
        self.broker(node).view().replica(self.id).unwrap().clone()
    }

    pub fn each(&self, nodes: &[NodeId], act: impl Fn(&Arc<Machine>)) {
        nodes.iter().for_each(|node| act(&self.machine(*node)));
    }

    /// Waits until the partition has this leader and in-sync set, and the leader knows it.
    pub async fn reaches(&self, leader: NodeId, isr: &[NodeId]) {
        let holds = || {
            let view = self.machine(leader).broker().map(|broker| broker.view());
            let partition = view.and_then(|view| view.image.partition(self.id).cloned());
            partition
                .is_some_and(|p| p == self.partition() && p.leader == Some(leader) && p.isr == isr)
        };
        wait_until(self, &format!("{leader} leads {isr:?}"), holds).await;
    }

    /// Writes `count` records, which must be acknowledged.
    pub async fn fill(&self, node: NodeId, acks: Acks, count: usize) {
        for _ in 0..count {
            self.write(node, self.id, acks, 100).await.unwrap();
        }
    }

    /// Has the leader commit one record with this key.
    pub async fn put(&self, key: &str, value: Option<&[u8]>) {
        let (leader, mut batch) = (self.partition().leader.unwrap(), BatchBuilder::new());
        batch.push(self.broker(leader).time_of_day(), Some(key.as_bytes()), value);
        let receipt = self.replica(leader).produce(batch.finish().to_bytes(), Acks::All).await;
        if let Some(commit) = receipt.unwrap().pending {
            commit.await.unwrap();
        }
    }

    /// What a consumer of committed records gets from `node`.
    pub async fn entries(&self, node: NodeId, id: PartitionId) -> Vec<Entry> {
        read_committed(self.broker(node), id).await.unwrap()
    }

    /// Begins a write that waits for all replicas, and gives it a moment to get under way.
    pub async fn begin_write(&self, node: NodeId) -> JoinHandle<Result<Offset, ErrorCode>> {
        let (cluster, id) = (self.cluster.clone(), self.id);
        let write = tokio::spawn(async move { cluster.write(node, id, Acks::All, 100).await });
        sleep(MOMENT).await;
        write
    }
}

impl Deref for Stage {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

pub fn between(a: NodeId, b: NodeId) -> [(NodeId, NodeId); 2] {
    [(a, b), (b, a)]
}
