//! Accepts clients and deals their connections out to the network threads.

use std::io;
use std::mem::Discriminant;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use carril_broker::audit::Complaints;
use carril_broker::{Broker, ClientStats, ListenerStats};
use carril_metadata::settings::SaslMechanism;
use carril_tls::Acceptor;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::apis::{APIS, SessionQuota};
use crate::call::Client;
use crate::connection::attend;
use crate::fault::Fault;
use crate::login::Login;
use crate::memory::{Budget, Pool};
use crate::seating::Seating;
use crate::stats::{Meter, Outcomes};

/// How long accepting rests after an error such as running out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Connections end sooner by themselves, unless an append hangs on the disk.
const MAX_CLOSING_TIME: Duration = Duration::from_secs(5);
/// What all who have yet to log in share for their large requests.
const LOBBY_BYTES: usize = 8 * 1024 * 1024;

/// The way in for Kafka clients. Dropping it closes it without waiting.
pub struct Door {
    shared: Arc<Shared>,
    listeners: Vec<Arc<Listener>>,
    acceptors: Mutex<JoinSet<()>>,
}

/// A named listener, and what its clients must go through.
pub struct Entrance {
    pub name: String,
    pub sockets: Vec<std::net::TcpListener>,
    pub tls: Option<Acceptor>,
    /// If there are any, a client must log in by one of them.
    pub mechanisms: Vec<SaslMechanism>,
}

/// What the connections of one [`Entrance`] have in common.
pub(crate) struct Listener {
    pub name: String,
    pub tls: Option<Acceptor>,
    pub outcomes: Outcomes,
    mechanisms: Vec<SaslMechanism>,
}

/// What all connections have in common.
pub(crate) struct Shared {
    pub broker: Arc<Broker>,
    pub enforces_acls: bool,
    pub authentication_timeout: Duration,
    pub budget: Arc<Budget>,
    /// The budget of those who have yet to log in.
    pub lobby: Arc<Budget>,
    pub sessions: Arc<SessionQuota>,
    /// In the order of [`APIS`].
    pub meters: Vec<Meter>,
    pub faulted: AtomicU64,
    pub complaints: Complaints<Discriminant<Fault>>,
    seating: Arc<Seating>,
    threads: Vec<(Handle, Arc<Pool>)>,
    catch_up: Vec<Handle>,
}

impl Door {
    /// Serves `entrances` on `threads`, and readers of cold backlogs on `catch_up`; each are at
    /// least one current-thread runtime. However high `max.connections` is, it takes no more than
    /// `descriptors` connections.
    pub fn open(
        broker: Arc<Broker>,
        entrances: Vec<Entrance>,
        threads: Vec<Handle>,
        catch_up: Vec<Handle>,
        descriptors: usize,
    ) -> Self {
        let shared = Arc::new(Shared::new(broker, threads, catch_up, descriptors));
        let (mut listeners, mut acceptors) = (Vec::new(), JoinSet::new());
        for Entrance { name, sockets, tls, mechanisms } in entrances {
            let listener =
                Arc::new(Listener { name, tls, mechanisms, outcomes: Outcomes::default() });
            for socket in sockets {
                let accepting = accept(shared.clone(), listener.clone(), socket);
                acceptors.spawn_on(accepting, &shared.threads[0].0);
            }
            listeners.push(listener);
        }
        Self { shared, listeners, acceptors: Mutex::new(acceptors) }
    }

    /// Stops accepting and reading, gives the replies under way a moment, and closes.
    pub async fn close(&self) {
        let mut acceptors = std::mem::take(&mut *self.acceptors.lock());
        acceptors.shutdown().await;
        self.shared.seating.dismiss_all();
        if tokio::time::timeout(MAX_CLOSING_TIME, self.shared.seating.emptied()).await.is_err() {
            tracing::warn!("some connections are still busy after {MAX_CLOSING_TIME:?}");
        }
    }

