//! The network between the machines. As with TCP, bytes arrive in order or not at all, and those
//! that a cut holds up arrive when it heals.

mod stream;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use carril_broker::{Broker, Stream};
use carril_metadata::Address;
use carril_wire::NodeId;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::trace::note;
use stream::{End, Pipe};

/// How often an unanswered attempt to connect is repeated.
const SYN_RETRY: Duration = Duration::from_secs(1);
/// One delay in this many is much longer than the others.
const SPIKE_ODDS: u32 = 100;
const SPIKE_FACTOR: u64 = 20;

/// A handle on the network. A machine is named by the id that its node has by default.
#[derive(Clone)]
pub struct Network(Arc<Mutex<Fabric>>);

struct Fabric {
    rng: fastrand::Rng,
    max_delay_ms: u64,
    /// A machine that is missing here has no power.
    ports: BTreeMap<NodeId, Port>,
    /// Overlapping cuts of one direction each have an entry.
    cuts: Vec<(NodeId, NodeId)>,
    /// A connection is an even index, from the caller, and the next, back to it.
    pipes: BTreeMap<u64, Pipe>,
    next_pipe: u64,
    /// When the last stranded bytes arrive.
    stranded_until: Option<Instant>,
}

#[derive(Clone)]
enum Port {
    Closed,
    Open(Arc<Broker>),
}

/// One machine's way into the network.
struct Interface(Network, NodeId);

pub(crate) fn address_of(host: NodeId) -> Address {
    Address { host: host.to_string(), port: 1 }
}

impl Network {
    pub(crate) fn new(rng: fastrand::Rng) -> Self {
        let (ports, cuts, pipes, stranded_until) = Default::default();
        let fabric =
            Fabric { rng, max_delay_ms: 1, ports, cuts, pipes, next_pipe: 0, stranded_until };
        Self(Arc::new(Mutex::new(fabric)))
    }

    pub fn set_max_delay(&self, milliseconds: u64) {
        self.0.lock().max_delay_ms = milliseconds;
    }

    /// The time that one message takes.
    pub fn delay(&self) -> Duration {
        self.0.lock().delay()
    }

    /// Holds up all that goes in these directions.
    pub fn cut(&self, directions: &[(NodeId, NodeId)]) {
        note!("cut {:?}", numbers(directions));
        self.0.lock().cuts.extend(directions);
    }

    pub fn heal(&self, directions: &[(NodeId, NodeId)]) {
        note!("heal {:?}", numbers(directions));
        let mut fabric = self.0.lock();
        for direction in directions {
            let index = fabric.cuts.iter().position(|cut| cut == direction);
            fabric.cuts.swap_remove(index.expect("it was cut"));
        }
        fabric.wake_all();
    }

    /// Breaks about half of the connections of `host`, and both ends learn of it at once.
    pub fn reset_some(&self, host: NodeId) {
        note!("reset connections of {host}");
        let mut fabric = self.0.lock();
        let mut broken = fabric.find(|pipe| pipe.from == host);
        broken.retain(|_| fabric.rng.bool());
        for id in broken {
            [id, id ^ 1].into_iter().for_each(|id| fabric.with_pipe(id, Pipe::reset));
        }
    }

    /// Holds up what `from` sends on the connections that it has opened to `to`. Its end of them
    /// breaks after `noticed`, yet what it had sent arrives after `held`, behind its retries.
    pub async fn strand(&self, (from, to): (NodeId, NodeId), noticed: Duration, held: Duration) {
        note!("strand connections from {from} to {to} for {noticed:?}, their bytes for {held:?}");
        let mut stranded = self.0.lock().find(|pipe| (pipe.from, pipe.to) == (from, to));
        stranded.retain(|id| id % 2 == 0);
        let until = Instant::now() + held;
        let latest = self.0.lock().stranded_until.max(Some(until));
        self.0.lock().stranded_until = latest;
        stranded.iter().for_each(|&id| self.0.lock().with_pipe(id, |pipe| pipe.strand(until)));
        sleep(noticed).await;
        stranded.iter().for_each(|&id| self.0.lock().with_pipe(id ^ 1, Pipe::reset));
    }

