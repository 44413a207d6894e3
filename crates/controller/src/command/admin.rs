//! Commands behind Kafka's admin requests, each for one topic, resource or partition.
//!
//! They name topics as clients do, so the node that forwards one need not know the topic yet.

use carril_metadata::Overrides;
use carril_metadata::settings::Edit;
use carril_wire::{NodeId, TopicId};
use serde::{Deserialize, Serialize};

/// Creates a topic. An internal topic takes its shape from the settings, whatever is asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateTopic {
    pub name: String,
    /// `None` is the wire's -1, the default. Other values below 1 are refused.
    pub partitions: Option<i32>,
    /// `None` is the wire's -1, the default. Other values below 1 are refused.
    pub replication_factor: Option<i16>,
    /// Each partition's index and replicas. Empty leaves placement to the controller.
    pub assignment: Vec<(i32, Vec<NodeId>)>,
    pub overrides: Overrides,
    pub validate_only: bool,
}

impl CreateTopic {
    /// A topic with every default, as on first use.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// The topic that was created, or would have been.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Created {
    pub id: TopicId,
    pub partitions: i32,
    pub replication_factor: i16,
    pub overrides: Overrides,
}

/// Deletes a topic and permits erasing its data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeleteTopic {
    Id(TopicId),
    Name(String),
}

/// The topic that was deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deleted {
    pub id: TopicId,
    pub name: String,
}

/// Raises a topic's partition count. Answers the topic's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddPartitions {
    pub topic: String,
    /// The count afterwards, old partitions included.
    pub count: i32,
    /// The replicas of each new partition. `None` leaves placement to the controller.
    pub assignment: Option<Vec<Vec<NodeId>>>,
    pub validate_only: bool,
}

/// Changes the settings of one resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlterConfig {
    pub resource: ConfigResource,
    pub change: ConfigChange,
    pub validate_only: bool,
}

/// What an [`AlterConfig`] is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConfigResource {
    /// The default for every node.
    Cluster,
    Node(NodeId),
    Topic(String),
    /// A consumer group, which need not exist.
    Group(String),
}

/// How an [`AlterConfig`] changes the overrides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConfigChange {
    /// Settings that are left out return to their defaults.
    Replace(Overrides),
    /// At most one edit for each setting's name.
    Edit(Vec<Edit>),
}

/// Holds an election for one partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElectLeader {
    pub topic: String,
    pub index: i32,
    pub election: Election,
}

/// Whom an [`ElectLeader`] may elect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Election {
    /// The first replica, if it is in sync.
    Preferred,
    /// Any active replica of a partition without a leader, at the risk of losing records.
    Unclean,
}

/// Moves a partition to other replicas, replacing any move in flight.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reassign {
    pub topic: String,
    pub index: i32,
    /// The replicas afterwards, the preferred leader first. `None` cancels the move in flight.
    pub target: Option<Vec<NodeId>>,
    /// Whether the target may have another number of replicas than the partition has.
    pub allow_replication_factor_change: bool,
}

/// Forgets a node that has stopped for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnregisterNode(pub NodeId);
