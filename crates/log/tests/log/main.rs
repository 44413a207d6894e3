//! The log as its callers see it.

mod appending;
mod compaction;
mod damage;
mod formats;
mod model;
mod padding;
mod reading;
mod real_disk;
mod recovery;
mod retention;
mod rig;
mod store;
mod transactions;
mod truncation;
mod verifying;
