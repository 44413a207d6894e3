//! Puts questions to nodes, this one included, and gathers their answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_metadata::{Image, NodeState};
use carril_wire::{NodeId, PartitionId};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::Broker;
use crate::peer::question::Question;
use crate::peer::{CallError, frame};

impl Broker {
    /// Waits for as long as the connection stays alive.
    pub(crate) async fn ask<Q: Question>(
        self: &Arc<Self>,
        node: NodeId,
        question: Q,
    ) -> Result<Q::Answer, CallError> {
        if node != self.me.id {
            return self.peers.ask(node, question).await;
        }
        frame::decode(&self.answer(question.into()).await).or(Err(CallError::Unanswered))
    }

    /// `None` stands for no answer in time, here and below.
    pub(crate) async fn ask_within<Q: Question>(
        self: &Arc<Self>,
        node: NodeId,
        question: Q,
        patience: Duration,
    ) -> Option<Q::Answer> {
        timeout(patience, self.ask(node, question)).await.ok()?.ok()
    }

    /// Asks each node its own question, all at once.
    pub(crate) async fn ask_these<Q: Question>(
        self: &Arc<Self>,
        questions: Vec<(NodeId, Q)>,
        patience: Duration,
    ) -> BTreeMap<NodeId, Option<Q::Answer>> {
        let asked = questions.into_iter().map(|(node, question)| async move {
            (node, self.ask_within(node, question, patience).await)
        });
        join_all(asked.collect::<Vec<_>>()).await.into_iter().collect()
    }

    /// Asks every node that is not fenced.
    pub(crate) async fn ask_each<Q: Question + Clone>(
        self: &Arc<Self>,
        question: Q,
        patience: Duration,
    ) -> BTreeMap<NodeId, Option<Q::Answer>> {
        let image = self.image();
        let live = image.nodes().filter(|node| node.state != NodeState::Fenced);
        let questions = live.map(|node| (node.id, question.clone())).collect();
        self.ask_these(questions, patience).await
    }
}

/// Sorts items by the leaders of their partitions. Those without one are left out.
pub(crate) fn by_leader<T>(
    image: &Image,
    items: impl IntoIterator<Item = T>,
    partition: impl Fn(&T) -> PartitionId,
) -> BTreeMap<NodeId, Vec<T>> {
    let mut sorted = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        if let Some(leader) = image.partition(partition(&item)).and_then(|it| it.leader) {
            sorted.entry(leader).or_default().push(item);
        }
    }
    sorted
}

/// Splits the nodes' lists into all their items, and the nodes that sent none.
pub(crate) fn pooled<T>(answers: BTreeMap<NodeId, Option<Vec<T>>>) -> (Vec<T>, Vec<NodeId>) {
    let silent = answers.iter().filter(|(_, answer)| answer.is_none());
    let silent = silent.map(|(node, _)| *node).collect();
    (answers.into_values().flatten().flatten().collect(), silent)
}
