//! The APIs that write, read and trim a partition's records.

mod delete_records;
mod fetch;
mod init_producer_id;
mod list_offsets;
mod offset_for_leader_epoch;
mod produce;

pub(crate) use fetch::{SessionQuota, Sessions};
pub(super) use init_producer_id::no_transactions;
