//! One machine: its disk, its clock, and the broker's process that comes and goes on it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use carril_broker::{Broker, Environment};
use carril_disk::{Disk, Job, MemoryDisk, read_file};
use carril_metadata::Image;
use carril_metadata::settings::Startup;
use carril_wire::{NodeId, Timestamp};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::Network;
use crate::network::address_of;
use crate::trace::{self, note, require};

const DATA_DIR: &str = "/data";
/// The true time of day when a run begins.
pub(crate) const DAWN: Timestamp = Timestamp(1_800_000_000_000);
const USUAL_DISK_DELAY_MS: Range<u64> = 0..3;

/// Short enough for much to happen in a few seconds. Partitions stay where a scenario puts them, and
/// keep all their records.
const SETTINGS: [(&str, &str); 12] = [
    ("carril.balance.mode", "off"),
    ("log.cleaner.enable", "false"),
    ("log.dirs", DATA_DIR),
    ("log.segment.bytes", "4096"),
    ("log.index.interval.bytes", "512"),
    ("log.flush.offset.checkpoint.interval.ms", "2000"),
    ("offsets.topic.num.partitions", "1"),
    ("offsets.topic.segment.bytes", "1024"),
    ("transaction.state.log.num.partitions", "1"),
    ("transaction.state.log.segment.bytes", "1024"),
    ("replica.lag.time.max.ms", "1500"),
    ("leader.imbalance.check.interval.seconds", "2"),
];

/// A machine. Its node's id is its own unless `node.id` is set.
pub struct Machine {
    pub id: NodeId,
    network: Network,
    skew_ms: Arc<AtomicI64>,
    disk_delay_ms: Arc<Mutex<Range<u64>>>,
    state: Mutex<State>,
}

struct State {
    rng: fastrand::Rng,
    disk: MemoryDisk,
    settings: BTreeMap<String, String>,
    process: Option<Process>,
    may_fail: bool,
    failure: Option<String>,
    last_image: Option<Arc<Image>>,
}

#[derive(Default)]
struct Process {
    /// `None` while it starts and while it stops.
    broker: Option<Arc<Broker>>,
    stopping: Option<Arc<Broker>>,
    /// What runs in the process besides the broker's own tasks.
    tasks: JoinSet<()>,
}

impl Machine {
    pub(crate) fn new(id: NodeId, network: Network, mut rng: fastrand::Rng) -> Arc<Self> {
        let disk_delay_ms = Arc::new(Mutex::new(USUAL_DISK_DELAY_MS));
        let disk = new_disk(&mut rng, &disk_delay_ms);
        let settings = SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let (process, failure, last_image) = (None, None, None);
        let state = State { rng, disk, settings, process, may_fail: false, failure, last_image };
        let (skew_ms, state) = (Arc::default(), Mutex::new(state));
        let machine = Arc::new(Self { id, network, skew_ms, disk_delay_ms, state });
        machine.network.close_port(id);
        machine.set("node.id", id);
        machine
    }

    /// Takes effect at the next start.
    pub fn set(&self, name: &str, value: impl ToString) {
        self.state.lock().settings.insert(name.to_owned(), value.to_string());
    }

    /// From its next start on, the node has a peer port and these `--voters`.
    pub fn set_voters(&self, voters: &[NodeId]) {
        let voters: Vec<_> = voters.iter().map(|&id| format!("{id}@{}", address_of(id))).collect();
        self.set("controller.quorum.voters", voters.join(","));
        self.set("carril.peer.listener", address_of(self.id));
    }

    pub fn disk(&self) -> MemoryDisk {
        self.state.lock().disk.clone()
    }

    pub fn broker(&self) -> Option<Arc<Broker>> {
        self.state.lock().process.as_ref()?.broker.clone()
    }

    /// The metadata that it has, or had when it ended: it may have acted on a change that no other
    /// node knows to be committed yet.
    pub(crate) fn image(&self) -> Option<Arc<Image>> {
        let state = self.state.lock();
        let process = state.process.as_ref();
        let broker =
            process.and_then(|process| process.broker.as_ref().or(process.stopping.as_ref()));
        broker.map(|broker| broker.image()).or_else(|| state.last_image.clone())
    }

    pub fn is_running(&self) -> bool {
        self.state.lock().process.is_some()
    }

    /// Why the last process ended by itself, if it did.
    pub fn failure(&self) -> Option<String> {
        self.state.lock().failure.clone()
    }

    /// Lets the next or present process end by itself without failing the run.
    pub fn excuse_failure(&self) {
        self.state.lock().may_fail = true;
    }

    pub fn skew_clock(&self, milliseconds: i64) {
        note!("the clock of {} is off by {milliseconds} ms", self.id);
        self.skew_ms.store(milliseconds, Relaxed);
    }

    /// Each new job waits for a time of its own, so jobs overtake one another. `None` ends that.
    pub fn slow_disk(&self, milliseconds: Option<Range<u64>>) {
        note!("the disk of {} is slowed by {milliseconds:?} ms", self.id);
        *self.disk_delay_ms.lock() = milliseconds.unwrap_or(USUAL_DISK_DELAY_MS);
    }

    /// Starts the process, unless it runs.
    pub fn start(self: &Arc<Self>) {
        if !self.is_running() {
            note!("start {}", self.id);
            self.network.close_port(self.id);
            let mut state = self.state.lock();
            state.failure = None;
            state.process.insert(Process::default()).tasks.spawn(self.clone().main());
        }
    }

