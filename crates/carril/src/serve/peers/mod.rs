//! TCP between nodes. The broker gets a connection only once it has passed the [`Gate`].

mod gate;
mod greeting;
mod stream;

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Broker, Network, Stream};
use carril_metadata::Address;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

pub(super) use gate::Gate;

/// Keeps a lack of descriptors from becoming a busy loop.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// A node that dials waits no longer than this either.
const GATE_TIMEOUT: Duration = Duration::from_secs(2);
/// Beyond this the oldest gives way, so that idle strangers cannot keep a node out.
const MAX_AT_GATE: usize = 128;
const COMPLAINT_PERIOD: Duration = Duration::from_secs(10);
const MAX_COMPLAINTS: usize = 32;

pub(super) struct Tcp(pub Arc<Gate>);

impl Network for Tcp {
    fn connect(
        &self,
        address: Address,
    ) -> Pin<Box<dyn Future<Output = io::Result<Box<dyn Stream>>> + Send>> {
        let gate = self.0.clone();
        Box::pin(async move {
            let socket = TcpStream::connect((&*address.host, address.port)).await?;
            socket.set_nodelay(true)?;
            // Only connecting may fail with `ConnectionRefused`, which gets a node fenced at once.
            let refusal = |mismatch| io::Error::new(ErrorKind::InvalidData, mismatch);
            gate.dial(socket, &address).await.map_err(refusal)
        })
    }
}

/// Hands the connections that arrive on `sockets` to the broker, on the current runtime.
pub(super) fn accept(
    sockets: Vec<std::net::TcpListener>,
    gate: Arc<Gate>,
    broker: &Arc<Broker>,
) -> io::Result<()> {
    let control = Handle::current();
    // Strangers can make a node sign handshakes, and no heartbeat may wait behind those.
    let thread =
        if gate.has_tls() { super::threads::spawn("peer-tls".into())? } else { control.clone() };
    let complaints = Mutex::new((Instant::now(), BTreeSet::new()));
    let porter = Arc::new(Porter { gate, broker: broker.clone(), control, complaints });
    let _inside = thread.enter();
    for socket in sockets {
        thread.spawn(porter.clone().keep_accepting(super::ports::register(socket)?));
    }
    Ok(())
}

struct Porter {
    gate: Arc<Gate>,
    broker: Arc<Broker>,
    control: Handle,
    /// What has been logged since that moment. A refused node dials again and again.
    complaints: Mutex<(Instant, BTreeSet<String>)>,
}

impl Porter {
    async fn keep_accepting(self: Arc<Self>, socket: TcpListener) {
        let mut at_gate = VecDeque::<AbortHandle>::new();
        loop {
            match socket.accept().await {
                Ok((stream, origin)) => {
                    at_gate.retain(|task| !task.is_finished());
                    at_gate.push_back(
                        tokio::spawn(self.clone().receive(stream, origin)).abort_handle(),
                    );
                    if at_gate.len() > MAX_AT_GATE {
                        at_gate.pop_front().inspect(AbortHandle::abort);
                    }
                    // Lets a node's connection get further before a flood can push it out.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    if self.is_news(error.to_string()) {
                        tracing::warn!(%error, "cannot accept a peer connection");
                    }
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    async fn receive(self: Arc<Self>, socket: TcpStream, origin: SocketAddr) {
        match self.admit(socket).await {
            Ok(stream) => self.broker.serve_peer(stream, origin.to_string()),
            Err(error) if self.is_news(format!("{} {error}", origin.ip())) => {
                tracing::warn!(%origin, %error, "refused a peer connection");
            }
            Err(_) => {}
        }
    }

    async fn admit(&self, socket: TcpStream) -> io::Result<Box<dyn Stream>> {
        socket.set_nodelay(true)?;
        let admitted = timeout(GATE_TIMEOUT, self.gate.admit(socket)).await;
        let silent = |_| io::Error::other("it did not say who it is in time");
        let stream = admitted.map_err(silent)?.map_err(io::Error::other)?;
        let _inside = self.control.enter();
        stream.adopt()
    }

    fn is_news(&self, complaint: String) -> bool {
        let (since, logged) = &mut *self.complaints.lock();
        if since.elapsed() > COMPLAINT_PERIOD {
            (*since, *logged) = (Instant::now(), BTreeSet::new());
        }
        logged.len() < MAX_COMPLAINTS && logged.insert(complaint)
    }
}
