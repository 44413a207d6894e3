//! Finds what a command names, or says why it is not there.

use std::collections::BTreeSet;
use std::sync::Arc;

use carril_metadata::{Image, Node, Topic};
use carril_wire::{ErrorCode, Incarnation, NodeId, PartitionId, Refusal, TopicId};

pub(crate) fn topic(image: &Image, id: TopicId) -> Result<&Arc<Topic>, Refusal> {
    image.topic(id).ok_or_else(|| {
        Refusal::new(ErrorCode::UnknownTopicId, format!("No topic has the id {id}."))
    })
}

pub(crate) fn topic_named<'a>(image: &'a Image, name: &str) -> Result<&'a Arc<Topic>, Refusal> {
    image.topic_named(name).ok_or_else(|| {
        Refusal::new(ErrorCode::UnknownTopicOrPartition, format!("Topic {name:?} does not exist."))
    })
}

/// The id of a partition named as clients name it. Only its topic is known to exist.
pub(crate) fn partition_id(image: &Image, name: &str, index: i32) -> Result<PartitionId, Refusal> {
    Ok(PartitionId { topic: topic_named(image, name)?.id, index })
}

pub(crate) fn node(image: &Image, id: NodeId) -> Result<&Node, Refusal> {
    image.node(id).ok_or_else(|| {
        Refusal::new(ErrorCode::BrokerIdNotRegistered, format!("Node {id} is not registered."))
    })
}

/// The node's registration, if it is that of this run.
pub(crate) fn run(image: &Image, id: NodeId, incarnation: Incarnation) -> Result<&Node, Refusal> {
    let node = node(image, id)?;
    if node.incarnation != incarnation {
        let message = format!("Another run of node {id} has registered since this one.");
        return Err(Refusal::new(ErrorCode::StaleBrokerEpoch, message));
    }
    Ok(node)
}

pub(crate) fn is_active_run(image: &Image, id: NodeId, incarnation: Incarnation) -> bool {
    image.is_active(id) && image.node(id).is_some_and(|node| node.incarnation == incarnation)
}

/// Checks that a client's list of replicas names registered nodes, each once.
pub(crate) fn check_replicas(image: &Image, replicas: &[NodeId]) -> Result<(), Refusal> {
    if replicas.is_empty() {
        return Err(bad_assignment("A partition needs at least one replica.".into()));
    }
    let mut seen = BTreeSet::new();
    for &id in replicas {
        if image.node(id).is_none() {
            return Err(bad_assignment(format!("Node {id} is not registered: start it first.")));
        }
        if !seen.insert(id) {
            return Err(bad_assignment(format!("Node {id} is listed twice for one partition.")));
        }
    }
    Ok(())
}

pub(crate) fn bad_assignment(message: String) -> Refusal {
    Refusal::new(ErrorCode::InvalidReplicaAssignment, message)
}
