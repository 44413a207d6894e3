//! Takes a round to the lanes' leaders, with one question for each node, and appends it there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_metadata::NodeState;
use carril_router::mark_id;
use carril_wire::batch::CheckedBatch;
use carril_wire::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionId, Refusal, TopicId};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::TURNS;
use super::worker::{Job, Orders};
use crate::{Broker, Pending, View};

const PATIENCE: Duration = Duration::from_secs(10);

/// Appends to lanes that the node leads. The encoding is positional.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AppendRouted {
    pub(super) sender: Sender,
    pub(super) loads: Vec<Load>,
}

/// Each lane with its mark, once that is committed. After a refusal any of it may be written.
pub(crate) type RoutedAppended = Result<Vec<(u16, Offset)>, Refusal>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Sender {
    pub target: TopicId,
    /// The source's partition, and the epoch in which the sender leads it.
    pub index: i32,
    pub epoch: LeaderEpoch,
    pub era: u16,
}

/// What one lane gets. Without batches it only asks for the mark.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Load {
    pub lane: u16,
    /// The mark that the first batch follows.
    pub mark: Offset,
    pub batches: Vec<Bytes>,
}

impl Job<'_> {
    /// Every lane's committed mark.
    pub async fn probe(self, orders: &Orders) -> Result<Vec<Offset>, Refusal> {
        let ask = |lane| Load { lane, mark: Offset(0), batches: Vec::new() };
        let loads = (0..orders.route.lanes).map(ask).collect();
        let marks = self.broker.deliver(&orders.view, self.sender(orders), loads).await?;
        let mark = |lane| marks.get(&lane).copied().ok_or(ErrorCode::UnknownServerError.into());
        (0..orders.route.lanes).map(mark).collect()
    }

    /// Delivers on a task of its own, which holds `memory`, until nobody waits for the outcome.
    pub fn dispatch(
        self,
        orders: &Orders,
        loads: Vec<Load>,
        memory: Option<OwnedSemaphorePermit>,
    ) -> oneshot::Receiver<Result<(), Refusal>> {
        let (broker, view, sender) =
            (self.broker.clone(), orders.view.clone(), self.sender(orders));
        let (mut reply, outcome) = oneshot::channel();
        self.broker.tasks.on_data(sender.index, async move {
            tokio::select! {
                biased;
                () = reply.closed() => {}
                marks = broker.deliver(&view, sender, loads) => drop(reply.send(marks.map(drop))),
            }
            drop(memory);
        });
        outcome
    }

    fn sender(self, orders: &Orders) -> Sender {
        let (worker, era) = (self.worker, orders.feed().floor.era);
        Sender { target: worker.target, index: worker.index(), epoch: worker.epoch, era }
    }
}

impl Broker {
    async fn deliver(
        self: &Arc<Self>,
        view: &View,
        sender: Sender,
        loads: Vec<Load>,
    ) -> Result<BTreeMap<u16, Offset>, Refusal> {
        let mut by_leader = BTreeMap::<NodeId, Vec<Load>>::new();
        for load in loads {
            by_leader.entry(sender.leader_of(load.lane, view)?).or_default().push(load);
        }
        let ask = |(node, loads)| self.deliver_to(node, AppendRouted { sender, loads });
        let asked: Vec<_> = by_leader.into_iter().map(ask).collect();
        Ok(try_join_all(asked).await?.into_iter().flatten().collect())
    }

    /// It gives up on a node that the cluster has given up on.
    async fn deliver_to(self: &Arc<Self>, node: NodeId, question: AppendRouted) -> RoutedAppended {
        let is_gone = |view: &Arc<View>| {
            view.image.node(node).is_none_or(|node| node.state == NodeState::Fenced)
        };
        let answer = tokio::select! {
            biased;
            answer = self.ask_within(node, question, PATIENCE) => answer,
            _ = self.views.wait_for(is_gone) => None,
        };
        answer.unwrap_or_else(|| {
            let cause = format!("node {node}, which leads part of the target, does not answer");
            Err(Refusal::new(ErrorCode::RequestTimedOut, cause))
        })
    }

    pub(crate) async fn append_routed(self: &Arc<Self>, asked: AppendRouted) -> RoutedAppended {
        let AppendRouted { sender, loads } = asked;
        let turn = self.routes.turns[sender.turn()].lock().await;
        let (view, mut marks, mut commits) = (self.view(), Vec::new(), Vec::new());
        sender.check(&view)?;
        for load in loads {
            let lane = load.lane;
            let (mark, pending) = sender.unload(load, &view).await.map_err(|e| at(lane, &e))?;
            marks.push((lane, mark));
            commits.extend(pending.map(|commit| (lane, commit)));
        }
        drop((turn, view));
        for (lane, commit) in commits {
            commit.await.map_err(|code| at(lane, &code.into()))?;
        }
        Ok(marks)
    }
}

impl Sender {
    fn lane(self, lane: u16) -> PartitionId {
        PartitionId { topic: self.target, index: lane.into() }
    }

    fn leader_of(self, lane: u16, view: &View) -> Result<NodeId, Refusal> {
        view.image.partition(self.lane(lane)).and_then(|lane| lane.leader).ok_or_else(|| {
            let cause = format!("partition {lane} of the target has no leader");
            Refusal::new(ErrorCode::LeaderNotAvailable, cause)
        })
    }

    fn turn(self) -> usize {
        (self.target.0.as_u64_pair().1 ^ u64::from(self.index.unsigned_abs())) as usize % TURNS
    }

    /// Once a new leader of the source has read the marks, no earlier one can move them, which it
    /// might do with records that the source has lost.
    fn check(self, view: &View) -> Result<(), Refusal> {
        let source = |topic| view.image.partition(PartitionId { topic, index: self.index });
        let source = view.image.route_into(self.target).and_then(|route| source(route.source.id));
        if source.is_some_and(|source| source.leader_epoch == self.epoch) {
            return Ok(());
        }
        let cause = "a leader of the target does not know this leader of the source";
        Err(Refusal::new(ErrorCode::FencedLeaderEpoch, cause))
    }

    async fn unload(
        self,
        Load { lane, mut mark, batches }: Load,
        view: &View,
    ) -> Result<(Offset, Option<Pending>), Refusal> {
        let lane = view.replica(self.lane(lane))?;
        if batches.is_empty() {
            return Ok(lane.routed_mark(mark_id(self.index, self.era))?);
        }
        let mut pending = None;
        for bytes in batches {
            let batch = CheckedBatch::from_route(&bytes).ok_or(ErrorCode::CorruptMessage)?;
            let next = batch.header().routed().map_or(mark, |by| by.next);
            pending = lane.append_routed(batch, lane.sample_routed(&bytes), mark).await?;
            mark = next;
        }
        Ok((mark, pending))
    }
}

fn at(lane: u16, refusal: &Refusal) -> Refusal {
    Refusal::new(refusal.code, format!("partition {lane} of the target: {refusal}"))
}
