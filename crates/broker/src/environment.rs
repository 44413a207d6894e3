//! Everything that the broker needs from outside. The simulator supplies its own.

use std::io;
use std::sync::Arc;

use carril_disk::Disk;
use carril_metadata::Address;
use carril_wire::Timestamp;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;

/// The broker's view of the machine.
pub struct Environment {
    pub disk: Arc<dyn Disk>,
    /// The same files, with jobs that never queue behind those of the logs.
    pub quorum_disk: Arc<dyn Disk>,
    pub network: Arc<dyn Network>,
    /// The time of day. It may jump; no timeout depends on it.
    pub wall_clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    pub seed: u64,
    /// Runs the quorum, heartbeats and the controller, which must not wait behind records.
    pub control: Handle,
    /// The network threads, which also run replication and the coordinators. At least one.
    pub data: Vec<Handle>,
    /// Copy to and from replicas that are behind, so that no client waits for that. At least one.
    pub catch_up: Vec<Handle>,
    /// How many descriptors the logs may keep open.
    pub open_files: usize,
}

/// Reaches other nodes.
pub trait Network: Send + Sync {
    /// Fails with `ConnectionRefused` only if the host answered that nothing listens there.
    fn connect(&self, address: Address) -> BoxFuture<'static, io::Result<Box<dyn Stream>>>;
}

/// A connection to another node.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {
    /// Lets the current runtime drive the connection from now on.
    fn adopt(self: Box<Self>) -> io::Result<Box<dyn Stream>>;
}
