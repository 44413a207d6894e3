//! The transaction coordinator, for one partition of `__transaction_state`.
//!
//! A core: it knows no sockets, no clock and no wire versions. Start at [`Coordinator`].

mod api;
mod config;
mod coordinator;
mod records;
mod table;
mod transactor;

pub use api::*;
pub use config::*;
pub use coordinator::{Coordinator, Replay};
pub use records::BadRecord;
