//! The APIs that describe, create, widen and delete topics.

mod create_partitions;
mod create_topics;
mod delete_topics;
mod describe_topic_partitions;
mod metadata;

use std::sync::Arc;

use carril_broker::View;
use carril_controller::check_topic_name;
use carril_metadata::{Partition, Topic};
use carril_wire::{ErrorCode, NodeId};
use kafka_protocol::messages::BrokerId;

use super::lookup::{self, Found};
use crate::access::{Access, Operation, Resource};

/// For a name that the caller may describe. It tells one that no topic can have from one that
/// none has.
fn described_topic<'a>(view: &'a View, name: &str) -> Found<'a> {
    lookup::cleared_topic(view, name)
        .map_err(|code| check_topic_name(name).map_or_else(|bad| bad.code, |()| code))
}

/// The topics that a listing shows to the caller.
fn visible_topics<'a>(access: &'a Access) -> impl Iterator<Item = &'a Arc<Topic>> {
    let topics = access.view.image.topics();
    topics.filter(|topic| access.allows(Operation::Describe, Resource::Topic(&topic.name)))
}

/// A right on the cluster covers every topic.
fn check_creation(access: &Access, name: &str) -> Result<(), ErrorCode> {
    if access.allows(Operation::Create, Resource::Cluster) {
        return Ok(());
    }
    access.require(Operation::Create, Resource::Topic(name))
}

fn leader(Access { view, call }: &Access, partition: &Partition) -> Result<NodeId, ErrorCode> {
    match partition.leader.filter(|id| lookup::is_live(view, *id)) {
        Some(id) if lookup::listens(view, id, call.listener()) => Ok(id),
        Some(_) => Err(ErrorCode::ListenerNotFound),
        None => Err(ErrorCode::LeaderNotAvailable),
    }
}

/// To a client, a node without its listener is as good as down.
fn offline_replicas(Access { view, call }: &Access, partition: &Partition) -> Vec<BrokerId> {
    let is_online = |id| lookup::is_live(view, id) && lookup::listens(view, id, call.listener());
    let offline = partition.replicas.iter().filter(|id| !is_online(**id));
    offline.map(|id| BrokerId(id.0)).collect()
}
