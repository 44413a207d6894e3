//! What the owner of a quorum supplies.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_disk::Disk;
use carril_wire::{DirectoryId, NodeId};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

/// The largest entry that can be proposed.
pub const MAX_ENTRY_BYTES: usize = 12 << 20;
/// No message or reply is larger.
pub const MAX_MESSAGE_BYTES: usize = 15 << 20;

/// A node with one life of its disk. A node that lost its disk is another member, so the votes it
/// forgot are never counted as its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Member {
    pub node: NodeId,
    pub directory: DirectoryId,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {} (directory {})", self.node, self.directory)
    }
}

/// Carries messages to peers of the same cluster.
pub trait Transport: Send + Sync + 'static {
    /// Has `to` pass `message` to [`Quorum::handle`](crate::Quorum::handle), and returns the reply.
    /// The future may never end, and may be dropped at any time. Calls to one peer overlap, and a
    /// slow one must not hold up the others, which carry the heartbeats.
    fn call(&self, to: NodeId, message: Bytes) -> BoxFuture<'static, Result<Bytes, Unreachable>>;
}

/// The peer gave no reply, or refused the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the peer is unreachable")]
pub struct Unreachable;

/// Why a [`Machine`] cannot go on. It stops the quorum.
pub type MachineError = Box<dyn std::error::Error + Send + Sync>;

/// The state that committed entries build. Every member must reach the same state and verdicts.
pub trait Machine: Send + 'static {
    /// Takes the next committed entry. The proposer is told whether it was accepted.
    fn apply(&mut self, entry: &[u8]) -> Result<bool, MachineError>;
    /// The whole state, for [`Machine::restore`] here or on a peer.
    fn snapshot(&self) -> Vec<u8>;
    /// Replaces the whole state.
    fn restore(&mut self, snapshot: &[u8]) -> Result<(), MachineError>;
}

/// How one member runs.
#[derive(Clone, Debug)]
pub struct Options {
    pub me: Member,
    pub disk: Arc<dyn Disk>,
    /// A folder for the quorum alone. It is created if missing.
    pub dir: PathBuf,
    /// The source of all randomness. It must differ between members.
    pub seed: u64,
    pub timing: Timing,
    /// How many entries lie between snapshots. A quarter as many are kept for slow followers.
    pub snapshot_every: u64,
}

/// The quorum's timeouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub heartbeat: Duration,
    /// How long a follower stays loyal to a silent leader. It stands for election after between
    /// 5/3 and 2 leases of silence. A lease must last at least two heartbeats.
    pub lease: Duration,
    /// How long a proposal, confirmation or change of members waits for its outcome.
    pub request: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            heartbeat: Duration::from_millis(250),
            lease: Duration::from_millis(1100),
            request: Duration::from_secs(5),
        }
    }
}
