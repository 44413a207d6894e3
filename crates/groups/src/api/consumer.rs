//! The calls of the consumer group protocol (KIP-848).

use std::collections::BTreeSet;
use std::time::Duration;

use carril_wire::{PartitionId, TopicId};

use super::{Client, GroupState, Identity};

/// Partitions as this protocol names them: by the id of their topic.
pub type PartitionSet = BTreeSet<PartitionId>;

/// The epoch with which a member joins, or joins again after losing its partitions.
pub const JOIN_EPOCH: i32 = 0;
/// The epoch with which a member leaves.
pub const LEAVE_EPOCH: i32 = -1;
/// The epoch with which a static member leaves for a while, and keeps its partitions.
pub const AWAY_EPOCH: i32 = -2;

/// ConsumerGroupHeartbeat. `None` says that a field is as it was in the last one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConsumerHeartbeat {
    pub group_id: String,
    /// A joining member without a member id is given one.
    pub member: Identity,
    pub epoch: i32,
    pub client: Client,
    pub rack: Option<String>,
    pub rebalance_timeout: Option<Duration>,
    pub topics: Option<BTreeSet<String>>,
    /// A regular expression for more topics. An empty one ends the last.
    pub pattern: Option<String>,
    pub assignor: Option<String>,
    pub owned: Option<PartitionSet>,
}

/// The answer to [`ConsumerHeartbeat`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Orders {
    pub member_id: String,
    pub epoch: i32,
    /// When to send the next heartbeat. Zero for a member that has left.
    pub interval: Duration,
    /// What the member may read, unless it knows already.
    pub assignment: Option<PartitionSet>,
}

/// ConsumerGroupDescribe for one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DescribeConsumers {
    pub group_id: String,
}

/// The answer to [`DescribeConsumers`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumersDescription {
    pub state: GroupState,
    pub epoch: i32,
    pub assignment_epoch: i32,
    pub assignor: ServerAssignor,
    pub members: Vec<ConsumerDescription>,
}

/// One member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerDescription {
    pub member: Identity,
    pub client: Client,
    pub rack: Option<String>,
    pub epoch: i32,
    pub topics: BTreeSet<String>,
    /// Empty for none.
    pub pattern: String,
    /// With those that it has yet to give up.
    pub assigned: Vec<TopicShare>,
    pub target: Vec<TopicShare>,
    /// The protocol that it speaks, which in a migration need not be its group's.
    pub speaks: GroupType,
}

/// Some partitions of one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicShare {
    pub id: TopicId,
    pub name: String,
    pub partitions: Vec<i32>,
}

/// The two group protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupType {
    Classic,
    Consumer,
}

impl GroupType {
    /// Kafka's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
        }
    }
}

/// An assignor that runs in the coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerAssignor {
    Uniform,
    Range,
}

impl ServerAssignor {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Uniform, Self::Range].into_iter().find(|assignor| assignor.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }
}

/// The partition indexes of each topic in `partitions`, which come in order.
pub fn indexes_by_topic<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
) -> Vec<(TopicId, Vec<i32>)> {
    let mut topics: Vec<(TopicId, Vec<i32>)> = Vec::new();
    for id in partitions {
        match topics.last_mut() {
            Some((topic, indexes)) if *topic == id.topic => indexes.push(id.index),
            _ => topics.push((id.topic, vec![id.index])),
        }
    }
    topics
}
