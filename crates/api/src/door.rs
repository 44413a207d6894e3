//! Accepts clients and deals their connections out to the network threads.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use carril_broker::{Broker, ClientStats};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;

use crate::apis::{APIS, SessionQuota};
use crate::connection::Connection;
use crate::memory::{Budget, Pool};
use crate::stats::Meter;

/// How long accepting rests after an error such as running out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Connections end sooner by themselves, unless an append hangs on the disk.
const MAX_CLOSING_TIME: Duration = Duration::from_secs(5);

/// The way in for Kafka clients. Dropping it closes it without waiting.
pub struct Door {
    shared: Arc<Shared>,
    acceptors: Mutex<JoinSet<()>>,
}

/// What all connections have in common.
pub(crate) struct Shared {
    pub broker: Arc<Broker>,
    pub budget: Arc<Budget>,
    pub sessions: Arc<SessionQuota>,
    /// In the order of [`APIS`].
    pub meters: Vec<Meter>,
    pub faulted: AtomicU64,
    refused: AtomicU64,
    threads: Vec<(Handle, Arc<Pool>)>,
    descriptors: usize,
    seats: Mutex<Seats>,
    vacated: Notify,
}

#[derive(Default)]
struct Seats {
    next: usize,
    /// Dropping a sender tells its connection to end.
    taken: BTreeMap<usize, Option<oneshot::Sender<()>>>,
}

/// One connection's place among `max.connections`.
pub(crate) struct Seat {
    pub shared: Arc<Shared>,
    /// Resolves when the door closes.
    pub dismissal: oneshot::Receiver<()>,
    number: usize,
}

impl Door {
    /// Serves `listeners` on `threads`, which are at least one current-thread runtime. However
    /// high `max.connections` is, it takes no more than `descriptors` connections.
    pub fn open(
        broker: Arc<Broker>,
        listeners: Vec<std::net::TcpListener>,
        threads: Vec<Handle>,
        descriptors: usize,
    ) -> Self {
        let shared = Arc::new(Shared::new(broker, threads, descriptors));
        let mut acceptors = JoinSet::new();
        for listener in listeners {
            acceptors.spawn_on(accept(shared.clone(), listener), &shared.threads[0].0);
        }
        Self { shared, acceptors: Mutex::new(acceptors) }
    }

    /// Stops accepting and reading, gives the replies under way a moment, and closes.
    pub async fn close(&self) {
        let mut acceptors = std::mem::take(&mut *self.acceptors.lock());
        acceptors.shutdown().await;
        self.shared.dismiss_all();
        if tokio::time::timeout(MAX_CLOSING_TIME, self.shared.emptied()).await.is_err() {
            tracing::warn!("some connections are still busy after {MAX_CLOSING_TIME:?}");
        }
    }

    pub fn stats(&self) -> ClientStats {
        let shared = &self.shared;
        ClientStats {
            apis: APIS
                .iter()
                .zip(&shared.meters)
                .map(|(api, meter)| meter.read(api.name))
                .collect(),
            open_connections: shared.open_connections(),
            refused_connections: shared.refused.load(Relaxed),
            faulted_connections: shared.faulted.load(Relaxed),
            request_bytes: shared.budget.used(),
            fetch_sessions: shared.sessions.open(),
        }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.acceptors.get_mut().abort_all();
        self.shared.dismiss_all();
    }
}

async fn accept(shared: Arc<Shared>, listener: std::net::TcpListener) {
    let listener = match listener.set_nonblocking(true).and_then(|()| listener.try_into()) {
        Ok::<TcpListener, _>(listener) => listener,
        Err(error) => return tracing::error!(%error, "cannot listen for clients"),
    };
    let mut is_failing = false;
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                is_failing = false;
                shared.admit(stream, peer);
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!(%error, "cannot accept connections for now");
                }
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

impl Shared {
    fn new(broker: Arc<Broker>, threads: Vec<Handle>, descriptors: usize) -> Self {
        let limit = broker.view().settings.queued_max_request_bytes;
        let share = limit / threads.len();
        Self {
            broker,
            budget: Arc::new(Budget::new(limit)),
            sessions: Arc::default(),
            meters: APIS.iter().map(|_| Meter::new()).collect(),
            faulted: AtomicU64::new(0),
            refused: AtomicU64::new(0),
            threads: threads.into_iter().map(|thread| (thread, Pool::within(share))).collect(),
            descriptors,
            seats: Mutex::default(),
            vacated: Notify::new(),
        }
    }

    fn admit(self: &Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        let limit = self.broker.view().settings.max_connections.min(self.descriptors);
        let Some(seat) = self.seat(limit) else {
            let refused = self.refused.fetch_add(1, Relaxed) + 1;
            if refused.is_power_of_two() {
                tracing::warn!(%peer, refused, "refusing connections: max.connections and the limit on open files allow {limit}");
            }
            return;
        };
        let (thread, pool) = &self.threads[seat.number % self.threads.len()];
        let (stream, pool) =
            (stream.set_nodelay(true).and_then(|()| stream.into_std()), pool.clone());
        // A socket is driven by the runtime in which it is registered.
        thread.spawn(async move {
            match stream.and_then(TcpStream::from_std) {
                Ok(stream) => Connection::new(stream, peer, seat, pool).run().await,
                Err(error) => tracing::warn!(%peer, %error, "cannot serve a connection"),
            }
        });
    }

    fn seat(self: &Arc<Self>, limit: usize) -> Option<Seat> {
        let mut seats = self.seats.lock();
        (seats.taken.len() < limit).then(|| {
            let (number, (dismiss, dismissal)) = (seats.next, oneshot::channel());
            seats.next += 1;
            seats.taken.insert(number, Some(dismiss));
            Seat { shared: self.clone(), dismissal, number }
        })
    }

    fn open_connections(&self) -> usize {
        self.seats.lock().taken.len()
    }

    fn dismiss_all(&self) {
        self.seats.lock().taken.values_mut().for_each(|dismiss| *dismiss = None);
    }

    async fn emptied(&self) {
        loop {
            let vacated = self.vacated.notified();
            if self.open_connections() == 0 {
                return;
            }
            vacated.await;
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.shared.seats.lock().taken.remove(&self.number);
        self.shared.vacated.notify_waiters();
    }
}
