//! Finds the topics, replicas and nodes that a request names, or the code for why not.

use std::collections::BTreeSet;
use std::sync::Arc;

use carril_broker::{Broker, Replica, View};
use carril_metadata::{Node, NodeState, Partition, Topic};
use carril_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId, TopicId};
use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use super::fields::text;
use crate::access::{Access, Operation, Resource};

/// A topic, or the code for each of its partitions.
pub(super) type Found<'a> = Result<&'a Arc<Topic>, ErrorCode>;

/// Where clients reach a node.
pub(super) struct Endpoint {
    pub id: BrokerId,
    pub host: StrBytes,
    pub port: i32,
    pub rack: Option<StrBytes>,
}

/// A caller who is denied the operation does not learn whether the topic exists.
pub(super) fn topic<'a>(access: &'a Access, operation: Operation, name: &str) -> Found<'a> {
    access.require(operation, Resource::Topic(name))?;
    cleared_topic(&access.view, name)
}

pub(super) fn topic_by_id<'a>(access: &'a Access, operation: Operation, id: Uuid) -> Found<'a> {
    let topic = cleared_topic_by_id(&access.view, id)?;
    access.require(operation, Resource::Topic(&topic.name)).map(|()| topic)
}

/// For a caller who has passed another check that covers this topic.
pub(super) fn cleared_topic<'a>(view: &'a View, name: &str) -> Found<'a> {
    current(view)?.image.topic_named(name).ok_or(ErrorCode::UnknownTopicOrPartition)
}

pub(super) fn cleared_topic_by_id(view: &View, id: Uuid) -> Found<'_> {
    current(view)?.image.topic(TopicId(id)).ok_or(ErrorCode::UnknownTopicId)
}

pub(super) fn partition(topic: Found<'_>, index: i32) -> Result<&Arc<Partition>, ErrorCode> {
    topic?.partition(index).ok_or(ErrorCode::UnknownTopicOrPartition)
}

pub(super) fn replica<'a>(
    view: &'a View,
    topic: Found,
    index: i32,
) -> Result<&'a Arc<Replica>, ErrorCode> {
    match topic {
        Ok(topic) => view.replica(PartitionId { topic: topic.id, index }),
        Err(ErrorCode::LeaderNotAvailable) => Err(ErrorCode::NotLeaderOrFollower),
        Err(code) => Err(code),
    }
}

/// The leader to try next, for the errors that mean that the client has the wrong one.
pub(super) fn leader_hint(
    topic: Found,
    index: i32,
    error: ErrorCode,
) -> Option<(NodeId, LeaderEpoch)> {
    if !matches!(error, ErrorCode::NotLeaderOrFollower | ErrorCode::FencedLeaderEpoch) {
        return None;
    }
    let partition = partition(topic, index).ok()?;
    Some((partition.leader?, partition.leader_epoch))
}

/// The nodes that hints have named, each once.
pub(super) fn hinted(
    view: &View,
    listener: &str,
    leaders: impl Iterator<Item = BrokerId>,
) -> Vec<Endpoint> {
    let leaders = leaders.filter_map(|leader| NodeId::from_wire(leader.0));
    let leaders: BTreeSet<_> = leaders.collect();
    leaders.into_iter().filter_map(|id| endpoint(view.image.node(id)?, listener)).collect()
}

/// The nodes that clients are told of. This node is always among them, as it is now.
pub(super) fn live_nodes<'a>(broker: &'a Broker, view: &'a View) -> Vec<&'a Node> {
    let me = broker.me();
    let others = view.image.nodes().filter(|node| node.id != me.id && is_live(view, node.id));
    let mut nodes: Vec<_> = others.chain([me]).collect();
    nodes.sort_by_key(|node| node.id);
    nodes
}

pub(super) fn is_live(view: &View, id: NodeId) -> bool {
    view.image.node(id).is_some_and(|node| node.state != NodeState::Fenced)
}

/// Admin clients wait for a controller that they can reach, and any node forwards for them.
pub(super) fn controller(broker: &Broker, view: &View, listener: &str) -> BrokerId {
    let is_reached = |id: &NodeId| view.image.is_active(*id) && listens(view, *id, listener);
    let controller = broker.controller().filter(is_reached);
    BrokerId(controller.unwrap_or(broker.me().id).0)
}

pub(super) fn listens(view: &View, id: NodeId, listener: &str) -> bool {
    view.image.node(id).is_some_and(|node| node.listeners.iter().any(|it| it.name == listener))
}

/// `None` if the node has no listener of the name by which the client came.
pub(super) fn endpoint(node: &Node, listener: &str) -> Option<Endpoint> {
    let address = &node.listeners.iter().find(|it| it.name == listener)?.address;
    Some(Endpoint {
        id: BrokerId(node.id.0),
        host: text(&address.host),
        port: address.port.into(),
        rack: node.rack.as_deref().map(text),
    })
}

/// A node that is catching up cannot say that a topic does not exist.
fn current(view: &View) -> Result<&View, ErrorCode> {
    if view.is_current { Ok(view) } else { Err(ErrorCode::LeaderNotAvailable) }
}
