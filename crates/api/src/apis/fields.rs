//! Converts between the broker's values and the fields of messages.

use std::time::Duration;

use carril_broker::Isolation;
use carril_wire::{ErrorCode, NodeId, Refusal};
use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;

/// A message may quote a client's text, and must still fit the strings of older versions.
const MAX_MESSAGE_BYTES: usize = 1024;

/// In the place of a set of authorized operations.
pub(super) const OPERATIONS_NOT_ASKED: i32 = i32::MIN;

/// A reason for which a request, or a part of it, was not served.
pub(super) trait Failure {
    fn error(&self) -> ErrorCode;
}

impl Failure for ErrorCode {
    fn error(&self) -> ErrorCode {
        *self
    }
}

impl Failure for Refusal {
    fn error(&self) -> ErrorCode {
        self.code
    }
}

pub(super) fn code<T>(outcome: &Result<T, impl Failure>) -> i16 {
    outcome.as_ref().err().map_or(0, |failure| failure.error().code())
}

/// Null unless there is more to say than the code does.
pub(super) fn message<T>(outcome: &Result<T, Refusal>) -> Option<StrBytes> {
    let message = &outcome.as_ref().err()?.message;
    (!message.is_empty()).then(|| text(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]))
}

pub(super) fn invalid_request(message: impl Into<String>) -> Refusal {
    Refusal::new(ErrorCode::InvalidRequest, message.into())
}

/// A string field, or one of its wrappers, that shares no memory with a request.
pub(super) fn text<T: From<StrBytes>>(text: impl Into<String>) -> T {
    StrBytes::from_string(text.into()).into()
}

pub(super) fn owned(text: Option<&StrBytes>) -> Option<String> {
    text.map(StrBytes::to_string)
}

/// `None` if negative.
pub(super) fn millis(millis: impl TryInto<u64>) -> Option<Duration> {
    millis.try_into().ok().map(Duration::from_millis)
}

pub(super) fn isolation(level: i8) -> Isolation {
    const READ_COMMITTED: i8 = 1;
    if level == READ_COMMITTED { Isolation::Committed } else { Isolation::Uncommitted }
}

pub(super) fn broker_id(node: Option<NodeId>) -> BrokerId {
    BrokerId(NodeId::to_wire(node))
}

pub(super) fn broker_ids(nodes: &[NodeId]) -> Vec<BrokerId> {
    nodes.iter().map(|node| BrokerId(node.0)).collect()
}

pub(super) fn node_ids(brokers: &[BrokerId]) -> Vec<NodeId> {
    brokers.iter().map(|broker| NodeId(broker.0)).collect()
}

pub(super) fn size(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}
