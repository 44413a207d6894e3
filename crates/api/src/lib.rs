//! Kafka listeners, connections and one handler per API.
//!
//! Start at [`Door`]. Handlers translate between the wire and calls on the broker; nothing here
//! knows of files or Raft.

mod access;
mod apis;
mod bind;
mod call;
mod connection;
mod door;
mod fault;
mod login;
mod memory;
mod seating;
mod stats;
mod throttle;

pub use bind::bind;
pub use door::{Door, Entrance};
