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

use std::collections::BTreeMap;

use carril_groups::{ByPartition, Client, Identity, Outcome, Partitions};
use carril_wire::ErrorCode;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;

use super::fields::{owned, text};
use super::lookup;
use super::walk::Walk;
use crate::access::{Access, Operation, Resource};
use crate::call::Call;

fn identity(member_id: &StrBytes, instance_id: Option<&StrBytes>) -> Identity {
    Identity { member_id: member_id.to_string(), instance_id: owned(instance_id) }
}

fn client(call: &Call) -> Client {
    let host = format!("/{}", call.client.peer.ip().to_canonical());
    let user = call.client.shared.enforces_acls.then(|| call.caller().principal.name().to_owned());
    Client { id: call.client_id.to_string(), host, user }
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
fn refuse_each<T>(named: Partitions, code: ErrorCode) -> ByPartition<Result<T, ErrorCode>> {
    let refuse = |index| (index, Err(code));
    named.into_iter().map(|(name, all)| (name, all.into_iter().map(refuse).collect())).collect()
}

/// Takes out the topics on which the caller is denied the operation.
fn take_denied<P>(
    access: &Access,
    operation: Operation,
    topics: &mut BTreeMap<String, P>,
) -> BTreeMap<String, P> {
    let is_denied = |name: &str| access.require(operation, Resource::Topic(name)).is_err();
    topics.extract_if(.., |name, _| is_denied(name)).collect()
}

/// Takes out the offsets that no member could commit, with the refusal of each. If none are left
/// the coordinator is not asked, so such a request neither founds a group nor opens a transaction.
fn screen<T>(access: &Access, offsets: &mut ByPartition<T>) -> ByPartition<Outcome> {
    let denied = take_denied(access, Operation::Read, offsets);
    let mut refused = refuse_each(named_in(&denied), ErrorCode::TopicAuthorizationFailed);
    offsets.retain(|name, positions| {
        let topic = lookup::cleared_topic(&access.view, name);
        let missing = ErrorCode::UnknownTopicOrPartition;
        let is_missing = |index| lookup::partition(topic, index).err() == Some(missing);
        for (index, _) in positions.extract_if(.., |index, _| is_missing(*index)) {
            refused.entry(name.clone()).or_default().insert(index, Err(missing));
        }
        !positions.is_empty()
    });
    refused
}

fn merge<T>(mut all: ByPartition<T>, more: ByPartition<T>) -> ByPartition<T> {
    more.into_iter().for_each(|(name, each)| all.entry(name).or_default().extend(each));
    all
}

fn walk<T>(values: ByPartition<T>) -> Walk<T> {
    Walk::new(values.into_iter().map(|(name, partitions)| (text(name), partitions)))
}
