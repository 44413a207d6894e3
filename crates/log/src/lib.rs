//! One partition's records on disk.
//!
//! [`Log`] is the entry point, and a [`Store`] is what all logs of a node share. A log is meant to
//! live in a mutex that network threads take: its methods are quick unless they say that they
//! block, and slow work is handed out as jobs that run elsewhere while the log goes on. It knows
//! nothing of requests, peers or the clock.

mod aborts;
mod checkpoint;
mod compaction;
mod envelope;
mod epochs;
mod error;
mod folder;
mod index;
mod log;
mod padding;
mod pool;
mod producers;
mod read;
mod salvage;
mod scrub;
mod search;
mod segment;
mod state;
mod store;
mod sync;
mod transactions;
mod voided;
mod walk;

pub use aborts::Aborted;
pub use compaction::{Compaction, Slice, Turn};
pub use error::{AppendError, LogError};
pub use log::{
    Appended, Backlog, CompactionPolicy, Expired, Flaw, Harm, Log, LogConfig, Pass, ProducerState,
    Recovery, Verified,
};
pub use producers::MAX_PRODUCERS;
pub use read::{Chunk, FirstBatch, Reader};
pub use scrub::ScrubJob;
pub use search::{Dated, SearchJob};
pub use state::BaseStateJob;
pub use store::{Found, Limits, Store, folder_name};
pub use sync::{SyncJob, Synced};
pub use transactions::Open;
pub use voided::Voided;
