//! The APIs of consumer groups and their offsets.

mod delete_groups;
mod describe_groups;
mod find_coordinator;
mod heartbeat;
mod join_group;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod sync_group;

use carril_groups::{ByPartition, Identity};
use kafka_protocol::protocol::StrBytes;

use super::fields::{owned, text};
use super::walk::Walk;

fn identity(member_id: &StrBytes, instance_id: Option<&StrBytes>) -> Identity {
    Identity { member_id: member_id.to_string(), instance_id: owned(instance_id) }
}

fn walk<T>(values: ByPartition<T>) -> Walk<T> {
    Walk::new(values.into_iter().map(|(name, partitions)| (text(name), partitions)))
}
