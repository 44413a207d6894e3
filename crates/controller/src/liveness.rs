//! When the controller last heard from each node.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_metadata::{Image, NodeState};
use carril_wire::{Incarnation, NodeId, Timestamp};

/// Beyond this many runs of nodes, the one that has been silent longest is forgotten.
const MAX_SESSIONS: usize = 4096;

/// The sessions of one controller's term. Each run of a node has its own, so a stray process with
/// the same id can neither prolong nor end it.
#[derive(Clone, Debug)]
pub struct Liveness {
    since: Timestamp,
    heard: BTreeMap<(NodeId, Incarnation), Timestamp>,
}

impl Liveness {
    /// On becoming controller: every node gets a full session from `now`.
    pub fn new(now: Timestamp) -> Self {
        Self { since: now, heard: BTreeMap::new() }
    }

    /// Notes a heartbeat or a registration.
    pub fn heard(&mut self, node: NodeId, incarnation: Incarnation, now: Timestamp) {
        self.heard.insert((node, incarnation), now);
        if self.heard.len() > MAX_SESSIONS
            && let Some((&oldest, _)) = self.heard.iter().min_by_key(|(_, at)| **at)
        {
            self.heard.remove(&oldest);
        }
    }

    /// The nodes to fence: those not fenced yet whose session has run out.
    pub fn silent(
        &self,
        image: &Image,
        now: Timestamp,
        session_timeout: Duration,
    ) -> Vec<(NodeId, Incarnation)> {
        let unfenced = image.nodes().filter(|node| node.state != NodeState::Fenced);
        unfenced
            .map(|node| (node.id, node.incarnation))
            .filter(|run| now - *self.heard.get(run).unwrap_or(&self.since) >= session_timeout)
            .collect()
    }

    /// Extends every session by a span in which the controller itself could not listen.
    pub fn paused(&mut self, span: Duration) {
        for at in self.heard.values_mut().chain([&mut self.since]) {
            *at = *at + span;
        }
    }
}
