//! The entries of the metadata log, and their encoding.
//!
//! The encoding is positional. A stored type never changes; new facts get new variants, added last.
//! A change is written in the oldest format that has all of its records, so that nodes of the
//! release before can follow until something new is used.

use std::collections::BTreeMap;

use carril_wire::{ClusterId, NodeId, PartitionId, ProducerId, TopicId};
use serde::{Deserialize, Serialize};

use crate::access::{Acl, Credentials, Quota, QuotaEntity, SaltKey};
use crate::{Decision, Duty, Feed, Measurement, Node, Partition, Route};

/// The newest format that this release reads.
const FORMAT: u8 = 3;

/// Settings changed at run time, by name.
pub type Overrides = BTreeMap<String, String>;

/// What a setting can be changed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    /// The default for every node.
    Cluster,
    Node(NodeId),
    Topic(TopicId),
}

/// One fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    Founded(ClusterId),
    /// Adds a node or replaces its registration.
    Node(Node),
    NodeRemoved(NodeId),
    /// Its partitions follow in the same change.
    TopicCreated(TopicId, String),
    TopicDeleted(TopicId),
    /// Replaces a partition, or adds the topic's next one.
    Partition(PartitionId, Partition),
    /// Replaces all of a resource's overrides.
    Overrides(Resource, Overrides),
    /// Producer ids below this one have been handed out.
    ProducerIds(ProducerId),
    /// Replaces all of a consumer group's overrides. The group need not exist.
    GroupOverrides(String, Overrides),
    Duty(NodeId, Option<Duty>),
    /// The partition's reassignment belongs to this decision of the balancer, until it ends.
    Moving(PartitionId, Option<u64>),
    Decided(u64, Box<Decision>),
    Measured(u64, Measurement),
    /// Logs may now hold transactions and the gaps of compaction. A release that would mishandle
    /// them cannot read this record, and so stops.
    LogsUpgraded,
    /// Adds a route or replaces it.
    Route(Box<Route>),
    /// Removes the route into this topic, and its feeds.
    RouteDeleted(TopicId),
    /// Replaces the state of the route into this topic, for one partition of its source.
    Feed(TopicId, i32, Box<Feed>),
    AclCreated(Acl),
    AclDeleted(Acl),
    /// Replaces all of a user's credentials. Without any, the user is gone.
    User(String, Credentials),
    /// Replaces all of an entity's limits.
    Quota(QuotaEntity, Quota),
    /// Comes with the first user, and never again.
    SaltKey(SaltKey),
}

impl Record {
    /// The first format that has this kind of record.
    fn format(&self) -> u8 {
        match self {
            Self::Founded(_)
            | Self::Node(_)
            | Self::NodeRemoved(_)
            | Self::TopicCreated(..)
            | Self::TopicDeleted(_)
            | Self::Partition(..)
            | Self::Overrides(..)
            | Self::ProducerIds(_) => 1,
            Self::GroupOverrides(..)
            | Self::Duty(..)
            | Self::Moving(..)
            | Self::Decided(..)
            | Self::Measured(..) => 2,
            Self::LogsUpgraded
            | Self::Route(_)
            | Self::RouteDeleted(_)
            | Self::Feed(..)
            | Self::AclCreated(_)
            | Self::AclDeleted(_)
            | Self::User(..)
            | Self::Quota(..)
            | Self::SaltKey(_) => 3,
        }
    }
}

/// One entry of the log: records that take effect together, and only on the image that they were
/// decided on. So a deposed controller's late decision changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub based_on: u64,
    pub records: Vec<Record>,
}

/// Metadata that this release cannot read.
#[derive(Debug, thiserror::Error)]
pub enum BadMetadata {
    #[error("metadata has format {0}, but this release reads up to {FORMAT}: run a newer Carril")]
    Format(u8),
    #[error("metadata cannot be decoded: {0}")]
    Encoding(#[from] postcard::Error),
}

impl Change {
    pub fn encode(&self) -> Vec<u8> {
        encode(format_of(&self.records), self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, BadMetadata> {
        Ok(postcard::from_bytes(open(bytes)?.1)?)
    }
}

pub(crate) fn format_of(records: &[Record]) -> u8 {
    records.iter().map(Record::format).max().unwrap_or(1)
}

pub(crate) fn encode(format: u8, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, vec![format]).expect("metadata types always encode")
}

/// The format, and the bytes after it.
pub(crate) fn open(bytes: &[u8]) -> Result<(u8, &[u8]), BadMetadata> {
    match postcard::take_from_bytes(bytes)? {
        known @ (1..=FORMAT, _) => Ok(known),
        (format, _) => Err(BadMetadata::Format(format)),
    }
}
