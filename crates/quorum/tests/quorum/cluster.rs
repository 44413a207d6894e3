//! Members in one process, joined by a network that can be cut.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_disk::MemoryDisk;
use carril_quorum::{
    MAX_MESSAGE_BYTES, Machine, MachineError, Member, OpenError, Options, ProposeError, Quorum,
    Timing, Transport, Unreachable,
};
use carril_wire::{DirectoryId, NodeId};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

pub const LOG: &str = "/quorum/log";
pub const SNAPSHOT: &str = "/quorum/snapshot";

/// A list of distinct entries: it refuses a repeat, and fails on `poison`.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Vec<Bytes>>>);

impl Machine for Ledger {
    fn apply(&mut self, entry: &[u8]) -> Result<bool, MachineError> {
        if entry == b"poison" {
            return Err("poisoned".into());
        }
        let mut entries = self.0.lock();
        let is_new = entries.iter().all(|known| known != entry);
        entries.extend(is_new.then(|| Bytes::copy_from_slice(entry)));
        Ok(is_new)
    }

    fn snapshot(&self) -> Vec<u8> {
        postcard::to_stdvec(&*self.0.lock()).unwrap()
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), MachineError> {
        *self.0.lock() = postcard::from_bytes(snapshot)?;
        Ok(())
    }
}

/// One message as it was sent: when, from whom, to whom, and its checksum.
pub type Sent = (Duration, usize, usize, u32);

struct Wires {
    running: BTreeMap<usize, Quorum>,
    isolated: BTreeSet<usize>,
    rng: fastrand::Rng,
    began: Instant,
    trace: Vec<Sent>,
}

struct Link {
    from: usize,
    wires: Arc<Mutex<Wires>>,
}

impl Transport for Link {
    fn call(&self, to: NodeId, message: Bytes) -> BoxFuture<'static, Result<Bytes, Unreachable>> {
        assert!(message.len() <= MAX_MESSAGE_BYTES);
        let (from, to, wires) = (self.from, to.0 as usize, self.wires.clone());
        let checksum = u32::from_le_bytes(*message.last_chunk().unwrap());
        let sent = (wires.lock().began.elapsed(), from, to, checksum);
        wires.lock().trace.push(sent);
        Box::pin(async move {
            cross(&wires, [from, to]).await;
            let peer = wires.lock().running.get(&to).cloned().ok_or(Unreachable)?;
            let reply = peer.handle(message).await.map_err(|_| Unreachable);
            cross(&wires, [from, to]).await;
            reply
        })
    }
}

/// Takes a few milliseconds, or forever if either end is isolated.
async fn cross(wires: &Mutex<Wires>, ends: [usize; 2]) {
    let delay = wires.lock().rng.u64(1..=4);
    sleep(Duration::from_millis(delay)).await;
    if ends.iter().any(|end| wires.lock().isolated.contains(end)) {
        std::future::pending().await
    }
}

pub struct Node {
    pub member: Member,
    pub disk: MemoryDisk,
    /// How long each job waits for the disk.
    pub latency: Arc<Mutex<Duration>>,
    ledger: Ledger,
}

impl Node {
    fn blank(index: usize, rng: &mut fastrand::Rng) -> Self {
        let member = Member { node: NodeId(index as i32), directory: DirectoryId::random(rng) };
        let latency = Arc::new(Mutex::new(Duration::ZERO));
        let wait = latency.clone();
        let disk = MemoryDisk::new(rng.u64(..)).with_offload(move |job| {
            let wait = *wait.lock();
            tokio::spawn(async move {
                if !wait.is_zero() {
                    sleep(wait).await;
                }
                job();
            });
        });
        Self { member, disk, latency, ledger: Ledger::default() }
    }

    pub fn entries(&self) -> Vec<Bytes> {
        self.ledger.0.lock().clone()
    }
}

pub struct Cluster {
    pub nodes: Vec<Node>,
    pub snapshot_every: u64,
    wires: Arc<Mutex<Wires>>,
    rng: fastrand::Rng,
}

impl Cluster {
    /// `size` nodes with blank disks, none of them running.
    pub fn blank(size: usize, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let nodes = (0..size).map(|index| Node::blank(index, &mut rng)).collect();
        let (running, isolated, trace) = Default::default();
        let wires = Wires { running, isolated, trace, rng: rng.fork(), began: Instant::now() };
        Self { nodes, snapshot_every: 20, wires: Arc::new(Mutex::new(wires)), rng }
    }