    /// Ends the process as `kill -9` does.
    pub fn kill(&self) {
        self.state.lock().may_fail = false;
        let Some(process) = self.state.lock().process.take() else { return };
        note!("the process of {} ends", self.id);
        for broker in process.broker.iter().chain(&process.stopping) {
            broker.abort();
            self.state.lock().last_image = Some(broker.image());
        }
        self.disk().crash();
        self.network.close_port(self.id);
    }

    /// Unsynced writes are lost, and peers hear nothing until the next start.
    pub fn cut_power(&self) {
        note!("power cut on {}", self.id);
        self.kill();
        self.network.unplug(self.id);
        self.disk().power_cut();
    }

    /// Ends the process as SIGTERM does.
    pub async fn stop(&self) {
        note!("stop {}", self.id);
        self.run(async |broker| broker.hand_over().await).await;
        let broker = self.state.lock().process.as_mut().and_then(Process::close_doors);
        if let Some(broker) = broker {
            self.network.close_port(self.id);
            let stopped = self.spawn(async move { broker.stop().await }).await;
            stopped.and_then(Result::err).into_iter().for_each(|reason| self.fail(reason));
        }
        self.kill();
    }

    /// Replaces the disk of a machine that is down.
    pub fn wipe(&self) {
        note!("wipe {}", self.id);
        let mut state = self.state.lock();
        state.disk = new_disk(&mut state.rng, &self.disk_delay_ms);
    }

    /// Whether the node has written down its cluster, and has the vote that it wants.
    pub fn has_settled_in(&self) -> bool {
        let identity = read_file(&self.disk(), &Path::new(DATA_DIR).join("node.properties"));
        let text = String::from_utf8(identity.ok().flatten().unwrap_or_default());
        text.is_ok_and(|text| text.contains("cluster.id=") && text.contains("seeks.vote=false"))
    }

    /// The files of partitions that are not empty, with their sizes.
    pub fn log_files(&self) -> Vec<(PathBuf, u64)> {
        let disk = self.disk();
        let list = |dir: PathBuf| {
            let entries = disk.list(&dir).unwrap_or_default().into_iter();
            entries.map(move |entry| (dir.join(&entry.name), entry.size))
        };
        let is_partition = |path: &Path| path.to_string_lossy().ends_with(char::is_numeric);
        let folders = list(DATA_DIR.into()).filter(|(path, _)| is_partition(path));
        folders.flat_map(|(path, _)| list(path)).filter(|(_, size)| *size > 0).collect()
    }

    /// Runs `work` inside the process. `None` if there is none, or it ends first.
    pub async fn run<T, F>(&self, work: impl FnOnce(Arc<Broker>) -> F) -> Option<T>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        self.spawn(work(self.broker()?)).await
    }

    async fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (sender, outcome) = tokio::sync::oneshot::channel();
        if let Some(Process { tasks, .. }) = &mut self.state.lock().process {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(async move { drop(sender.send(work.await)) });
        } else {
            return None;
        }
        outcome.await.ok()
    }

    pub(crate) fn startup(&self) -> Startup {
        Startup::new(self.state.lock().settings.clone()).expect("the settings are valid")
    }

    async fn main(self: Arc<Self>) {
        let startup = self.startup();
        let peer = startup.settings().peer_listener;
        let broker = match Broker::start(startup, Vec::new(), peer, self.environment()).await {
            Ok(broker) => broker,
            Err(error) => return self.fail(error.to_string()),
        };
        self.state.lock().process.iter_mut().for_each(|p| p.broker = Some(broker.clone()));
        if broker.me().peer.is_some() {
            self.network.open_port(self.id, broker.clone());
        }
        self.fail(broker.failure().await);
    }

    fn fail(&self, reason: String) {
        note!("{} fails: {reason}", self.id);
        require!(self.state.lock().may_fail, NoNodeFails, "node {}: {reason}", self.id);
        self.kill();
        self.state.lock().failure = Some(reason);
    }

    fn environment(&self) -> Environment {
        let (mut state, skew_ms) = (self.state.lock(), self.skew_ms.clone());
        let wall_clock = move || Timestamp(DAWN.0 + skew_ms.load(Relaxed)) + trace::elapsed();
        Environment {
            disk: Arc::new(state.disk.clone()),
            quorum_disk: Arc::new(state.disk.clone()),
            network: self.network.interface(self.id),
            wall_clock: Box::new(wall_clock),
            seed: state.rng.u64(..),
            control: Handle::current(),
            data: vec![Handle::current()],
            catch_up: vec![Handle::current()],
            open_files: [2, 64][state.rng.usize(..2)],
        }
    }
}

impl Process {
    fn close_doors(&mut self) -> Option<Arc<Broker>> {
        self.tasks.abort_all();
        self.stopping = self.broker.take();
        self.stopping.clone()
    }
}

fn new_disk(rng: &mut fastrand::Rng, delay_ms: &Arc<Mutex<Range<u64>>>) -> MemoryDisk {
    let (delays, delay_ms) = (Mutex::new(rng.fork()), delay_ms.clone());
    MemoryDisk::new(rng.u64(..)).with_offload(move |job: Job| {
        let delay = Duration::from_millis(delays.lock().u64(delay_ms.lock().clone()));
        tokio::spawn(async move {
            sleep(delay).await;
            job();
        });
    })
}
