//! The APIs that write, read and trim a partition's records.

mod delete_records;
mod fetch;
mod gaps;
mod list_offsets;
mod offset_for_leader_epoch;
mod produce;

pub(crate) use fetch::{SessionQuota, Sessions};
pub(crate) use gaps::Gaps;
