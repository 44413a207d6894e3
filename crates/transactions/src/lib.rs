//! The transaction coordinator. It knows nothing of sockets or the clock.

mod api;

pub use api::*;
