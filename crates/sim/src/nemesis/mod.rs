//! The random run: a cluster under load, struck by overlapping faults, then healed.
//!
//! Each seed draws its own shape and leaves some kinds of fault out, so that the others come
//! often enough to meet.

mod admin;
mod balancing;
mod envelope;
mod faults;
mod workload;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use carril_wire::NodeId;
use futures_util::future::{BoxFuture, FutureExt};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::trace::note;
use crate::{Cluster, Machine};
use envelope::Envelope;
use workload::Workload;

const STORM: Duration = Duration::from_secs(20);
const MAX_NODES: i32 = 5;

type Fault = fn(Arc<Nemesis>) -> BoxFuture<'static, Option<()>>;

macro_rules! faults {
    ($($weight:literal $name:ident,)*) => {
        &[$(($weight, |nemesis| async move { nemesis.$name().await }.boxed()),)*]
    };
}

/// With their weights. One that finds no occasion answers `None`.
const FAULTS: &[(usize, Fault)] = faults![
    4 crash,
    4 power_cut,
    2 restart,
    2 wipe,
    2 flip_bit,
    2 dying_disk,
    1 crash_all,
    3 last_replica_fails,
    3 isolate,
    4 cut_link,
    1 split,
    1 reset,
    2 strand,
    3 flapping_follower,
    2 slow_disk,
    2 full_disk,
    1 drop_caches,
    1 jump_clock,
    4 reassign,
    1 cancel_reassignment,
    1 elect_preferred,
    3 bounce_coordinator,
    2 delete_records,
    1 recreate_topic,
    2 change_voters,
    1 add_node,
    2 drain,
    2 change_hot_rate,
];

struct Nemesis {
    cluster: Arc<Cluster>,
    workload: Workload,
    rng: Mutex<fastrand::Rng>,
    /// What nodes are started with.
    voters: Vec<NodeId>,
    /// Settings of every node.
    settings: Vec<(&'static str, &'static str)>,
    envelope: Mutex<Envelope>,
    /// The machines whose processes a fault is ending and starting.
    claimed: Mutex<BTreeSet<NodeId>>,
}

/// Keeps other faults from ending or starting a machine's process.
struct Claim<'a> {
    nemesis: &'a Nemesis,
    machine: Arc<Machine>,
}

/// The script for [`simulate`](crate::simulate) that draws everything from the seed.
pub async fn chaos(cluster: &Arc<Cluster>) {
    run(cluster, Workload::Plain).await;
}

/// The same faults, on transactions, compaction and a route.
pub async fn exactly_once_chaos(cluster: &Arc<Cluster>) {
    run(cluster, Workload::ExactlyOnce).await;
    cluster.reckon().await;
}

async fn run(cluster: &Arc<Cluster>, workload: Workload) {
    let nemesis = Nemesis::new(cluster, workload);
    let mut work = JoinSet::new();
    work.spawn(nemesis.clone().form());
    work.spawn(nemesis.clone().set_up());
    let clients = workload.start_clients(cluster);
    sleep(nemesis.span(0..3000)).await;
    nemesis.storm(&mut work).await;
    note!("the faults end");
    nemesis.finish(work).await;
    clients.finish().await;
    // An operator's late command would change the cluster while it is being checked.
    cluster.network.await_stranded().await;
    cluster.converge().await;
}

impl Nemesis {
    fn new(cluster: &Arc<Cluster>, workload: Workload) -> Arc<Self> {
        let mut rng = cluster.rng();
        cluster.network.set_max_delay([1, 3, 10, 25][rng.usize(..4)]);
        let voters = (1..=[3, 3, 3, MAX_NODES][rng.usize(..4)]).map(NodeId).collect();
        let choices = [
            ("log.flush.interval.messages", "1", 0.15),
            ("replica.lag.time.max.ms", "400", 0.5),
            ("log.flush.offset.checkpoint.interval.ms", "300", 0.3),
        ];
        let chosen = choices.into_iter().filter(|(.., share)| rng.f32() < *share);
        let mut settings: Vec<_> = chosen.map(|(name, value, _)| (name, value)).collect();
        settings.extend(balancing::settings(&mut rng));
        settings.extend(workload.settings());
        let envelope = Mutex::new(Envelope::new(&mut rng));
        let (cluster, rng, claimed) = (cluster.clone(), Mutex::new(rng), Mutex::default());
        Arc::new(Self { cluster, workload, rng, voters, settings, envelope, claimed })
    }

