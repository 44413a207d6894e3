//! Kafka framing, the request guard, record batches and typed ids.
//!
//! The ground floor: it knows nothing of the crates above it.

pub mod batch;
mod checksum;
pub mod consumer_protocol;
mod guard;
mod ids;
pub mod journal;
mod outgoing;
mod refusal;
pub mod varint;
pub mod words;

pub use checksum::checksum;
pub use guard::*;
pub use ids::*;
pub use outgoing::{Outgoing, Unencodable};
pub use refusal::{ErrorCode, Refusal};
