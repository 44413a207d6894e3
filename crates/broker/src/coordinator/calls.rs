//! What is asked of the group coordinators on this node.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_groups::{
    ByPartition, Call, Commit, CommitDialect, EndTransaction, Identity, Outcome, Position, Request,
    TxnCommit,
};
use carril_metadata::OFFSETS_TOPIC;
use carril_transactions::Dialect;
use carril_wire::batch::{Marker, Sequenced};
use carril_wire::{ErrorCode, NodeId, Producer, Refusal};

use super::groups::Errand;
use crate::{Broker, Dispatch};

impl Broker {
    /// Queues `call` with its group's coordinator at once, and waits for the answer.
    pub fn group<C: Call>(
        &self,
        call: C,
    ) -> impl Future<Output = Result<C::Answer, Refusal>> + use<C> {
        let request: Request = call.into();
        let home = request.group_id().and_then(|id| self.view().home_of(OFFSETS_TOPIC, id));
        let reply = self.coordinators.ask(home.map(|home| home.index), Errand::Call(request));
        async move { C::answer(reply.await) }
    }

    /// Asks every group coordinator that runs on this node.
    pub async fn each_coordinator<C: Call + Clone>(
        &self,
        call: C,
    ) -> Vec<Result<C::Answer, Refusal>> {
        let request: Request = call.into();
        let replies = self.coordinators.ask_each(|| Errand::Call(request.clone())).await;
        replies.into_iter().map(C::answer).collect()
    }

    /// The node that coordinates a group. The offsets topic is created on first use.
    pub async fn find_coordinator(self: &Arc<Self>, group_id: &str) -> Result<NodeId, Refusal> {
        self.locate(OFFSETS_TOPIC, group_id).await
    }

    /// Commits as a client outside the group would. A group with members refuses that with
    /// UNKNOWN_MEMBER_ID.
    pub(crate) async fn commit_from_outside(
        &self,
        group_id: String,
        offsets: ByPartition<Position>,
    ) -> Result<(), Refusal> {
        let commit = Commit {
            group_id,
            member: Identity::default(),
            generation: -1,
            dialect: CommitDialect::MemberEpochs,
            retention: None,
            offsets,
        };
        let outcomes = self.group(commit).await?;
        Ok(outcomes.into_values().flat_map(BTreeMap::into_values).try_for_each(|each| each)?)
    }

    /// Adds offsets to the transaction that the commit's producer runs in `epoch`. It is refused
    /// as by [`Broker::enlist`], but with a coordinator's codes where another try may succeed.
    pub async fn commit_in_transaction(
        self: &Arc<Self>,
        transactional_id: &str,
        dialect: Dialect,
        epoch: i16,
        commit: TxnCommit,
    ) -> Result<ByPartition<Outcome>, Refusal> {
        let (view, producer) = (self.view(), Producer { id: commit.producer, epoch });
        let home = view.home_of(OFFSETS_TOPIC, &commit.group_id);
        let replica = home.and_then(|home| view.replica(home).ok());
        let batch = (replica.ok_or(ErrorCode::NotCoordinator)?.clone(), unsequenced(producer));
        let permit = self.enlist(transactional_id, dialect, &[batch]).await.pop().transpose();
        let errand = Errand::Commit(commit, producer, permit.map_err(for_coordinator)?.flatten());
        let reply = self.coordinators.ask(home.map(|home| home.index), errand).await;
        TxnCommit::answer(reply).map_err(for_coordinator)
    }

    /// Writes a marker to a partition of the offsets topic, and waits for its commit.
    pub(crate) async fn mark_offsets(
        &self,
        index: i32,
        marker: Marker,
        dispatch: Option<Dispatch>,
    ) -> Result<(), Refusal> {
        let reply = self.coordinators.ask(Some(index), Errand::Marker(marker, dispatch)).await;
        EndTransaction::answer(reply).map_err(|refusal| match refusal.code {
            ErrorCode::NotCoordinator
            | ErrorCode::CoordinatorNotAvailable
            | ErrorCode::CoordinatorLoadInProgress => ErrorCode::NotLeaderOrFollower.into(),
            _ => refusal,
        })
    }
}

/// How a batch that the broker adds to a transaction names its producer.
pub(super) fn unsequenced(Producer { id, epoch }: Producer) -> Sequenced {
    Sequenced { id, epoch, first_sequence: -1, last_sequence: -1 }
}

fn for_coordinator(refusal: Refusal) -> Refusal {
    let code = match refusal.code {
        ErrorCode::NotLeaderOrFollower => ErrorCode::NotCoordinator,
        ErrorCode::NotEnoughReplicas => ErrorCode::CoordinatorLoadInProgress,
        code => code,
    };
    Refusal { code, ..refusal }
}
