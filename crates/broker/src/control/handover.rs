//! Makes a planned change of leader safe for `acks=1`.
//!
//! Such a write is acknowledged before followers have it, so the next leader could lack it. A leader
//! that is told of the change first gets its log committed, and holds back further answers likewise.

use std::sync::Arc;
use std::time::Duration;

use carril_wire::PartitionId;
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::Broker;
use crate::asking::by_leader;
use crate::peer::question::PrepareHandover;

const PATIENCE: Duration = Duration::from_secs(2);
/// Several times as long as the wait for other leaders and the change itself take.
const NOTICE: Duration = Duration::from_secs(10);

impl Broker {
    /// Tells these partitions' leaders. Answers whether all of them are ready.
    pub(crate) async fn prepare_handovers(
        self: &Arc<Self>,
        partitions: impl IntoIterator<Item = PartitionId>,
    ) -> bool {
        let leaders = by_leader(&self.image(), partitions, |id| *id).into_iter();
        let questions = leaders.map(|(leader, ids)| (leader, PrepareHandover(ids))).collect();
        self.ask_these(questions, PATIENCE).await.into_values().all(|answer| answer == Some(true))
    }

    /// Answers [`PrepareHandover`].
    pub(crate) async fn prepare_own_handovers(&self, ids: Vec<PartitionId>) -> bool {
        let (view, until) = (self.view(), self.services.clock.steady() + NOTICE);
        let prepare = |id| view.replica(id)?.expect_handover(until);
        let Ok(commits) = ids.into_iter().map(prepare).collect::<Result<Vec<_>, _>>() else {
            return false;
        };
        let outcomes = timeout(PATIENCE, join_all(commits.into_iter().flatten())).await;
        outcomes.is_ok_and(|outcomes| outcomes.iter().all(Result::is_ok))
    }
}
