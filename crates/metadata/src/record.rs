//! The entries of the metadata log, and their encoding.
//!
//! The encoding is positional. A stored type never changes; new facts get new variants, added last.

use std::collections::BTreeMap;

use carril_wire::{ClusterId, NodeId, PartitionId, ProducerId, TopicId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Node, Partition};

const FORMAT: u8 = 1;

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
    #[error("metadata has format {0}, but this release reads format {FORMAT}: run a newer Carril")]
    Format(u8),
    #[error("metadata cannot be decoded: {0}")]
    Encoding(#[from] postcard::Error),
}

impl Change {
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, BadMetadata> {
        decode(bytes)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, vec![FORMAT]).expect("metadata types always encode")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BadMetadata> {
    match postcard::take_from_bytes(bytes)? {
        (FORMAT, rest) => Ok(postcard::from_bytes(rest)?),
        (format, _) => Err(BadMetadata::Format(format)),
    }
}
