//! Finds what a request names, and words the refusals of changes to it.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use carril_metadata::settings::{Quoted, closest};
use carril_metadata::{Image, Node, Topic};
use carril_wire::{ErrorCode, NodeId, PartitionId, Refusal};

use crate::access::Visitor;
use crate::failure::Failure;

pub(crate) type Name = Result<Path<String>, PathRejection>;
pub(crate) type Id = Result<Path<NodeId>, PathRejection>;
pub(crate) type Asked<T> = Result<Query<T>, QueryRejection>;
pub(crate) type Body<T> = Result<Json<T>, JsonRejection>;
pub(crate) type Answer<T> = Result<Json<T>, Failure>;

/// How long a change may wait for the controller.
pub(crate) const PATIENCE: std::time::Duration = std::time::Duration::from_secs(15);

pub(crate) fn topic(image: &Image, visitor: &Visitor, name: &str) -> Result<Arc<Topic>, Failure> {
    image.topic_named(name).cloned().ok_or_else(|| {
        let seen = image.topics().map(|it| &*it.name).filter(|it| visitor.sees_topic(it));
        unknown("topic", name, closest(name, seen))
    })
}

pub(crate) fn partition(topic: &Topic, index: i32) -> Result<PartitionId, Failure> {
    topic.partition(index).map(|_| PartitionId { topic: topic.id, index }).ok_or_else(|| {
        let last = topic.partitions.len() - 1;
        let message = format!("topic {} has partitions 0 to {last}, and no {index}", topic.name);
        Failure::new(StatusCode::NOT_FOUND, "unknown_partition", message)
    })
}

pub(crate) fn node(image: &Image, id: NodeId) -> Result<&Node, Failure> {
    image.node(id).ok_or_else(|| {
        let message = format!("the cluster has no node {id}; `carril node list` shows them all");
        Failure::new(StatusCode::NOT_FOUND, "unknown_node", message)
    })
}

/// For a `topic` or a `group`.
pub(crate) fn unknown(kind: &str, name: &str, nearest: Option<&str>) -> Failure {
    let advice = match nearest {
        Some(nearest) => format!("did you mean {}?", Quoted(nearest)),
        None => format!("`carril {kind} list` shows them all"),
    };
    let message = format!("no {kind} is named {}; {advice}", Quoted(name));
    Failure::new(StatusCode::NOT_FOUND, &format!("unknown_{kind}"), message)
}

/// Tells the caller's mistakes from the cluster's state, which Kafka's retriable codes do not.
pub(crate) fn refused(refusal: Refusal) -> Failure {
    let (status, code) = match refusal.code {
        ErrorCode::UnknownTopicOrPartition => (StatusCode::NOT_FOUND, "unknown_topic"),
        ErrorCode::TopicAlreadyExists => (StatusCode::CONFLICT, "topic_exists"),
        ErrorCode::InvalidConfig => (StatusCode::BAD_REQUEST, "invalid_setting"),
        ErrorCode::InvalidRequest
        | ErrorCode::InvalidTopicException
        | ErrorCode::InvalidGroupId
        | ErrorCode::InvalidPartitions
        | ErrorCode::InvalidReplicationFactor => return Failure::invalid(refusal.to_string()),
        _ => return refusal.into(),
    };
    Failure::new(status, code, refusal.to_string())
}

/// The ids as the JSON has them.
pub(crate) fn ids(nodes: &[NodeId]) -> Vec<i32> {
    nodes.iter().map(|node| node.0).collect()
}
