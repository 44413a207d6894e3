//! The memory that clients' requests hold.
//!
//! Anything up to [`SMALL_BYTES`] is free, so small requests proceed whatever others do;
//! `max.connections` bounds their sum. The rest draws on one [`Budget`].

mod budget;
mod buffer;
mod huge;

pub(crate) use budget::{Account, Budget, Charge};
pub(crate) use buffer::{Buffer, Pool};

/// The largest buffer or decoded request that needs no budget.
pub(crate) const SMALL_BYTES: usize = 16 * 1024;
