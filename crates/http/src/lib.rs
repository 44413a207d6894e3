//! Metrics, health checks, the JSON API and the console.
//!
//! Start at [`endpoints`]. Routes translate between HTTP and calls on the broker; nothing here
//! knows of Kafka's framing.

mod access;
pub mod acls;
pub mod balance;
pub mod cluster;
mod console;
mod failure;
pub mod groups;
mod health;
mod hot;
mod listener;
mod lookup;
mod metrics;
mod openapi;
mod origin;
mod paging;
mod quorum;
pub mod records;
pub mod routes;
pub mod session;
pub mod settings;
mod site;
mod slots;
mod table;
pub mod topics;
mod traffic;
pub mod users;

pub use access::Access;
pub use failure::{ErrorBody, ErrorDetail};
pub use hot::{Advice, HOT_PATH, Hot, HotKey, HotQuery, Writes};
pub use openapi::OPENAPI_PATH;
pub use quorum::{Member, QUORUM_PATH, Quorum, VOTERS_PATH, VoterEdit};
pub use site::{ClientStatsSource, Site};
pub use table::{Endpoint, endpoints};
pub use traffic::Traffic;
