//! Turns openraft's calls into messages on the [`Transport`].

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};

use crate::envelope::{seal, unseal};
use crate::format::{Ballot, Item};
use crate::message::{Append, BATCH_BYTES, Message, Piece, Reply, Request};
use crate::raft::{RaftVote, Snapshot, Types};
use crate::store::Store;
use crate::{Member, Timing, Transport, Unreachable};

/// The slowest link on which large messages still get through, in bytes per millisecond.
const SLOWEST_LINK: u64 = 512;

#[derive(Clone)]
pub(crate) struct Network {
    pub transport: Arc<dyn Transport>,
    pub store: Store,
    pub timing: Timing,
}

impl Network {
    pub async fn call(&self, message: &Message) -> Result<Reply, Unreachable> {
        let sealed = Bytes::from(seal(message));
        let transit = Duration::from_millis(sealed.len() as u64 / SLOWEST_LINK);
        self.store.vote_synced().await;
        let call = self.transport.call(message.to.node, sealed);
        let reply = tokio::time::timeout(2 * self.timing.lease + transit, call).await;
        unseal(&reply.map_err(|_| Unreachable)??).map_err(|_| Unreachable)
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, member: Member, _: &()) -> Peer {
        Peer { network: self.clone(), member }
    }
}

/// The way to one member.
pub(crate) struct Peer {
    network: Network,
    member: Member,
}

impl Peer {
    async fn call(&self, vote: RaftVote, request: Request) -> Result<Reply, Unreachable> {
        self.network.call(&Message { to: self.member, from: Ballot::of(vote), request }).await
    }

    async fn ask(&self, vote: RaftVote, request: Request) -> Result<VoteResponse<Types>, RpcError> {
        let Reply::Verdict { granted, vote, last } = self.call(vote, request).await? else {
            return Err(Unreachable.into());
        };
        Ok(VoteResponse::new(RaftVote::from(vote), last.map(Into::into), granted))
    }

    /// Returns the vote that the member holds afterwards.
    async fn send_pieces(&self, vote: RaftVote, sealed: Bytes) -> Result<RaftVote, Unreachable> {
        for (number, bytes) in sealed.chunks(BATCH_BYTES).enumerate() {
            let (offset, total) = ((number * BATCH_BYTES) as u64, sealed.len() as u64);
            let piece = Piece { offset, total, bytes: sealed.slice_ref(bytes) };
            match self.call(vote, Request::Snapshot(piece)).await? {
                Reply::Done => {}
                Reply::Superseded(other) if RaftVote::from(other) > vote => return Ok(other.into()),
                _ => return Err(Unreachable),
            }
        }
        Ok(vote)
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Bytes;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RpcError> {
        let previous = request.prev_log_id.map(Into::into);
        let committed = request.leader_commit.map(Into::into);
        let items = request.entries.into_iter().map(Item::from).collect();
        match self
            .call(request.vote, Request::Append(Append { previous, committed, items }))
            .await?
        {
            Reply::Done => Ok(AppendEntriesResponse::Success),
            Reply::Conflict if previous.is_some() => Ok(AppendEntriesResponse::Conflict),
            Reply::Superseded(vote) => Ok(AppendEntriesResponse::HigherVote(vote.into())),
            _ => Err(Unreachable.into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RpcError> {
        let last = request.last_log_id.map(Into::into);
        let despite_lease = request.leadership_transfer;
        self.ask(request.vote, Request::Vote { last, despite_lease }).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RpcError> {
        self.ask(request.vote, Request::PreVote { last: request.last_log_id.map(Into::into) }).await
    }

    async fn full_snapshot(
        &mut self,
        vote: RaftVote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            held = self.send_pieces(vote, snapshot.snapshot) => {
                Ok(SnapshotResponse::new(held.map_err(RpcError::from)?))
            }
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RpcError> {
        let successor = *request.to_node_id();
        let last = request.last_log_id().copied().map(Into::into);
        self.call(*request.from_leader(), Request::Transfer { successor, last }).await?;
        Ok(Ok(()))
    }
}

type RpcError = RPCError<Types>;

/// Of openraft's network errors, this is the one after which it backs off.
impl From<Unreachable> for RpcError {
    fn from(error: Unreachable) -> Self {
        Self::Unreachable(openraft::errors::Unreachable::new(&error))
    }
}
