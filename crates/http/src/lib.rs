//! Metrics, health checks and the JSON API.
//!
//! Start at [`Site`]. Routes translate between HTTP and calls on the broker; nothing here knows of
//! Kafka's framing.

pub mod balance;
mod failure;
mod health;
mod hot;
mod listener;
mod metrics;
mod origin;
mod quorum;
pub mod routes;
mod site;

pub use failure::{ErrorBody, ErrorDetail};
pub use hot::{Advice, HOT_PATH, Hot, HotKey, HotQuery, Writes};
pub use quorum::{Member, QUORUM_PATH, Quorum, VOTERS_PATH, VoterEdit};
pub use site::{ClientStatsSource, Site};
