//! Decides metadata changes: elections, placement, fencing and admin requests.
//!
//! A [`Draft`] starts from the committed image, decides a batch of [`Command`]s and yields one
//! change to propose. It knows nothing of Raft, sockets or the clock.

mod access;
mod balance;
mod command;
mod configs;
mod draft;
mod elections;
mod group_configs;
mod internal;
mod isr;
mod layout;
mod liveness;
mod lookup;
mod names;
mod nodes;
mod placement;
mod policy;
mod reassignment;
mod recovery;
mod relocation;
mod routes;
mod topics;
mod transition;

pub use access::MAX_CLIENT_NAME_BYTES;
pub use command::*;
pub use draft::{Draft, Outdated};
pub use elections::displaced;
pub use internal::internal_topic;
pub use liveness::Liveness;
pub use names::check_topic_name;
pub use recovery::{Stranded, stranded};
pub use routes::route_named;
