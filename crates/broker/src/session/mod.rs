//! This node's place in its cluster: finding the cluster, registering, staying alive and leaving.

mod forming;
mod leaving;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use carril_controller::Register;
use carril_metadata::{Node, NodeState};
use carril_wire::{ErrorCode, Incarnation, Refusal};
use tokio::time::{Instant, sleep, timeout};

use crate::Broker;
use crate::backoff::Backoff;
use crate::data_dir::Identity;
use crate::peer::question::{Beat, Enrol};

/// How long one attempt to register waits for the controller.
const ENROL_PATIENCE: Duration = Duration::from_secs(2);

impl Broker {
    /// Keeps the node a member of its cluster. It ends only with a reason to stop.
    pub(crate) async fn keep_session(
        self: &Arc<Self>,
        identity: Identity,
        previous: Option<Incarnation>,
    ) -> Result<Infallible, String> {
        let identity = self.find_cluster(identity).await?;
        let (never, ..) = tokio::try_join!(biased; self.stay_registered(previous), self.check_cluster(), self.seek_vote(identity))?;
        Ok(never)
    }

    /// A late request of an earlier run can displace this one, which then registers again. If it
    /// was displaced by a running node, that is refused.
    async fn stay_registered(
        self: &Arc<Self>,
        mut previous: Option<Incarnation>,
    ) -> Result<Infallible, String> {
        loop {
            let register = Register { node: self.me.clone(), previous: previous.take() };
            let version = tokio::select! {
                biased;
                enrolled = self.enrol_through(|| vec![self.me.id], &register) => enrolled?,
                enrolled = self.enrol_through(|| self.peers.known(), &register) => enrolled?,
            };
            self.send_heartbeats(version).await;
            tracing::warn!(
                "the controller no longer knows this run of the node; registering again"
            );
        }
    }

    async fn enrol_through(
        self: &Arc<Self>,
        members: impl Fn() -> Vec<carril_wire::NodeId>,
        register: &Register,
    ) -> Result<u64, String> {
        let mut backoff = Backoff::default();
        loop {
            for member in members() {
                match self.ask(member, Enrol(register.clone())).await {
                    Ok(Ok(version)) => return Ok(version),
                    Ok(Err(refusal)) if refusal.code == ErrorCode::DuplicateBrokerRegistration => {
                        return Err(refusal.to_string());
                    }
                    Ok(Err(cause)) => tracing::warn!(%member, %cause, "cannot register yet"),
                    Err(_) => {}
                }
            }
            backoff.wait().await;
        }
    }

    /// Returns when a controller that has seen the registration at `version` knows another run.
    async fn send_heartbeats(self: &Arc<Self>, version: u64) {
        let beat = Beat { node: self.me.id, incarnation: self.me.incarnation };
        let (settings, mut answered) = (self.startup.settings(), Instant::now());
        loop {
            let answer = timeout(settings.broker_session_timeout, self.ask_controller(beat)).await;
            if let Ok(Some(_)) = answer {
                answered = Instant::now();
            }
            let is_adrift = answered.elapsed() >= settings.broker_session_timeout;
            self.peers.is_adrift.store(is_adrift, Relaxed);
            if let Ok(Some(known)) = answer
                && known.version >= version
                && known.incarnation != Some(beat.incarnation)
            {
                return;
            }
            sleep(settings.broker_heartbeat_interval).await;
        }
    }

    /// Whether a controller with a majority behind it has answered lately. Knowing one is not
    /// enough: a node that is cut off goes on naming the last that it heard of.
    pub fn reaches_controller(&self) -> bool {
        self.controller().is_some() && !self.peers.is_adrift.load(Relaxed)
    }

    /// Registers a starting node, unless another with its id is running.
    pub(crate) async fn enrol(self: &Arc<Self>, register: Register) -> Result<u64, Refusal> {
        let registered = self.image().node(register.node.id).cloned();
        if let Some(registered) = registered {
            self.screen(&register.node, &registered).await?;
        }
        Ok(self.forwarder.submit(register, ENROL_PATIENCE).await?.0)
    }

    async fn screen(&self, newcomer: &Node, registered: &Node) -> Result<(), Refusal> {
        let (id, has_same_data) = (newcomer.id, newcomer.directory == registered.directory);
        let Some(address) = &registered.peer else { return Ok(()) };
        if newcomer.incarnation == registered.incarnation
            || (has_same_data && newcomer.peer == registered.peer)
        {
            return Ok(());
        }
        match self.peers.probe(id).await {
            Ok(party) if party.incarnation == registered.incarnation => Err(Refusal::new(
                ErrorCode::DuplicateBrokerRegistration,
                format!("node {id} is already running at {address}; pass an unused --node-id"),
            )),
            Err(_) if !has_same_data && registered.state != NodeState::Fenced => Err(Refusal::new(
                ErrorCode::RequestTimedOut,
                format!("node {id} at {address} may still be running; waiting until it is fenced"),
            )),
            _ => Ok(()),
        }
    }
}