    /// Waits until what was stranded has arrived and has had time to take effect.
    pub(crate) async fn await_stranded(&self) {
        let settled = self.0.lock().stranded_until.map(|until| until + Duration::from_secs(1));
        if let Some(settled) = settled.filter(|settled| *settled > Instant::now()) {
            tokio::time::sleep_until(settled).await;
        }
    }

    /// Opens a connection to the peer port of `to`.
    pub async fn connect(&self, from: NodeId, to: NodeId) -> io::Result<Box<dyn Stream>> {
        sleep(self.delay()).await;
        while !self.0.lock().is_reachable(from, to) {
            sleep(SYN_RETRY).await;
        }
        let port = self.0.lock().ports.get(&to).cloned();
        let Some(Port::Open(broker)) = port else {
            return Err(ErrorKind::ConnectionRefused.into());
        };
        let id = self.0.lock().lay_pipes(from, to);
        broker.serve_peer(Box::new(End::new(self.clone(), id ^ 1)), format!("machine {from}"));
        Ok(Box::new(End::new(self.clone(), id)))
    }

    pub(crate) fn interface(&self, host: NodeId) -> Arc<dyn carril_broker::Network> {
        Arc::new(Interface(self.clone(), host))
    }

    pub(crate) fn open_port(&self, host: NodeId, broker: Arc<Broker>) {
        self.0.lock().ports.insert(host, Port::Open(broker));
    }

    /// The machine has power, and refuses connections.
    pub(crate) fn close_port(&self, host: NodeId) {
        let earlier = self.0.lock().ports.insert(host, Port::Closed);
        drop(earlier);
        self.0.lock().wake_all();
    }

    /// The machine falls silent, and what it had yet to send is lost.
    pub(crate) fn unplug(&self, host: NodeId) {
        let earlier = self.0.lock().ports.remove(&host);
        drop(earlier);
        self.0.lock().pipes.values_mut().filter(|pipe| pipe.from == host).for_each(Pipe::orphan);
    }
}

impl Fabric {
    fn delay(&mut self) -> Duration {
        let factor = if self.rng.u32(..SPIKE_ODDS) == 0 { SPIKE_FACTOR } else { 1 };
        Duration::from_millis(self.rng.u64(..=self.max_delay_ms * factor))
    }

    fn carries(&self, from: NodeId, to: NodeId) -> bool {
        self.ports.contains_key(&from) && !self.cuts.contains(&(from, to))
    }

    fn is_reachable(&self, from: NodeId, to: NodeId) -> bool {
        self.carries(from, to) && self.carries(to, from)
    }

    fn lay_pipes(&mut self, from: NodeId, to: NodeId) -> u64 {
        let id = self.next_pipe;
        self.next_pipe += 2;
        self.pipes.extend([(id, Pipe::new(from, to)), (id ^ 1, Pipe::new(to, from))]);
        id
    }

    fn with_pipe(&mut self, id: u64, change: impl FnOnce(&mut Pipe)) {
        self.pipes.get_mut(&id).map(change);
    }

    fn find(&self, is_wanted: impl Fn(&Pipe) -> bool) -> Vec<u64> {
        self.pipes.iter().filter(|(_, pipe)| is_wanted(pipe)).map(|(id, _)| *id).collect()
    }

    fn wake_all(&mut self) {
        self.pipes.values_mut().filter_map(|pipe| pipe.reader.take()).for_each(Waker::wake);
    }
}

impl carril_broker::Network for Interface {
    fn connect(&self, address: Address) -> BoxFuture<'static, io::Result<Box<dyn Stream>>> {
        let (network, from) = (self.0.clone(), self.1);
        let to = NodeId(address.host.parse().expect("a host is a number"));
        Box::pin(async move { network.connect(from, to).await })
    }
}

fn numbers(directions: &[(NodeId, NodeId)]) -> Vec<(i32, i32)> {
    directions.iter().map(|(from, to)| (from.0, to.0)).collect()
}
