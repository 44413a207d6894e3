//! The APIs of consumer groups and their offsets.

mod consumer_group_describe;
mod consumer_group_heartbeat;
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

use carril_groups::{ByPartition, Client, Identity};
use kafka_protocol::protocol::StrBytes;

use super::fields::{owned, text};
use super::walk::Walk;
use crate::call::Call;

fn identity(member_id: &StrBytes, instance_id: Option<&StrBytes>) -> Identity {
    Identity { member_id: member_id.to_string(), instance_id: owned(instance_id) }
}

fn client(call: &Call) -> Client {
    let host = format!("/{}", call.client.peer.ip().to_canonical());
    Client { id: call.client_id.to_string(), host }
}

fn walk<T>(values: ByPartition<T>) -> Walk<T> {
    Walk::new(values.into_iter().map(|(name, partitions)| (text(name), partitions)))
}
