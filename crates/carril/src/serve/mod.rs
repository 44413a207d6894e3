//! `carril serve`: wires a node together, runs it, and stops it on a signal.

mod peers;
mod ports;
mod process;
mod threads;

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use carril_api::Door;
use carril_broker::{Broker, Environment, StartError};
use carril_disk::OsDisk;
use carril_metadata::Address;
use carril_metadata::settings::Startup;
use tokio::runtime::Handle;
use tokio::time::timeout;

use ports::Ports;
use process::{Descriptors, Signals};
use threads::Threads;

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
    #[error("cannot set the process up: {0}")]
    Setup(#[from] io::Error),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("{0}")]
    Failed(String),
}

/// Returns when the node has stopped.
pub fn run(startup: Startup) -> Result<(), ServeError> {
    let settings = startup.settings();
    crate::logging::init(&settings);
    process::abort_on_panic();
    let ports = Ports::bind(&settings)?;
    let _lock = process::lock_data_dir(&settings.log_dirs)?;
    let (control, threads) = Threads::start(settings.num_network_threads)?;
    let outcome = control.block_on(serve(startup, ports, threads));
    control.shutdown_background();
    outcome
}

async fn serve(startup: Startup, ports: Ports, threads: Threads) -> Result<(), ServeError> {
    let (mut signals, settings) = (Signals::catch()?, startup.settings());
    let (listeners, peer) =
        (ports.advertised_listeners(&settings), ports.advertised_peer(&settings));
    let Descriptors { logs, clients } = Descriptors::claim();
    let broker = Broker::start(startup, listeners, peer, environment(&threads, logs)).await?;
    let door = Arc::new(OnceLock::<Door>::new());
    ports.announce(broker.me());
    let Ports { kafka, http, peer } = ports;
    peers::accept(peer.map(|port| port.sockets).unwrap_or_default(), &broker)?;
    serve_http(http.sockets, &broker, &door, &threads.http)?;

    let open = async {
        _ = timeout(MAX_SILENT_START, broker.ready()).await;
        _ = door.set(Door::open(broker.clone(), kafka.sockets, threads.network, clients));
        broker.ready().await;
        tracing::info!("ready");
        std::future::pending::<Infallible>().await
    };
    tokio::select! {
        reason = broker.failure() => return Err(ServeError::Failed(reason)),
        never = open => match never {},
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

fn environment(threads: &Threads, open_files: usize) -> Environment {
    Environment {
        disk: Arc::new(OsDisk::new(threads.network[0].clone())),
        quorum_disk: Arc::new(OsDisk::new(Handle::current())),
        network: Arc::new(peers::Tcp),
        wall_clock: Box::new(process::wall_clock),
        seed: process::random_seed(),
        control: Handle::current(),
        data: threads.network.clone(),
        open_files,
    }
}

fn serve_http(
    sockets: Vec<std::net::TcpListener>,
    broker: &Arc<Broker>,
    door: &Arc<OnceLock<Door>>,
    thread: &Handle,
) -> io::Result<()> {
    let door = door.clone();
    let stats = Arc::new(move || door.get().map(Door::stats).unwrap_or_default());
    let (site, _inside) = (carril_http::Site::new(broker.clone(), stats), thread.enter());
    for socket in sockets {
        thread.spawn(site.clone().serve(ports::register(socket)?));
    }
    Ok(())
}
