//! Consumer group membership and committed offsets, for one partition of `__consumer_offsets`.
//!
//! A core: it knows no sockets, no clock and no wire versions. Start at [`Coordinator`].

mod api;
mod classic;
mod config;
mod consumer;
mod context;
mod coordinator;
mod group;
mod membership;
mod moves;
mod offsets;
mod pending;
mod records;
mod survey;
mod timers;

pub use api::*;
pub use config::{Config, ConsumerConfig, Limits, MAX_ID_BYTES, MAX_PROTOCOLS, Migration, Timings};
pub use consumer::Pattern;
pub use coordinator::{Coordinator, partition_for};
pub use records::BadRecord;
