//! What a request is served from: one metadata image, and the replicas that act on it.

use std::sync::Arc;

use carril_metadata::Image;
use carril_metadata::settings::{ReplicaSelector, Settings};
use carril_security::Authorizer;
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId};
use imbl::OrdMap;

use crate::{Broker, Replica};

/// An immutable snapshot. The replicas have taken the roles that `image` gives them, or later ones.
#[derive(Clone)]
pub struct View {
    pub image: Arc<Image>,
    pub settings: Arc<Settings>,
    /// Decides by the ACLs of `image`.
    pub authorizer: Authorizer,
    /// Whether `image` has this run's registration. Until then it may be old, and the node neither
    /// leads nor follows.
    pub is_current: bool,
    /// The latest metadata version whose logs have all been opened, or have failed to.
    pub(crate) hosted: u64,
    pub(crate) replicas: OrdMap<PartitionId, Arc<Replica>>,
}

impl View {
    /// This node's replica of a partition, in whatever role.
    pub fn replica(&self, id: PartitionId) -> Result<&Arc<Replica>, ErrorCode> {
        self.replicas.get(&id).ok_or_else(|| match self.image.partition(id) {
            _ if !self.is_current => ErrorCode::NotLeaderOrFollower,
            None => ErrorCode::UnknownTopicOrPartition,
            Some(_) if self.hosted < self.image.version() => ErrorCode::NotLeaderOrFollower,
            Some(partition) if partition.leader == Some(self.settings.node_id) => {
                ErrorCode::KafkaStorageError
            }
            Some(_) => ErrorCode::NotLeaderOrFollower,
        })
    }

    pub fn replicas(&self) -> impl Iterator<Item = &Arc<Replica>> {
        self.replicas.values()
    }

    /// The follower that a consumer in `rack` should read from instead of this leader, if any.
    pub fn closest_replica(&self, replica: &Replica, rack: &str, offset: Offset) -> Option<NodeId> {
        let is_in_rack =
            |id: NodeId| self.image.node(id).is_some_and(|n| n.rack.as_deref() == Some(rack));
        if rack.is_empty()
            || self.settings.replica_selector_class != ReplicaSelector::RackAware
            || is_in_rack(self.settings.node_id)
        {
            return None;
        }
        let mut in_sync = self.image.partition(replica.id())?.isr.iter().copied();
        in_sync.find(|&node| is_in_rack(node) && replica.follower_can_serve(node, offset))
    }
}

impl Broker {
    /// Waits until this node serves clients from `version` or a later one.
    pub(crate) async fn reach(&self, version: u64) {
        self.views.wait_for(|view| view.image.version() >= version).await;
    }

    /// Waits until it has also opened the logs that `version` gives it.
    pub(crate) async fn host(&self, version: u64) {
        self.views.wait_for(|view| view.hosted >= version).await;
    }
}
