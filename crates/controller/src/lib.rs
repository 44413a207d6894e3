//! Decides metadata changes: elections, placement, fencing and admin requests.
//!
//! A [`Draft`] starts from the committed image, decides a batch of [`Command`]s and yields one
//! change to propose. It knows nothing of Raft, sockets or the clock.

mod command;
mod liveness;

pub use command::*;
pub use liveness::Liveness;
