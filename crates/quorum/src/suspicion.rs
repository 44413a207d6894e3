//! Replaces a dead leader without waiting for its lease to end.
//!
//! A voter that suspects the leader canvasses the others. If a majority shares the suspicion, the
//! best of them stands as if the leader had resigned in its favour. This is an ordinary election,
//! so a mistake costs a term and nothing else; and a minority's suspicion changes nothing at all.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use carril_wire::NodeId;
use futures_util::future::join_all;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::TransferLeaderRequest;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::format::{Ballot, Position, Roster, Vote};
use crate::message::{Message, Reply, Request, Stance};
use crate::outbound::Network;
use crate::raft::Raft;
use crate::scope::Scope;
use crate::{Leadership, Member};

/// The pause between rounds, in which the others may come to suspect the leader too.
const CANVASS_PAUSE: Duration = Duration::from_millis(25);

pub(crate) struct Suspicion {
    me: Member,
    raft: Raft,
    network: Network,
    /// The suspected leader, and when the suspicion lapses.
    held: Mutex<Option<(Leadership, Instant)>>,
}

impl Suspicion {
    pub fn new(raft: Raft, network: Network) -> Arc<Self> {
        Arc::new(Self { me: *raft.node_id(), raft, network, held: Mutex::new(None) })
    }

    /// Suspects `node` for the length of a lease, if it is the leader.
    pub fn raise(self: &Arc<Self>, node: NodeId, scope: &Scope) {
        let Some(leader) = self.leader() else { return };
        if leader.member.node != node || leader.member == self.me {
            return;
        }
        let is_new = self.suspect().is_none();
        *self.held.lock() = Some((leader, Instant::now() + self.network.timing.lease));
        if is_new {
            scope.spawn(self.clone().campaign(leader));
        }
    }

    /// Ranks by log and then by id, so that of any two voters exactly one defers.
    pub fn stance(&self, asker: Ballot, its_last: Option<Position>) -> Stance {
        if self.suspect().is_none_or(|leader| leader.term != asker.term) {
            Stance::Loyal
        } else if (its_last, Reverse(asker.member)) > (self.network.store.last(), Reverse(self.me))
        {
            Stance::Defers
        } else {
            Stance::Outranks
        }
    }

    fn leader(&self) -> Option<Leadership> {
        Leadership::of(&self.raft.metrics().borrow_watched())
    }

    fn suspect(&self) -> Option<Leadership> {
        let (leader, lapses) = (*self.held.lock())?;
        (Instant::now() < lapses && self.leader() == Some(leader)).then_some(leader)
    }

    async fn campaign(self: Arc<Self>, leader: Leadership) {
        while self.suspect() == Some(leader) {
            if self.canvass(leader).await {
                let vote = Vote::Leader(Ballot { term: leader.term, member: leader.member });
                let resignation = TransferLeaderRequest::new(vote.into(), self.me, None);
                if matches!(self.raft.handle_transfer_leader(resignation).await, Ok(Ok(()))) {
                    return;
                }
            }
            sleep(CANVASS_PAUSE).await;
        }
    }

    /// Whether this member should stand.
    async fn canvass(&self, leader: Leadership) -> bool {
        let members = self.raft.metrics().borrow_watched().membership_config.clone();
        let mut others: BTreeSet<_> = members.voter_ids().collect();
        if !others.remove(&self.me) {
            return false;
        }
        others.remove(&leader.member);
        let stances = join_all(others.iter().map(|&voter| self.ask(voter, leader.term))).await;
        let deferring = others.iter().zip(&stances).filter(|(_, s)| **s == Some(Stance::Defers));
        let backers = deferring.map(|(&voter, _)| voter).chain([self.me]).collect();
        !stances.contains(&Some(Stance::Outranks))
            && Roster::from(members.membership()).is_quorum(&backers)
    }

    async fn ask(&self, to: Member, term: u64) -> Option<Stance> {
        let request = Request::Canvass { last: self.network.store.last() };
        let message = Message { to, from: Ballot { term, member: self.me }, request };
        match timeout(self.network.timing.heartbeat, self.network.call(&message)).await {
            Ok(Ok(Reply::Stance(stance))) => Some(stance),
            _ => None,
        }
    }
}
