//! The workload of exactly-once processing: transactions over plain and compacted topics and a
//! group's offsets, with a route behind them.

mod book;
mod committed;
mod reckoning;
mod transactor;

pub(crate) use book::Book;
pub(crate) use committed::follow_committed;
pub use committed::{Entry, read_committed};
pub(crate) use transactor::{Part, transact};

/// The route's source, and its number of partitions.
pub(crate) const SOURCE: (&str, i32) = ("left", 2);
/// Every transaction writes here first, so this topic tells which ones committed.
pub(crate) const WITNESS: &str = "right";
/// Compacted.
pub(crate) const TABLE: &str = "table";
/// The route and its target.
pub(crate) const LANES: &str = "lanes";
