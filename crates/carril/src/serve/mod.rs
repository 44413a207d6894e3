//! `carril serve`: wires a node together, runs it, and stops it on a signal.

pub mod check;
mod exposure;
mod heap;
mod peers;
mod ports;
mod process;
mod threads;
mod tls;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use carril_api::{Door, Entrance};
use carril_broker::{Broker, Environment, StartError};
use carril_disk::OsDisk;
use carril_metadata::Address;
use carril_metadata::settings::{Endpoint, HTTP_LISTENER, PEER_LISTENER, Startup};
use carril_tls::{Acceptor, SetupError};
use tokio::runtime::Handle;
use tokio::time::timeout;

use peers::Gate;
use ports::{Port, Ports};
pub use process::LOCK_FILE;
use process::{Descriptors, Signals};
use threads::Threads;
use tls::Acceptors;

/// Clients wait in the listener's backlog this long for the node to be ready. After that they get
/// errors that they can retry.
const MAX_SILENT_START: Duration = Duration::from_secs(2);

/// Why the node did not start, or did not go on.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot listen on {address}: {cause}; {fix} or pass another {flag}")]
    Bind { address: Address, cause: io::Error, fix: &'static str, flag: &'static str },
    #[error(
        "cannot use {path:?} as the data directory: {cause}; correct that or pass another --data-dir"
    )]
    DataDir { path: PathBuf, cause: io::Error },
    #[error("{0:?} is locked by another Carril process; stop that or pass another --data-dir")]
    Locked(PathBuf),
    #[error("cannot set up TLS for listener {listener}: {cause}")]
    Tls { listener: String, cause: SetupError },
    #[error(
        "the clients of listener {0} could pass as nodes, because one authority vouches for both: \
         list the nodes in carril.peer.principals, or give them an authority of their own"
    )]
    SharedAuthority(String),
    #[error("cannot set the process up: {0}")]
    Setup(#[from] io::Error),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("{0}")]
    Failed(String),
}

/// Where a node listens: its first Kafka listener, and its HTTP port.
pub struct Addresses {
    pub kafka: Address,
    pub http: Address,
}

/// Returns when the node has stopped.
pub fn run(startup: Startup) -> Result<(), ServeError> {
    run_while(startup, async |_| std::future::pending().await)
}

/// Calls `company` once the node is ready, and also stops when that returns.
pub fn run_while(startup: Startup, company: impl AsyncFnOnce(Addresses)) -> Result<(), ServeError> {
    let settings = startup.settings();
    crate::logging::init(&settings);
    process::abort_on_panic();
    let tls = Acceptors::open(&settings)?;
    let ports = Ports::bind(&settings)?;
    let _lock = process::lock_data_dir(&settings.log_dirs)?;
    let (control, threads) = Threads::start(settings.num_network_threads)?;
    let outcome = control.block_on(serve(startup, ports, tls, threads, company));
    control.shutdown_background();
    outcome
}

async fn serve(
    startup: Startup,
    ports: Ports,
    tls: Acceptors,
    threads: Threads,
    company: impl AsyncFnOnce(Addresses),
) -> Result<(), ServeError> {
    let (mut signals, settings) = (Signals::catch()?, startup.settings());
    let (listeners, peer) =
        (ports.advertised_listeners(&settings), ports.advertised_peer(&settings));
    tls.keep_fresh(&threads.http)?;
    threads.http.spawn(heap::keep_trimmed(threads.count()));
    let gate = Gate::new(&settings, tls.of(PEER_LISTENER), ports.peer_addresses(&settings));
    let gate = Arc::new(gate);
    exposure::warn(&settings, &ports, &gate);
    let Descriptors { logs, clients } = Descriptors::claim();
    let environment = environment(&threads, gate.clone(), logs);
    let broker = tokio::select! {
        biased;
        started = Broker::start(startup, listeners, peer, environment) => started?,
        // It may be waiting for disk space. Nothing has been served, so there is nothing to close.
        signal = signals.next() => {
            tracing::info!(signal, "stopping");
            return Ok(());
        }
    };
    crate::jwks::keep_fresh(&broker, &threads.http).map_err(ServeError::Failed)?;
    let door = Arc::new(OnceLock::<Door>::new());
    ports.announce(broker.me());
    let Ports { kafka, http, peer } = ports;
    let addresses = Addresses { kafka: kafka[0].1.address.clone(), http: http.address };
    peers::accept(peer.map(|port| port.sockets).unwrap_or_default(), gate, &broker)?;
    serve_http(http.sockets, tls.of(HTTP_LISTENER), &broker, &door, &threads.http)?;

    let open = async {
        _ = timeout(MAX_SILENT_START, broker.ready()).await;
        let (entrances, Threads { network, catch_up, .. }) = (entrances(kafka, &tls), threads);
        _ = door.set(Door::open(broker.clone(), entrances, network, catch_up, clients));
        broker.ready().await;
        tracing::info!("ready");
        company(addresses).await
    };
    tokio::select! {
        reason = broker.failure() => return Err(ServeError::Failed(reason)),
        // It may have ended on a first SIGINT, which must not be taken for a second one below.
        () = open => return stop(&broker, door.get()).await.map_err(ServeError::Failed),
        signal = signals.next() => tracing::info!(signal, "stopping"),
    }
    tokio::select! {
        stopped = stop(&broker, door.get()) => stopped.map_err(ServeError::Failed),
        () = signals.interrupted() => Err(ServeError::Failed("stopped at once on SIGINT".into())),
    }
}

async fn stop(broker: &Arc<Broker>, door: Option<&Door>) -> Result<(), String> {
    broker.hand_over().await;
    if let Some(door) = door {
        door.close().await;
    }
    broker.stop().await?;
    tracing::info!("stopped");
    Ok(())
}

fn entrances(ports: Vec<(Endpoint, Port)>, tls: &Acceptors) -> Vec<Entrance> {
    let entrance = |(Endpoint { name, mechanisms, .. }, Port { sockets, .. })| Entrance {
        tls: tls.of(&name),
        name,
        sockets,
        mechanisms,
    };
    ports.into_iter().map(entrance).collect()
}

fn environment(threads: &Threads, gate: Arc<Gate>, open_files: usize) -> Environment {
    Environment {
        disk: Arc::new(OsDisk::new(threads.network[0].clone())),
        quorum_disk: Arc::new(OsDisk::new(Handle::current())),
        network: Arc::new(peers::Tcp(gate)),
        wall_clock: Box::new(process::wall_clock),
        seed: process::random_seed(),
        control: Handle::current(),
        data: threads.network.clone(),
        catch_up: threads.catch_up.clone(),
        open_files,
    }
}

fn serve_http(
    sockets: Vec<std::net::TcpListener>,
    tls: Option<Acceptor>,
    broker: &Arc<Broker>,
    door: &Arc<OnceLock<Door>>,
    thread: &Handle,
) -> io::Result<()> {
    let door = door.clone();
    let stats = Arc::new(move || door.get().map(Door::stats).unwrap_or_default());
    let (site, _inside) = (carril_http::Site::new(broker.clone(), stats), thread.enter());
    for socket in sockets {
        thread.spawn(site.clone().serve(ports::register(socket)?, tls.clone()));
    }
    Ok(())
}
