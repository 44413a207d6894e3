//! Kafka framing, the request guard, record batches and typed ids.
//!
//! The ground floor: it knows nothing of the crates above it.

pub mod batch;
mod checksum;
mod ids;
mod refusal;

pub use checksum::checksum;
pub use ids::*;
pub use refusal::{ErrorCode, Refusal};
