//! Who a caller is, what they may do, and how much of it.
//!
//! Nothing here knows of sockets or reads a clock.

mod principal;

pub use principal::{Caller, Principal};
