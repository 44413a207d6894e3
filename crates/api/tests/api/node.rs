//! A broker and its door, on threads of their own.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use carril_api::{Door, bind};
use carril_broker::{Broker, ClientStats, Environment, Network, Stream};
use carril_disk::{Disk, OsDisk};
use carril_metadata::settings::Startup;
use carril_metadata::{Address, Listener};
use carril_wire::Timestamp;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::client::Client;

pub const PATIENCE: Duration = Duration::from_secs(30);

/// The runtimes catch a task's panic, so the hook notes the threads on which one happened.
static PANICKED: Mutex<Vec<thread::ThreadId>> = Mutex::new(Vec::new());

pub struct Node {
    pub address: SocketAddr,
    door: Door,
    broker: Arc<Broker>,
    threads: Vec<Thread>,
    _folder: TempDir,
}

struct Thread {
    handle: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// No other node can be reached.
struct Alone;

impl Node {
    pub fn start(settings: &[(&str, &str)]) -> Self {
        Self::unready(settings, None).ready()
    }

    pub fn on_disk(disk: Arc<dyn Disk>) -> Self {
        Self::unready(&[], Some(disk)).ready()
    }

    pub fn unready(settings: &[(&str, &str)], disk: Option<Arc<dyn Disk>>) -> Self {
        let (folder, threads) =
            (TempDir::new().unwrap(), Vec::from([(); 3].map(|()| Thread::new())));
        let (control, data) =
            (&threads[0].handle, threads[1..].iter().map(|each| each.handle.clone()));
        let listeners = bind(&"127.0.0.1:0".parse().unwrap()).unwrap();
        let address = listeners[0].local_addr().unwrap();
        let listener =
            Listener { name: "PLAINTEXT".into(), address: address.to_string().parse().unwrap() };
        let disk = disk.unwrap_or_else(|| Arc::new(OsDisk::new(control.clone())));
        let environment = Environment {
            quorum_disk: disk.clone(),
            disk,
            network: Arc::new(Alone),
            wall_clock: Box::new(|| Timestamp(now())),
            seed: 1,
            control: control.clone(),
            data: data.clone().collect(),
            open_files: 64,
        };
        let peer = Some(listener.address.clone());
        let start = Broker::start(startup(&folder, settings), vec![listener], peer, environment);
        let broker = control.block_on(start).unwrap();
        let door = Door::open(broker.clone(), listeners, data.collect(), usize::MAX);
        Self { address, door, broker, threads, _folder: folder }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address)
    }

    pub fn stats(&self) -> ClientStats {
        self.door.stats()
    }

    pub fn until(&self, condition: impl Fn(&ClientStats) -> bool) {
        eventually(|| condition(&self.stats()));
    }

    pub fn close_door(&self) {
        self.threads[0].handle.block_on(self.door.close());
    }

    fn ready(self) -> Self {
        eventually(|| self.broker.is_ready());
        self
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let ids: Vec<_> = self.threads.iter_mut().rev().filter_map(Thread::stop).collect();
        let has_panicked = PANICKED.lock().iter().any(|id| ids.contains(id));
        assert!(thread::panicking() || !has_panicked, "the broker panicked");
    }
}

impl Thread {
    fn new() -> Self {
        note_panics();
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        let thread = thread::spawn(move || _ = runtime.block_on(stopped));
        Self { handle, running: Some((stop, thread)) }
    }

    fn stop(&mut self) -> Option<thread::ThreadId> {
        let (stop, thread) = self.running.take()?;
        let id = thread.thread().id();
        drop(stop);
        _ = thread.join();
        Some(id)
    }
}

impl Network for Alone {
    fn connect(&self, _: Address) -> BoxFuture<'static, io::Result<Box<dyn Stream>>> {
        Box::pin(async { Err(io::ErrorKind::HostUnreachable.into()) })
    }
}

pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

fn startup(folder: &TempDir, settings: &[(&str, &str)]) -> Startup {
    let own = [
        ("log.dirs", folder.path().to_str().unwrap()),
        ("offsets.topic.num.partitions", "2"),
        ("transaction.state.log.num.partitions", "2"),
    ];
    let values =
        own.iter().chain(settings).map(|(name, value)| (name.to_string(), value.to_string()));
    Startup::new(values.collect::<BTreeMap<_, _>>()).unwrap()
}

fn note_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICKED.lock().push(thread::current().id());
            report(panic);
        }));
    });
}