    /// `size` voters that have caught up with node 0, which leads.
    pub async fn of(size: usize, seed: u64) -> Self {
        let mut cluster = Self::blank(size, seed);
        cluster.start(0).await.unwrap().found().await.unwrap();
        for node in 1..size {
            cluster.start(node).await.unwrap();
            cluster.at(0).add_learner(cluster.nodes[node].member).await.unwrap();
        }
        cluster.at(0).set_voters(cluster.members(0..size)).await.unwrap();
        cluster.converge().await;
        cluster
    }

    pub async fn start(&mut self, index: usize) -> Result<Quorum, OpenError> {
        let node = &mut self.nodes[index];
        node.ledger = Ledger::default();
        let options = Options {
            me: node.member,
            disk: Arc::new(node.disk.clone()),
            dir: "/quorum".into(),
            seed: self.rng.u64(..),
            timing: Timing::default(),
            snapshot_every: self.snapshot_every,
        };
        let link = Arc::new(Link { from: index, wires: self.wires.clone() });
        let quorum = Quorum::open(options, link, node.ledger.clone()).await?;
        self.wires.lock().running.insert(index, quorum.clone());
        Ok(quorum)
    }

    pub fn kill(&self, node: usize) {
        self.wires.lock().running.remove(&node).inspect(|quorum| quorum.abort());
        self.nodes[node].disk.crash();
    }

    pub fn cut_power(&self, node: usize) {
        self.kill(node);
        self.nodes[node].disk.power_cut();
    }

    pub fn wipe(&mut self, node: usize) {
        self.kill(node);
        self.nodes[node] = Node::blank(node, &mut self.rng);
    }

    pub fn isolate(&self, node: usize) {
        self.wires.lock().isolated.insert(node);
    }

    pub fn heal(&self) {
        self.wires.lock().isolated.clear();
    }

    pub fn running(&self) -> BTreeMap<usize, Quorum> {
        self.wires.lock().running.clone()
    }

    pub fn at(&self, node: usize) -> Quorum {
        self.wires.lock().running[&node].clone()
    }

    pub fn trace(&self) -> Vec<Sent> {
        self.wires.lock().trace.clone()
    }

    pub fn members(&self, nodes: impl IntoIterator<Item = usize>) -> BTreeSet<Member> {
        nodes.into_iter().map(|node| self.nodes[node].member).collect()
    }

    pub async fn propose(&self, node: usize, entry: impl ToString) -> Result<bool, ProposeError> {
        self.at(node).propose(entry.to_string().into()).await
    }

    /// Waits for a leader that is not isolated, and has committed in the latest term.
    pub async fn leader(&self) -> usize {
        for _ in 0..10 {
            let leader = eventually("a leader", || self.claimant()).await;
            if self.at(leader).confirm_leadership().await.is_ok() {
                return leader;
            }
        }
        panic!("no leader is confirmed");
    }

    fn claimant(&self) -> Option<usize> {
        let isolated = self.wires.lock().isolated.clone();
        let reachable = self.running().into_iter().filter(|(node, _)| !isolated.contains(node));
        let views = reachable.map(|(node, quorum)| (node, quorum.status()));
        let claims = views.filter(|(node, view)| view.leader == Some(self.nodes[*node].member));
        claims.max_by_key(|(_, view)| view.term).map(|(node, _)| node)
    }

    /// Waits until every running node has applied the leader's whole log, and returns the entries.
    pub async fn converge(&self) -> Vec<Bytes> {
        let leader = self.leader().await;
        let last = self.at(leader).status().last_index;
        for (node, quorum) in self.running() {
            until("catching up", || quorum.status().applied >= last).await;
            assert!(self.nodes[node].entries() == self.nodes[leader].entries(), "node {node}");
        }
        self.nodes[leader].entries()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.running().into_keys().for_each(|node| self.kill(node));
    }
}

pub async fn eventually<T>(what: &str, probe: impl Fn() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(5)).await;
    }
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    eventually(what, || holds().then_some(())).await;
}

/// An entry of `size` bytes that differs for each `number`.
pub fn bulky(number: u8, size: usize) -> Bytes {
    vec![number; size].into()
}
