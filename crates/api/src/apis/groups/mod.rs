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
mod txn_offset_commit;

use carril_groups::{ByPartition, Client, Identity, Outcome, Partitions};
use carril_wire::ErrorCode;
use kafka_protocol::messages::TopicName;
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

/// Of a partition that is named twice, the later value counts.
fn by_partition<'a, T>(
    topics: impl Iterator<Item = (&'a TopicName, impl Iterator<Item = (i32, T)>)>,
) -> ByPartition<T> {
    let mut values = ByPartition::new();
    for (name, partitions) in topics {
        values.entry(name.to_string()).or_default().extend(partitions);
    }
    values
}

fn named_in<T>(values: &ByPartition<T>) -> Partitions {
    values.iter().map(|(name, all)| (name.clone(), all.keys().copied().collect())).collect()
}

/// For a response that has no error code of its own.
fn refuse_each(named: Partitions, code: ErrorCode) -> ByPartition<Outcome> {
    let refuse = |index| (index, Err(code));
    named.into_iter().map(|(name, all)| (name, all.into_iter().map(refuse).collect())).collect()
}

fn walk<T>(values: ByPartition<T>) -> Walk<T> {
    Walk::new(values.into_iter().map(|(name, partitions)| (text(name), partitions)))
}
