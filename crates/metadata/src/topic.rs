//! A topic and the state of its partitions.

use std::sync::Arc;

use carril_wire::{LeaderEpoch, NodeId, PartitionId, TopicId};
use serde::{Deserialize, Serialize};

use crate::Overrides;

/// Where group coordinators keep their state.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// Where transaction coordinators keep theirs.
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";
/// The topics that only the broker itself may write.
pub const INTERNAL_TOPICS: [&str; 2] = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC];

/// Whether only the broker itself may write this topic.
pub fn is_internal(topic: &str) -> bool {
    INTERNAL_TOPICS.contains(&topic)
}

/// One life of a topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub id: TopicId,
    pub name: Arc<str>,
    pub overrides: Overrides,
    /// By index. A partition that a change leaves alone keeps its `Arc`.
    pub partitions: Vec<Arc<Partition>>,
}

impl Topic {
    pub fn partition(&self, index: i32) -> Option<&Arc<Partition>> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    pub fn each_partition(&self) -> impl Iterator<Item = (PartitionId, &Arc<Partition>)> {
        (0..).map(|index| PartitionId { topic: self.id, index }).zip(&self.partitions)
    }
}

/// Who holds a partition, and who may lead it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// The first is the preferred leader. During a reassignment these are the old and new together.
    pub replicas: Vec<NodeId>,
    /// The in-sync replicas, the leader among them. Empty while there is no leader.
    pub isr: Vec<NodeId>,
    /// Replicas that left the in-sync set when it fell below its minimum. The watermark has stood
    /// still since, so they hold every committed record.
    pub eligible: Vec<NodeId>,
    /// Replicas that were in sync or eligible until they came back from an unclean stop. The most
    /// complete log is among them, but none is presumed complete.
    pub last_known: Vec<NodeId>,
    pub leader: Option<NodeId>,
    pub leader_epoch: LeaderEpoch,
    /// Rises with every change to this struct; changes to the in-sync set compare and set on it.
    pub partition_epoch: i32,
    /// The replicas that a reassignment adds.
    pub adding: Vec<NodeId>,
    /// The replicas that a reassignment removes once the others are in sync.
    pub removing: Vec<NodeId>,
}

impl Partition {
    pub fn is_reassigning(&self) -> bool {
        !self.adding.is_empty() || !self.removing.is_empty()
    }

    /// The number of replicas, without those that a reassignment is still adding.
    pub fn replication_factor(&self) -> usize {
        self.replicas.len() - self.adding.len()
    }

    /// The number of replicas once a reassignment is complete.
    pub fn target_factor(&self) -> usize {
        self.replicas.len() - self.removing.len()
    }

    /// The in-sync count below which nothing is committed, given `min.insync.replicas`.
    pub fn min_isr(&self, configured: usize) -> usize {
        configured.min(self.replication_factor()).max(1)
    }
}
