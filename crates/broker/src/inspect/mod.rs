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

use std::sync::Arc;
use std::time::Duration;

use carril_wire::{ErrorCode, NodeId, Refusal};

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
    async fn ask_one<Q: Question>(
        self: &Arc<Self>,
        node: NodeId,
        question: Q,
        patience: Duration,
    ) -> Result<Q::Answer, Refusal> {
        self.ask_within(node, question, patience).await.ok_or_else(|| {
            let cause = format!("node {node} does not answer; check that it runs, and try again");
            Refusal::new(ErrorCode::RequestTimedOut, cause)
        })
    }
}
