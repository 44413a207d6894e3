//! Kafka listeners, connections and one handler per API.
//!
//! Start at [`Door`]. Handlers translate between the wire and calls on the broker; nothing here
//! knows of files or Raft.

mod apis;
mod bind;
mod call;
mod connection;
mod door;
mod fault;
mod memory;
mod stats;

pub use bind::bind;
pub use door::Door;
