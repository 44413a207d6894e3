//! Who a caller is, what they may do, and how much of it.
//!
//! Nothing here knows of sockets or reads a clock.

mod acl;
mod principal;
pub mod quota;
pub mod sasl;

pub use acl::{AclPolicy, Authorizer, Resource};
pub use principal::{Caller, Principal};
