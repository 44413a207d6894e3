//! Transactions: their coordinators, and what passes between those and partitions' leaders.

mod coordinator;
mod enlist;
mod markers;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use carril_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use carril_transactions::{AddPartitions, Call, Count, List, Listing, Reply, Request};
pub use carril_transactions::{Census, State};
use carril_wire::{NodeId, Producer, Refusal};

use crate::Broker;
use crate::coordinator::Pool;
pub(crate) use enlist::{Enlist, Enlisted};
pub(crate) use markers::{MarkersWritten, WriteMarkers};

/// Other requests may take the producer ids that were fetched for this one.
const MAX_RESTOCKS: usize = 3;

#[derive(Default)]
pub(crate) struct Transactions {
    pub coordinators: Pool<coordinator::Transactors>,
    commits: AtomicU64,
    aborts: AtomicU64,
    timeouts: AtomicU64,
}

/// Figures of the transaction coordinators on one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TransactionStats {
    pub census: Census,
    /// Since the node started, as are the other two.
    pub commits: u64,
    pub aborts: u64,
    /// The aborts of transactions that took too long.
    pub timeouts: u64,
}

impl Broker {
    /// Asks the coordinator of the call's transactional id, which has to run on this node.
    pub async fn transaction<C: Call>(self: &Arc<Self>, call: C) -> Result<C::Answer, Refusal> {
        let request: Request = call.into();
        let id = request.transactional_id();
        let home = id.and_then(|id| self.view().home_of(TRANSACTIONS_TOPIC, id)).map(|it| it.index);
        for _ in 0..MAX_RESTOCKS {
            match self.transactions.coordinators.ask(home, request.clone()).await {
                Reply::OutOfProducerIds => drop(self.stock_producer_ids().await?),
                reply => return C::answer(reply),
            }
        }
        C::answer(Reply::OutOfProducerIds)
    }

    /// Adds the group's partition of the offsets topic to the producer's transaction.
    pub async fn add_offsets(
        self: &Arc<Self>,
        transactional_id: String,
        producer: Producer,
        group_id: &str,
    ) -> Result<(), Refusal> {
        let partitions = vec![self.provide_home(OFFSETS_TOPIC, group_id).await?];
        self.transaction(AddPartitions { transactional_id, producer, partitions }).await
    }

    /// The ids that this node coordinates.
    pub async fn list_transactions(&self, filter: List) -> Result<Vec<Listing>, Refusal> {
        let replies = self.transactions.coordinators.ask_each(|| filter.clone().into()).await;
        let parts: Result<Vec<_>, _> = replies.into_iter().map(List::answer).collect();
        Ok(parts?.into_iter().flatten().collect())
    }

    /// The node that coordinates a transactional id. The state topic is created on first use.
    pub async fn find_transaction_coordinator(
        self: &Arc<Self>,
        transactional_id: &str,
    ) -> Result<NodeId, Refusal> {
        self.locate(TRANSACTIONS_TOPIC, transactional_id).await
    }

    /// Whether to publish the feature `transaction.version`, which speaks for every node.
    pub fn offers_transactions_v2(&self) -> bool {
        self.peers.outdated().is_none()
    }

    /// Coordinators that are loading are left out.
    pub async fn transaction_stats(&self) -> TransactionStats {
        let Transactions { coordinators, commits, aborts, timeouts } = &self.transactions;
        let replies = coordinators.ask_each(|| Count.into()).await;
        let parts = replies.into_iter().filter_map(|reply| Count::answer(reply).ok());
        TransactionStats {
            census: parts.fold(Census::default(), Census::merge),
            commits: commits.load(Relaxed),
            aborts: aborts.load(Relaxed),
            timeouts: timeouts.load(Relaxed),
        }
    }
}
