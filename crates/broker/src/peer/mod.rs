//! Connections to the other nodes: up to four for each pair, after one handshake.
//!
//! [`Peers`] dials, and [`server`] answers.

mod caller;
pub(crate) mod frame;
#[cfg(test)]
pub(crate) mod golden;
mod handshake;
pub(crate) mod question;
mod server;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use carril_controller::Outdated;
use carril_metadata::{Address, Image};
use carril_wire::{ClusterId, Incarnation, NodeId};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::latest::Latest;
use crate::tasks::Tasks;
use crate::{Network, Stream};
pub(crate) use caller::CallError;
use caller::Caller;
use handshake::Welcome;
pub use handshake::refuse_peer;
pub(crate) use handshake::{Party, Purpose};
use question::{Question, Raft, Request};

/// The largest frame on a control connection.
const MAX_CONTROL_FRAME: usize = 128 << 20;

/// This node's way to the others.
pub(crate) struct Peers {
    network: Arc<dyn Network>,
    tasks: Arc<Tasks>,
    node: NodeId,
    incarnation: Incarnation,
    pub cluster: OnceLock<ClusterId>,
    /// The addresses that the node was started with.
    seeds: BTreeMap<NodeId, Address>,
    image: Arc<Latest<Image>>,
    callers: Mutex<BTreeMap<(NodeId, Purpose), Caller>>,
    /// The nodes that spoke only an older protocol when they were last heard.
    outdated: Mutex<BTreeMap<NodeId, Outdated>>,
    /// Why each node last refused a probe.
    refusals: Mutex<BTreeMap<NodeId, String>>,
    /// Runs whose connection dropped and whose port then refused a new one.
    pub gone: Latest<BTreeMap<NodeId, Incarnation>>,
    /// Set while no controller has answered a heartbeat for a session timeout.
    pub is_adrift: AtomicBool,
}

impl Peers {
    pub fn new(
        network: Arc<dyn Network>,
        tasks: Arc<Tasks>,
        me: Party,
        seeds: BTreeMap<NodeId, Address>,
        image: Arc<Latest<Image>>,
    ) -> Self {
        Self {
            network,
            tasks,
            node: me.node,
            incarnation: me.incarnation,
            cluster: me.cluster.map(OnceLock::from).unwrap_or_default(),
            seeds,
            image,
            callers: Mutex::default(),
            outdated: Mutex::default(),
            refusals: Mutex::default(),
            gone: Latest::default(),
            is_adrift: AtomicBool::new(false),
        }
    }

    pub fn me(&self) -> Party {
        Party {
            cluster: self.cluster.get().copied(),
            node: self.node,
            incarnation: self.incarnation,
        }
    }

    /// Every other node that has an address.
    pub fn known(&self) -> Vec<NodeId> {
        let mut nodes: Vec<_> = self.image.get().nodes().map(|node| node.id).collect();
        nodes.extend(self.seeds.keys());
        nodes.sort_unstable();
        nodes.dedup();
        nodes.retain(|node| *node != self.node && !self.addresses(*node).is_empty());
        nodes
    }

    /// The newest committed metadata.
    pub fn image(&self) -> Arc<Image> {
        self.image.get()
    }

    /// The registered node with the oldest release, if one is known to run an older one than this.
    pub fn outdated(&self) -> Option<Outdated> {
        let (image, outdated) = (self.image.get(), self.outdated.lock());
        let registered = outdated.values().filter(|old| image.node(old.node).is_some());
        registered.min_by_key(|old| old.format).copied()
    }

    /// The same for a node that need not be registered yet.
    pub fn if_outdated(&self, node: NodeId) -> Option<Outdated> {
        self.outdated.lock().get(&node).copied()
    }

    fn note_protocol(&self, node: NodeId, protocol: u16) {
        if protocol < handshake::NEWEST {
            self.outdated.lock().insert(node, Outdated { node, format: protocol });
        } else {
            self.outdated.lock().remove(&node);
        }
    }

    /// Asks `node`, and waits as long as the connection stays alive.
    pub async fn ask<Q: Question>(
        self: &Arc<Self>,
        node: NodeId,
        question: Q,
    ) -> Result<Q::Answer, CallError> {
        let request: Request = question.into();
        let answer = self.caller(node, request.purpose()).call(request).await?;
        frame::decode(&answer).map_err(|_| CallError::Unanswered)
    }

    /// Who runs as `node` now. A node that answers with a refusal is logged, once for each reason.
    pub async fn probe(&self, node: NodeId) -> io::Result<Party> {
        let dialed = self.dial(node, Purpose::Probe).await.inspect_err(|error| {
            let (is_refusal, reason) = (error.kind() == ErrorKind::InvalidData, error.to_string());
            if is_refusal && self.refusals.lock().insert(node, reason.clone()) != Some(reason) {
                tracing::warn!(%node, %error, "cannot reach peer");
            }
        });
        Ok(dialed?.1.party)
    }

    /// Connects to the address that `node` registered, or else to the one configured for it: either
    /// may be out of date. `ConnectionRefused` means that all refused.
    pub async fn dial(
        &self,
        node: NodeId,
        purpose: Purpose,
    ) -> io::Result<(Box<dyn Stream>, Welcome)> {
        let mut failure: Option<io::Error> = None;
        for address in self.addresses(node) {
            let hello = handshake::Hello { from: self.me(), to: node, purpose };
            let attempt = timeout(handshake::TIMEOUT, async {
                let mut stream = self.network.connect(address).await?;
                let welcome = handshake::greet(&mut stream, hello).await?;
                self.note_protocol(node, welcome.version);
                Ok((stream, welcome))
            });
            match attempt.await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(connected) => return Ok(connected),
                Err(error) => {
                    let telling = failure.filter(|e| e.kind() != ErrorKind::ConnectionRefused);
                    failure = telling.or(Some(error));
                }
            }
        }
        Err(failure
            .unwrap_or_else(|| io::Error::new(ErrorKind::NotFound, "it has no peer address")))
    }

    fn addresses(&self, node: NodeId) -> Vec<Address> {
        let registered = self.image.get().node(node).and_then(|node| node.peer.clone());
        let mut addresses: Vec<_> = registered.into_iter().collect();
        addresses.extend(self.seeds.get(&node).cloned());
        addresses.dedup();
        addresses
    }

    fn caller(self: &Arc<Self>, node: NodeId, purpose: Purpose) -> Caller {
        let start = || Caller::start(self, node, purpose);
        self.callers.lock().entry((node, purpose)).or_insert_with(start).clone()
    }
}

/// Carries the quorum's messages over the control connections.
pub(crate) struct RaftTransport(pub Arc<Peers>);

impl carril_quorum::Transport for RaftTransport {
    fn call(
        &self,
        to: NodeId,
        message: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, carril_quorum::Unreachable>> {
        let peers = self.0.clone();
        Box::pin(async move {
            peers.ask(to, Raft(message)).await.ok().flatten().ok_or(carril_quorum::Unreachable)
        })
    }
}
