//! A broker and its door, on threads of their own.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use carril_api::{Door, Entrance, bind};
use carril_broker::{Broker, ClientStats, Environment, Network, Stream};
use carril_disk::{Disk, OsDisk};
use carril_metadata::settings::{Endpoint, Startup};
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
    /// That of the first listener.
    pub address: SocketAddr,
    addresses: BTreeMap<String, SocketAddr>,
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

    /// Each listener is `NAME=PROTOCOL`, without TLS.
    pub fn with_listeners(listeners: &[&str], settings: &[(&str, &str)]) -> Self {
        let names = listeners.iter().map(|each| each.split_once('=').unwrap().0);
        let addresses: Vec<_> = names.map(|name| format!("{name}://127.0.0.1:0")).collect();
        let (addresses, protocols) = (addresses.join(","), listeners.join(",").replace('=', ":"));
        let own = [("listeners", &*addresses), ("listener.security.protocol.map", &*protocols)];
        Self::start(&[&own, settings].concat())
    }

    pub fn unready(settings: &[(&str, &str)], disk: Option<Arc<dyn Disk>>) -> Self {
        let (folder, threads) =
            (TempDir::new().unwrap(), Vec::from([(); 3].map(|()| Thread::new())));
        let (control, data) =
            (&threads[0].handle, threads[1..].iter().map(|each| each.handle.clone()));
        let startup = startup(&folder, settings);
        let entrances: Vec<_> = startup.settings().endpoints().into_iter().map(entrance).collect();
        let bound =
            entrances.iter().map(|it| (it.name.clone(), it.sockets[0].local_addr().unwrap()));
        let (listeners, addresses): (Vec<_>, BTreeMap<_, _>) =
            (bound.clone().map(advertised).collect(), bound.collect());
        let disk = disk.unwrap_or_else(|| Arc::new(OsDisk::new(control.clone())));
        let environment = Environment {
            quorum_disk: disk.clone(),
            disk,
            network: Arc::new(Alone),
            wall_clock: Box::new(|| Timestamp(now())),
            seed: 1,
            control: control.clone(),
            data: data.clone().collect(),
            catch_up: data.clone().collect(),
            open_files: 64,
        };
        let (address, peer) = (addresses[&listeners[0].name], Some(listeners[0].address.clone()));
        let broker =
            control.block_on(Broker::start(startup, listeners, peer, environment)).unwrap();
        let catch_up = data.clone().rev().collect();
        let door = Door::open(broker.clone(), entrances, data.collect(), catch_up, usize::MAX);
        Self { address, addresses, door, broker, threads, _folder: folder }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address)
    }

    pub fn client_on(&self, listener: &str) -> Client {
        Client::connect(self.addresses[listener])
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

fn entrance(Endpoint { name, mechanisms, .. }: Endpoint) -> Entrance {
    Entrance {
        name,
        sockets: bind(&"127.0.0.1:0".parse().unwrap()).unwrap(),
        tls: None,
        mechanisms,
    }
}

fn advertised((name, address): (String, SocketAddr)) -> Listener {
    Listener { name, address: address.to_string().parse().unwrap() }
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
