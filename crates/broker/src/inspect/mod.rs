//! Answers an operator's questions about the whole cluster, from any node.
//!
//! Figures are gathered when they are asked for. The types that peers exchange have a positional
//! encoding, and travel on the data connection, so that no heartbeat waits behind them.

mod figures;
#[cfg(test)]
mod golden;
mod groups;
mod records;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_metadata::Image;
use carril_wire::{ErrorCode, NodeId, PartitionId, Refusal};
use tokio::time::timeout;

use crate::Broker;
use crate::peer::question::Question;
pub use figures::{NodeFigures, PartitionFigures, TopicFigures};
pub(crate) use figures::{ReportNode, ReportPartitions, ReportTopics};
pub(crate) use groups::{AlterGroup, CountGroups, ExamineGroup, GroupWatch, Locate};
pub use groups::{
    Census, Examined, GroupFigures, GroupMember, Lag, LagPoint, PartitionLag, Rebalance, Reset,
    ResetTo,
};
pub(crate) use records::{Browse, Browsing};
pub use records::{Clipped, Direction, Page, Scope, Shown, Start};
pub(crate) use settings::ReportSettings;
pub use settings::ShownSetting;

/// How long another node's answer is waited for.
const PATIENCE: Duration = Duration::from_secs(2);

/// What the nodes answered, and those that did not.
#[derive(Clone, Debug)]
pub struct Gathered<T> {
    pub found: T,
    pub silent: Vec<NodeId>,
}

impl Broker {
    /// Asks each node its own question.
    async fn ask_these<Q: Question>(
        self: &Arc<Self>,
        questions: Vec<(NodeId, Q)>,
        patience: Duration,
    ) -> BTreeMap<NodeId, Option<Q::Answer>> {
        let asked = questions.into_iter().map(|(node, question)| async move {
            (node, timeout(patience, self.ask(node, question)).await.ok().and_then(Result::ok))
        });
        futures_util::future::join_all(asked.collect::<Vec<_>>()).await.into_iter().collect()
    }

    async fn ask_one<Q: Question>(
        self: &Arc<Self>,
        node: NodeId,
        question: Q,
        patience: Duration,
    ) -> Result<Q::Answer, Refusal> {
        let answer = timeout(patience, self.ask(node, question)).await;
        answer.ok().and_then(Result::ok).ok_or_else(|| {
            let cause = format!("node {node} does not answer; check that it runs, and try again");
            Refusal::new(ErrorCode::RequestTimedOut, cause)
        })
    }
}

/// Sorts items by the leaders of their partitions. Those without one are left out.
fn by_leader<T>(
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
