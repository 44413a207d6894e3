//! The ways in which the quorum says no.

use std::path::PathBuf;

use carril_disk::DiskError;

use crate::{MAX_ENTRY_BYTES, Member};

/// Why a quorum cannot start.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Data that was once synced is changed or gone. The file has been left as it was found.
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} has format version {version}, which needs a newer Carril", path.display())]
    Newer { path: PathBuf, version: u8 },
    #[error("the quorum's timing is not valid: {0}")]
    Timing(String),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Failed(#[from] Failure),
}

/// Why a quorum has stopped for good.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the quorum's disk failed: {0}")]
    Disk(String),
    #[error("committed metadata cannot be applied: {0}")]
    Machine(String),
    #[error("consensus failed: {0}")]
    Consensus(String),
    /// Its owner called `shutdown` or `abort`.
    #[error("the quorum was shut down")]
    ShutDown,
}

/// Why a proposal has no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProposeError {
    /// Nothing was written.
    #[error("this node does not lead the quorum")]
    NotLeader,
    /// The entry may have been committed, or may yet be.
    #[error("the quorum gave no answer; the change may still take effect")]
    Unknown,
    /// Nothing was written.
    #[error("the quorum's disk is full")]
    NoSpace,
    /// Nothing was written.
    #[error("the change is larger than {MAX_ENTRY_BYTES} bytes")]
    TooLarge,
    /// An entry that was already on its way may still be committed by the other members.
    #[error("the quorum has stopped")]
    Stopped,
}

/// Why the members or their leader were not changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Propose(#[from] ProposeError),
    #[error("this node already belongs to a quorum")]
    AlreadyFounded,
    #[error("another change of members is in progress")]
    InProgress,
    #[error("a quorum needs at least one voter")]
    NoVoters,
    #[error("{0} is not a member of the quorum")]
    NotMember(Member),
    #[error("{0} is not a voter")]
    NotVoter(Member),
    #[error("{0} is still a voter")]
    StillVoter(Member),
}

/// Why a peer's message was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandleError {
    #[error("malformed quorum message: {0}")]
    Malformed(&'static str),
    #[error("quorum message of unknown version {0}")]
    UnknownVersion(u8),
    #[error("quorum message is for {to}, but this is {me}")]
    WrongMember { to: Member, me: Member },
    #[error("a piece of a snapshot arrived out of order")]
    OutOfOrder,
    #[error("the quorum's disk is full")]
    NoSpace,
    #[error("the quorum has stopped")]
    Stopped,
}
