//! The cluster's metadata at one point of the log. A clone is cheap and shares its structure.

use std::sync::{Arc, LazyLock};

use carril_wire::{ClusterId, LeaderEpoch, NodeId, PartitionId, ProducerId, TopicId};
use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet, Vector};

use crate::access::{Acls, Credential, Credentials, Quota, QuotaEntity, ScramMechanism};
use crate::annex::{Annex, set};
use crate::record::{encode, format_of, open};
use crate::{
    BadMetadata, Change, Duty, Feed, History, Node, NodeState, Overrides, Partition, Record,
    Resource, Route, Topic,
};

/// A node that missed more deletions than this sets the older topics' folders aside instead.
const MAX_REMEMBERED_DELETIONS: usize = 10_000;

static NO_OVERRIDES: Overrides = Overrides::new();
static NEW_FEED: LazyLock<Feed> = LazyLock::new(Feed::default);

/// Everything that the records up to one change say.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Image {
    version: u64,
    cluster_id: Option<ClusterId>,
    nodes: OrdMap<NodeId, Arc<Node>>,
    topics: OrdMap<TopicId, Arc<Topic>>,
    names: OrdMap<Arc<str>, TopicId>,
    partition_count: usize,
    deleted: OrdSet<TopicId>,
    deletion_order: Vector<TopicId>,
    /// `None` holds the default for every node.
    node_overrides: OrdMap<Option<NodeId>, Arc<Overrides>>,
    next_producer_id: ProducerId,
    first_epoch: LeaderEpoch,
    #[serde(skip)]
    annex: Annex,
}

