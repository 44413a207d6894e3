//! Answers the messages of other members.

use bytes::Bytes;
use openraft::LogIdOptionExt;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest, VoteResponse,
};

use crate::envelope::seal;
use crate::format::{Ballot, Item, Position, Vote};
use crate::message::{Append, Message, Piece, Reply, Request, read_image, require};
use crate::raft::{LogId, Snapshot, Types};
use crate::{HandleError, Member, Quorum};

/// The largest snapshot that a member takes from its leader.
const MAX_SNAPSHOT_BYTES: u64 = 1 << 30;

impl Quorum {
    /// Answers a message that a peer gave to its [`Transport`](crate::Transport). An answer may
    /// wait for the disk, so handle a peer's messages concurrently. The future may be dropped.
    pub async fn handle(&self, message: Bytes) -> Result<Bytes, HandleError> {
        let message = Message::read(&message, self.0.me)?;
        let answer = async {
            let reply = self.answer(message.from, message.request).await?;
            self.0.store.vote_synced().await;
            Ok(seal(&reply).into())
        };
        self.0.scope.until_stopped(answer).await.map_err(stopped)?
    }

    async fn answer(&self, from: Ballot, request: Request) -> Result<Reply, HandleError> {
        let raft = &self.0.raft;
        match request {
            Request::Append(append) => self.append(from, append).await,
            Request::Snapshot(piece) => self.take_piece(from, &piece).await,
            Request::PreVote { last } => {
                raft.pre_vote(candidacy(from, last)).await.map(verdict).map_err(stopped)
            }
            Request::Vote { last, despite_lease: leadership_transfer } => {
                let request = VoteRequest { leadership_transfer, ..candidacy(from, last) };
                raft.vote(request).await.map(verdict).map_err(stopped)
            }
            Request::Transfer { successor, last } => self.succeed(from, successor, last).await,
            Request::Canvass { last } => Ok(Reply::Stance(self.0.suspicion.stance(from, last))),
        }
    }

    async fn append(&self, leader: Ballot, append: Append) -> Result<Reply, HandleError> {
        let size = append.items.iter().map(Item::size).sum();
        let _room = self.0.store.admit_replica(size).await.ok_or(HandleError::NoSpace)?;
        let prev_log_id = append.previous.map(LogId::from);
        let entries = append.items.iter().zip(prev_log_id.next_index()..);
        let request = AppendEntriesRequest {
            vote: Vote::Leader(leader).into(),
            prev_log_id,
            entries: entries.map(|(item, index)| item.at(index)).collect(),
            leader_commit: append.committed.map(Into::into),
        };
        Ok(match self.0.raft.append_entries(request).await.map_err(stopped)? {
            AppendEntriesResponse::Success => Reply::Done,
            AppendEntriesResponse::HigherVote(vote) => Reply::Superseded(vote.into()),
            AppendEntriesResponse::Conflict => Reply::Conflict,
            AppendEntriesResponse::PartialSuccess(_) => {
                unreachable!("only transports split appends")
            }
        })
    }

    async fn take_piece(&self, leader: Ballot, piece: &Piece) -> Result<Reply, HandleError> {
        let Some(sealed) = self.0.download.lock().add(leader, piece)? else {
            return Ok(Reply::Done);
        };
        let snapshot = Snapshot { meta: read_image(&sealed, leader)?.meta(), snapshot: sealed };
        let vote = Vote::Leader(leader).into();
        let held = self.0.raft.install_full_snapshot(vote, snapshot).await.map_err(stopped)?.vote;
        if held != vote {
            return Ok(Reply::Superseded(held.into()));
        }
        // openraft acknowledges at once a snapshot that it has taken before, even if that one is
        // still on its way to the disk. Asking for the current snapshot queues behind it.
        self.0.raft.get_snapshot().await.map_err(stopped)?;
        self.0.store.sync().await;
        Ok(Reply::Done)
    }

    async fn succeed(
        &self,
        leader: Ballot,
        successor: Member,
        last: Option<Position>,
    ) -> Result<Reply, HandleError> {
        let vote = Vote::Leader(leader).into();
        let request = TransferLeaderRequest::new(vote, successor, last.map(Into::into));
        if let Err(reason) = self.0.raft.handle_transfer_leader(request).await.map_err(stopped)? {
            tracing::warn!(%reason, "cannot take over the quorum's leadership");
        }
        Ok(Reply::Done)
    }
}

fn candidacy(candidate: Ballot, last: Option<Position>) -> VoteRequest<Types> {
    VoteRequest::new(Vote::Candidate(candidate).into(), last.map(Into::into))
}

fn verdict(response: VoteResponse<Types>) -> Reply {
    Reply::Verdict {
        granted: response.vote_granted,
        vote: response.vote.into(),
        last: response.last_log_id.map(Into::into),
    }
}

fn stopped<E>(_: E) -> HandleError {
    HandleError::Stopped
}

/// The snapshot being received. It grows only as bytes arrive.
#[derive(Default)]
pub(crate) struct Download {
    from: Option<Ballot>,
    bytes: Vec<u8>,
}

impl Download {
    /// Returns the whole snapshot if this piece is its last.
    fn add(&mut self, leader: Ballot, piece: &Piece) -> Result<Option<Bytes>, HandleError> {
        require(piece.total <= MAX_SNAPSHOT_BYTES, "its snapshot is too large")?;
        let end = piece.offset.saturating_add(piece.bytes.len() as u64);
        require(end <= piece.total, "its piece lies outside its snapshot")?;
        if piece.offset == 0 {
            *self = Self { from: Some(leader), bytes: Vec::new() };
        }
        if self.from != Some(leader) || piece.offset != self.bytes.len() as u64 {
            return Err(HandleError::OutOfOrder);
        }
        self.bytes.extend_from_slice(&piece.bytes);
        Ok((end == piece.total).then(|| std::mem::take(self).bytes.into()))
    }
}