    /// Starts the nodes in any order, or one alone that the others join later.
    async fn form(self: Arc<Self>) {
        let count = self.draw(|rng| rng.i32(self.voters.len() as i32..=MAX_NODES));
        let mut waiting: Vec<_> = (1..=count).map(NodeId).collect();
        if self.draw(|rng| rng.u32(..8)) == 0 {
            self.run_alone(waiting.remove(0)).await;
        }
        self.draw(|rng| rng.shuffle(&mut waiting));
        for id in waiting {
            self.install(id).set_voters(&self.voters);
            self.cluster.machine(id).start();
            sleep(self.span(0..200)).await;
        }
    }

    async fn run_alone(&self, id: NodeId) {
        let machine = self.install(id);
        let claim = self.claim(id).expect("no fault knows the machine yet");
        machine.start();
        self.cluster.eventually(STORM, || self.cluster.image().topics().count() > 3).await;
        sleep(self.span(500..3000)).await;
        machine.stop().await;
        machine.set_voters(&self.voters);
        claim.release_after(0..500).await;
    }

    fn install(&self, id: NodeId) -> Arc<Machine> {
        let machine = self.cluster.machine(id);
        self.settings.iter().for_each(|(name, value)| machine.set(name, value));
        machine.skew_clock(self.draw(|rng| rng.i64(-5000..5000)));
        machine
    }

    async fn storm(self: &Arc<Self>, work: &mut JoinSet<()>) {
        let chosen = FAULTS.iter().filter(|_| self.draw(fastrand::Rng::bool));
        let bag: Vec<_> = chosen.flat_map(|&(weight, fault)| vec![fault; weight]).collect();
        let (end, max_pause) = (Instant::now() + STORM, self.draw(|rng| rng.u64(600..2000)));
        while Instant::now() < end {
            work.extend(self.pick(&bag).map(|fault| fault(self.clone()).map(drop)));
            sleep(self.span(0..max_pause)).await;
        }
    }

    /// Each fault undoes itself.
    async fn finish(&self, work: JoinSet<()>) {
        let ended = tokio::time::timeout(crate::convergence::PATIENCE, work.join_all()).await;
        let flaw = || self.cluster.check_whole().err().unwrap_or_default();
        crate::trace::require!(ended.is_ok(), ClusterConverges, "admin work is stuck; {}", flaw());
        self.replace_lost_voters().await;
        self.pause_balancer().await;
    }

    fn draw<T>(&self, draw: impl FnOnce(&mut fastrand::Rng) -> T) -> T {
        draw(&mut self.rng.lock())
    }

    fn pick<T: Clone>(&self, among: &[T]) -> Option<T> {
        self.draw(|rng| rng.choice(among).cloned())
    }

    fn span(&self, milliseconds: std::ops::Range<u64>) -> Duration {
        Duration::from_millis(self.draw(|rng| rng.u64(milliseconds)))
    }

    /// Often a leader, since those have the most to lose.
    fn victim(&self) -> Option<NodeId> {
        let leaders = self.cluster.image().partitions().filter_map(|(_, p)| p.leader).collect();
        self.pick(&self.pick(&[leaders, self.cluster.ids()])?)
    }

    fn claim(&self, id: NodeId) -> Option<Claim<'_>> {
        let is_free = self.claimed.lock().insert(id);
        is_free.then(|| Claim { nemesis: self, machine: self.cluster.machine(id) })
    }
}

impl Claim<'_> {
    async fn release_after(self, milliseconds: std::ops::Range<u64>) {
        sleep(self.nemesis.span(milliseconds)).await;
        self.machine.start();
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.nemesis.claimed.lock().remove(&self.machine.id);
    }
}