impl Image {
    /// The number of changes that have taken effect.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.cluster_id
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id).map(Arc::as_ref)
    }

    /// Every registered node, by id.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(Arc::as_ref)
    }

    pub fn is_active(&self, id: NodeId) -> bool {
        self.node(id).is_some_and(|node| node.state == NodeState::Active)
    }

    pub fn topic(&self, id: TopicId) -> Option<&Arc<Topic>> {
        self.topics.get(&id)
    }

    pub fn topic_named(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topic(*self.names.get(name)?)
    }

    /// Every topic, by name. A topic that a change leaves alone keeps its `Arc`.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.names.values().filter_map(|id| self.topic(*id))
    }

    /// The topics that were created, changed or deleted since `earlier`, found without looking at
    /// the others.
    pub fn changed_topics(&self, earlier: &Self) -> Vec<TopicId> {
        let id = |change: DiffItem<'_, '_, TopicId, _>| match change {
            DiffItem::Add(id, _)
            | DiffItem::Remove(id, _)
            | DiffItem::Update { new: (id, _), .. } => *id,
        };
        earlier.topics.diff(&self.topics).map(id).collect()
    }

    /// Whether a node's registration, or the settings of a node or of the cluster, have changed.
    pub fn has_other_nodes(&self, earlier: &Self) -> bool {
        self.nodes != earlier.nodes || self.node_overrides != earlier.node_overrides
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Arc<Partition>> {
        self.topic(id.topic)?.partition(id.index)
    }

    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, &Arc<Partition>)> {
        self.topics.values().flat_map(|topic| topic.each_partition())
    }

    pub fn partition_count(&self) -> usize {
        self.partition_count
    }

    /// Whether a committed record deleted this topic. Nothing else permits erasing its data.
    pub fn is_deleted(&self, id: TopicId) -> bool {
        self.deleted.contains(&id)
    }

    pub fn overrides(&self, resource: Resource) -> &Overrides {
        match resource {
            Resource::Cluster => self.node_overrides.get(&None).map(Arc::as_ref),
            Resource::Node(id) => self.node_overrides.get(&Some(id)).map(Arc::as_ref),
            Resource::Topic(id) => self.topic(id).map(|topic| &topic.overrides),
        }
        .unwrap_or(&NO_OVERRIDES)
    }

    pub fn group_overrides(&self, group: &str) -> &Overrides {
        self.annex.group_overrides.get(group).map_or(&NO_OVERRIDES, Arc::as_ref)
    }

    /// The groups that have overrides.
    pub fn configured_groups(&self) -> impl ExactSizeIterator<Item = &str> {
        self.annex.group_overrides.keys().map(String::as_str)
    }

    pub fn duty(&self, node: NodeId) -> Option<Duty> {
        self.annex.duties.get(&node).copied()
    }

    /// The decision of the balancer that is reassigning this partition, if one is.
    pub fn mover(&self, id: PartitionId) -> Option<u64> {
        self.annex.moving.get(&id).copied()
    }

    /// The partitions that the balancer is reassigning, each with its decision.
    pub fn moving(&self) -> impl Iterator<Item = (PartitionId, u64)> {
        self.annex.moving.iter().map(|(id, decision)| (*id, *decision))
    }

    /// Whether logs may hold transactions and be compacted.
    pub fn has_upgraded_logs(&self) -> bool {
        self.annex.has_upgraded_logs
    }

    pub fn routes(&self) -> impl ExactSizeIterator<Item = &Arc<Route>> {
        self.annex.routes.values()
    }

    pub fn route_named(&self, name: &str) -> Option<&Arc<Route>> {
        self.routes().find(|route| route.name == name)
    }

    /// The route whose target this topic is. Nothing else may write to it.
    pub fn route_into(&self, target: TopicId) -> Option<&Arc<Route>> {
        self.annex.routes.get(&target)
    }

    /// The state of the route into `target`, for one partition of its source.
    pub fn feed(&self, target: TopicId, index: i32) -> &Feed {
        let feed = self.annex.feeds.get(&target).and_then(|feeds| feeds.get(&index));
        feed.map_or(&NEW_FEED, Arc::as_ref)
    }

    pub fn acls(&self) -> &Acls {
        &self.annex.access.acls
    }

    /// Every user that has credentials, by name.
    pub fn users(&self) -> impl ExactSizeIterator<Item = (&str, &Credentials)> {
        self.annex.access.users.iter().map(|(name, all)| (name.as_str(), all.as_ref()))
    }

    pub fn user(&self, name: &str) -> Option<&Credentials> {
        self.annex.access.users.get(name).map(Arc::as_ref)
    }

    pub fn credential(&self, user: &str, mechanism: ScramMechanism) -> Option<&Credential> {
        self.user(user)?.get(&mechanism)
    }

    /// A secret that all nodes share, once there has been a user.
    pub fn salt_key(&self) -> Option<&[u8; 32]> {
        self.annex.access.salt_key.as_ref().map(|key| &key.0)
    }

    /// Every entity that has limits.
    pub fn quotas(&self) -> impl ExactSizeIterator<Item = (&QuotaEntity, &Quota)> {
        self.annex.access.quotas.iter().map(|(entity, quota)| (entity, quota.as_ref()))
    }

    /// The limits that are set for exactly this entity.
    pub fn quota(&self, entity: &QuotaEntity) -> Option<&Quota> {
        self.annex.access.quotas.get(entity).map(Arc::as_ref)
    }

    /// Whether a quota has changed, found without looking at the others.
    pub fn has_other_quotas(&self, earlier: &Self) -> bool {
        earlier.annex.access.quotas.diff(&self.annex.access.quotas).next().is_some()
    }

    pub fn history(&self) -> &History {
        &self.annex.history
    }

    pub fn next_producer_id(&self) -> ProducerId {
        self.next_producer_id
    }

    /// The leader epoch of a new partition: above that of every deleted one, because clients ignore
    /// a re-created topic whose epochs seem to have gone back.
    pub fn first_epoch(&self) -> LeaderEpoch {
        self.first_epoch
    }

    /// Applies a committed change, unless it was decided on another image.
    pub fn commit(&mut self, change: Change) -> bool {
        let is_current = change.based_on == self.version;
        if is_current {
            change.records.into_iter().for_each(|record| self.apply(record));
            self.version += 1;
        }
        is_current
    }

    /// Applies one record and leaves the version alone, as for a draft of the next change.
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Founded(id) => self.cluster_id = Some(id),
            Record::Node(node) => drop(self.nodes.insert(node.id, Arc::new(node))),
            Record::NodeRemoved(id) => {
                self.nodes.remove(&id);
                self.node_overrides.remove(&Some(id));
                self.annex.duties.remove(&id);
            }
            Record::TopicCreated(id, name) => self.create_topic(id, name.into()),
            Record::TopicDeleted(id) => self.delete_topic(id),
            Record::Partition(id, partition) => self.set_partition(id, partition),
            Record::Overrides(resource, overrides) => self.set_overrides(resource, overrides),
            Record::ProducerIds(next) => self.next_producer_id = next,
            Record::GroupOverrides(group, overrides) => {
                let overrides = (!overrides.is_empty()).then(|| Arc::new(overrides));
                set(&mut self.annex.group_overrides, group, overrides);
            }
            Record::Duty(node, duty) => set(&mut self.annex.duties, node, duty),
            Record::Moving(id, decision) => set(&mut self.annex.moving, id, decision),
            Record::Decided(id, decision) => self.annex.history.add(id, *decision),
            Record::Measured(id, measurement) => self.annex.history.measure(id, measurement),
            Record::LogsUpgraded => self.annex.has_upgraded_logs = true,
            Record::Route(route) => drop(self.annex.routes.insert(route.target.id, route.into())),
            Record::RouteDeleted(target) => {
                self.annex.routes.remove(&target);
                self.annex.feeds.remove(&target);
            }
            Record::Feed(target, index, feed) => {
                self.annex.feeds.entry(target).or_default().insert(index, feed.into());
            }
            Record::AclCreated(acl) => self.annex.access.acls.insert(acl),
            Record::AclDeleted(acl) => self.annex.access.acls.remove(&acl),
            Record::User(name, all) => {
                set(&mut self.annex.access.users, name, (!all.is_empty()).then(|| all.into()));
            }
            Record::SaltKey(key) => self.annex.access.salt_key = Some(key),
            Record::Quota(entity, all) => {
                set(&mut self.annex.access.quotas, entity, (!all.is_empty()).then(|| all.into()));
            }
        }
    }

    /// The image as a snapshot.
    pub fn encode(&self) -> Vec<u8> {
        let annex = self.annex.records();
        match format_of(&annex) {
            1 => encode(1, self),
            format => encode(format, &(self, annex)),
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, BadMetadata> {
        let (mut image, annex): (Self, Vec<Record>) = match open(bytes)? {
            (1, rest) => (postcard::from_bytes(rest)?, Vec::new()),
            (_, rest) => postcard::from_bytes(rest)?,
        };
        annex.into_iter().for_each(|record| image.apply(record));
        Ok(image)
    }

    fn create_topic(&mut self, id: TopicId, name: Arc<str>) {
        self.names.insert(name.clone(), id);
        let topic = Topic { id, name, overrides: Overrides::new(), partitions: Vec::new() };
        self.topics.insert(id, Arc::new(topic));
    }

    fn delete_topic(&mut self, id: TopicId) {
        let Some(topic) = self.topics.remove(&id) else { return };
        self.names.remove(&topic.name);
        self.partition_count -= topic.partitions.len();
        let epochs = topic.partitions.iter().map(|partition| partition.leader_epoch.0 + 1);
        self.first_epoch = LeaderEpoch(epochs.fold(self.first_epoch.0, i32::max));
        topic.each_partition().for_each(|(id, _)| set(&mut self.annex.moving, id, None));
        self.deleted.insert(id);
        self.deletion_order.push_back(id);
        if self.deletion_order.len() > MAX_REMEMBERED_DELETIONS
            && let Some(oldest) = self.deletion_order.pop_front()
        {
            self.deleted.remove(&oldest);
        }
    }

    fn set_partition(&mut self, id: PartitionId, partition: Partition) {
        let Some(topic) = self.topics.get_mut(&id.topic) else { return };
        if !partition.is_reassigning() && self.annex.moving.contains_key(&id) {
            self.annex.moving.remove(&id);
        }
        let partitions = &mut Arc::make_mut(topic).partitions;
        if let Some(slot) = partitions.get_mut(id.index as usize) {
            *slot = Arc::new(partition);
        } else {
            partitions.push(Arc::new(partition));
            self.partition_count += 1;
        }
    }

    fn set_overrides(&mut self, resource: Resource, overrides: Overrides) {
        match resource {
            Resource::Cluster => drop(self.node_overrides.insert(None, Arc::new(overrides))),
            Resource::Node(id) => drop(self.node_overrides.insert(Some(id), Arc::new(overrides))),
            Resource::Topic(id) => {
                if let Some(topic) = self.topics.get_mut(&id) {
                    Arc::make_mut(topic).overrides = overrides;
                }
            }
        }
    }
}
