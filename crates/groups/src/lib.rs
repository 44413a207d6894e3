//! Consumer group membership and committed offsets, for one partition of `__consumer_offsets`.
//!
//! A core: it knows no sockets, no clock and no wire versions. Start at [`Coordinator`].

mod api;
mod config;
mod coordinator;

pub use api::*;
pub use config::{Config, Limits, MAX_ID_BYTES};
pub use coordinator::{BadRecord, Coordinator, partition_for};
