//! Why a node does not start, or stops by itself. Each is one line with the cause and the fix.

use std::path::PathBuf;

use carril_disk::DiskError;
use carril_quorum::OpenError;
use carril_wire::NodeId;

use crate::latest::Latest;

/// What keeps [`Broker::start`](crate::Broker::start) from succeeding.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}; check the data directory's path, permissions and free space")]
    Disk(#[from] DiskError),
    #[error(
        "{path:?} has data format {format}, and this release reads format {readable}; \
         run the newer Carril that wrote it"
    )]
    Format { path: PathBuf, format: u32, readable: u32 },
    #[error("{path:?} has no valid {field}; restore the file, or start from an empty directory")]
    Identity { path: PathBuf, field: &'static str },
    #[error(
        "{path:?} holds the data of node {owner}, and this is node {node}; \
         pass --node-id {owner} or another --data-dir"
    )]
    OtherNode { path: PathBuf, owner: NodeId, node: NodeId },
    #[error(
        "{path:?} has a folder {folder:?} but no node.properties, so it is not a Carril data \
         directory; pass an empty or new --data-dir"
    )]
    Foreign { path: PathBuf, folder: String },
    #[error(
        "{0}; in a cluster, move the metadata folder away and restart to fetch a new copy, \
         otherwise restore it from a backup"
    )]
    MetadataDamaged(OpenError),
    #[error(transparent)]
    Quorum(OpenError),
    #[error(
        "{0:?} has lost its metadata folder; restore it from a backup, or pass --voters to fetch \
         a new copy from the rest of the cluster"
    )]
    MetadataLost(PathBuf),
    #[error("this node is one of several in its cluster; pass --peer-listen so that they reach it")]
    NoPeerPort,
}

/// Only damage is cured by giving up the metadata folder, so nothing else may advise it.
impl From<OpenError> for StartError {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Disk(error) => Self::Disk(error),
            OpenError::Damaged { .. } => Self::MetadataDamaged(error),
            _ => Self::Quorum(error),
        }
    }
}

/// Set once, when the node cannot safely go on.
#[derive(Default)]
pub(crate) struct Failure(Latest<Option<String>>);

impl Failure {
    pub fn raise(&self, reason: impl ToString) {
        self.0.update(|first| _ = first.get_or_insert_with(|| reason.to_string()));
    }

    pub fn reason(&self) -> Option<String> {
        Option::clone(&self.0.get())
    }

    pub async fn raised(&self) -> String {
        self.0.wait_for(|reason| reason.is_some()).await;
        self.reason().unwrap_or_default()
    }
}
