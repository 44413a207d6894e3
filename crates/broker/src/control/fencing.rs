//! Notices dead nodes: by their silence, or at once when their peer port closes.

use std::collections::BTreeSet;
use std::time::Duration;

use carril_controller::{Command, Fence, Liveness, Unfence};
use carril_metadata::NodeState;
use carril_wire::{Incarnation, NodeId, Timestamp};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::voters::has_running_majority;
use crate::Broker;
use crate::peer::question::{Beat, Registration};

const TICK: Duration = Duration::from_millis(250);

/// What the controller has heard in its term. Empty on other nodes.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<Option<Term>>);

struct Term {
    liveness: Liveness,
    /// Fenced runs that have sent a heartbeat since.
    returned: BTreeSet<(NodeId, Incarnation)>,
}

impl Sessions {
    /// Begins a term at the given time, or ends it.
    pub fn reset(&self, since: Option<Timestamp>) {
        let term = |now| Term { liveness: Liveness::new(now), returned: BTreeSet::new() };
        *self.0.lock() = since.map(term);
    }

    pub fn heard(&self, node: NodeId, incarnation: Incarnation, now: Timestamp) {
        if let Some(term) = self.0.lock().as_mut() {
            term.liveness.heard(node, incarnation, now);
        }
    }
}

impl Broker {
    /// `None` if this node is not the controller, or has lost its majority.
    pub(crate) fn take_heartbeat(&self, Beat { node, incarnation }: Beat) -> Option<Registration> {
        let (image, mut term) = (self.image(), self.sessions.0.lock());
        let (term, known) = (term.as_mut()?, image.node(node));
        term.liveness.heard(node, incarnation, self.services.clock.steady());
        if known.is_some_and(|n| n.incarnation == incarnation && n.state == NodeState::Fenced) {
            term.returned.insert((node, incarnation));
        }
        let incarnation = known.map(|n| n.incarnation);
        has_running_majority(&self.quorum.status())
            .then(|| Registration { version: image.version(), incarnation })
    }

    pub(super) async fn keep_fencing(&self) {
        let clock = &self.services.clock;
        let mut looked = clock.steady();
        loop {
            let (now, gone) = (clock.steady(), self.peers.gone.get());
            // Silence proves nothing about the time in which this node was too busy to listen.
            let commands = self.judge_sessions(now, (now - looked).saturating_sub(TICK * 2));
            looked = now;
            if !commands.is_empty() {
                self.decide(commands).await;
            }
            _ = timeout(TICK, self.peers.gone.after(&gone)).await;
        }
    }

    /// Calls an election as soon as the controller's process is seen to be gone.
    pub(super) async fn suspect_controller(&self) {
        let mut gone = self.peers.gone.get();
        loop {
            if let Some(node) = self.controller().filter(|node| gone.contains_key(node)) {
                self.quorum.suspect(node);
            }
            gone = self.peers.gone.after(&gone).await;
        }
    }

    fn judge_sessions(&self, now: Timestamp, stalled: Duration) -> Vec<Command> {
        let (image, gone) = (self.image(), self.peers.gone.get());
        let mut term = self.sessions.0.lock();
        let Some(term) = term.as_mut() else { return Vec::new() };
        term.liveness.paused(stalled);
        term.liveness.heard(self.me.id, self.me.incarnation, now);
        let is_gone = |(node, run): &(NodeId, Incarnation)| gone.get(node) == Some(run);
        let unfenced = image.nodes().filter(|node| node.state != NodeState::Fenced);
        let mut dead: BTreeSet<_> =
            unfenced.map(|n| (n.id, n.incarnation)).filter(is_gone).collect();
        dead.extend(term.liveness.silent(&image, now, self.view().settings.broker_session_timeout));
        let returned = std::mem::take(&mut term.returned).into_iter().filter(|run| !is_gone(run));
        let fences = dead.into_iter().map(|(node, incarnation)| Fence { node, incarnation }.into());
        fences
            .chain(returned.map(|(node, incarnation)| Unfence { node, incarnation }.into()))
            .collect()
    }
}