    pub fn stats(&self) -> ClientStats {
        let (shared, seating) = (&self.shared, &self.shared.seating);
        let guarded = self.listeners.iter().filter(|listener| listener.is_guarded());
        ClientStats {
            apis: APIS
                .iter()
                .zip(&shared.meters)
                .map(|(api, meter)| meter.read(api.name))
                .collect(),
            listeners: guarded.map(|listener| listener.stats()).collect(),
            open_connections: seating.taken(),
            refused_connections: seating.refused.load(Relaxed),
            refused_by_address: seating.refused_by_address.load(Relaxed),
            displaced_connections: seating.displaced.load(Relaxed),
            faulted_connections: shared.faulted.load(Relaxed),
            request_bytes: shared.budget.used(),
            fetch_sessions: shared.sessions.open(),
        }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.acceptors.get_mut().abort_all();
        self.shared.seating.dismiss_all();
    }
}

impl Listener {
    /// Whether a client has something to go through before its first request.
    fn is_guarded(&self) -> bool {
        self.tls.is_some() || !self.mechanisms.is_empty()
    }

    fn stats(&self) -> ListenerStats {
        ListenerStats {
            name: self.name.clone(),
            authentications: self.outcomes.read(),
            certificate_expiry: self.tls.as_ref().map(Acceptor::expires),
        }
    }
}

async fn accept(shared: Arc<Shared>, listener: Arc<Listener>, socket: std::net::TcpListener) {
    let socket = match socket.set_nonblocking(true).and_then(|()| socket.try_into()) {
        Ok::<TcpListener, _>(socket) => socket,
        Err(error) => return tracing::error!(%error, "cannot listen for clients"),
    };
    let mut is_failing = false;
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                is_failing = false;
                shared.admit(&listener, stream, peer).await;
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
    fn new(
        broker: Arc<Broker>,
        threads: Vec<Handle>,
        catch_up: Vec<Handle>,
        descriptors: usize,
    ) -> Self {
        let settings = broker.view().settings.clone();
        let share = settings.queued_max_request_bytes / threads.len();
        Self {
            broker,
            enforces_acls: settings.enforces_acls(),
            authentication_timeout: settings.security.authentication_timeout,
            budget: Arc::new(Budget::new(settings.queued_max_request_bytes)),
            lobby: Arc::new(Budget::new(LOBBY_BYTES)),
            sessions: Arc::default(),
            meters: APIS.iter().map(|_| Meter::new()).collect(),
            faulted: AtomicU64::new(0),
            complaints: Complaints::default(),
            seating: Arc::new(Seating::new(descriptors)),
            threads: threads.into_iter().map(|thread| (thread, Pool::within(share))).collect(),
            catch_up,
        }
    }

    pub fn catch_up_thread(&self, seat: usize) -> &Handle {
        &self.catch_up[seat % self.catch_up.len()]
    }

    async fn admit(
        self: &Arc<Self>,
        listener: &Arc<Listener>,
        stream: TcpStream,
        peer: SocketAddr,
    ) {
        let settings = self.broker.view().settings.clone();
        let Some(mut seat) = self.seating.seat(peer.ip().to_canonical(), &settings).await else {
            return;
        };
        if listener.is_guarded() {
            seat.mark_stranger();
        }
        let (deadline, mechanisms) =
            (Instant::now() + self.authentication_timeout, &listener.mechanisms);
        let login = (!mechanisms.is_empty()).then(|| Login::new(mechanisms.clone(), deadline));
        let client = Arc::new(Client::new(self.clone(), listener.clone(), peer, login));
        let (thread, pool) = &self.threads[seat.number % self.threads.len()];
        let (stream, pool) =
            (stream.set_nodelay(true).and_then(|()| stream.into_std()), pool.clone());
        // A socket is driven by the runtime in which it is registered.
        thread.spawn(async move {
            match stream.and_then(TcpStream::from_std) {
                Ok(stream) => attend(stream, client, seat, pool, deadline).await,
                Err(error) => tracing::warn!(%peer, %error, "cannot serve a connection"),
            }
        });
    }
}
