//! Judges partitions by their leaders and in-sync sets.

use carril_broker::Broker;
use carril_metadata::settings::{Startup, TopicSettings};
use carril_metadata::{Image, Topic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `under_replicated` lacks a replica, `under_min_in_sync` so many that it commits nothing, and
/// `offline` a leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartitionHealth {
    Healthy,
    UnderReplicated,
    UnderMinInSync,
    Offline,
}

/// A partition in trouble counts once, under the worst that applies.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PartitionCounts {
    pub total: usize,
    pub under_replicated: usize,
    pub under_min_in_sync: usize,
    pub offline: usize,
}

pub(crate) struct Inspector<'a> {
    startup: &'a Startup,
    image: &'a Image,
}

impl<'a> Inspector<'a> {
    pub fn new(broker: &'a Broker, image: &'a Image) -> Self {
        Self { startup: broker.startup(), image }
    }

    /// By index. Resolving a topic's settings is slow, so only one that lacks a replica pays.
    pub fn healths(&self, topic: &Topic) -> impl Iterator<Item = PartitionHealth> {
        let mut min_in_sync = None;
        let resolve = move || TopicSettings::resolve(self.startup, self.image, &topic.overrides);
        topic.partitions.iter().map(move |partition| {
            if partition.leader.is_none() {
                return PartitionHealth::Offline;
            }
            if partition.isr.len() >= partition.replication_factor() {
                return PartitionHealth::Healthy;
            }
            let configured = *min_in_sync.get_or_insert_with(|| resolve().min_insync_replicas);
            if partition.isr.len() < partition.min_isr(configured) {
                PartitionHealth::UnderMinInSync
            } else {
                PartitionHealth::UnderReplicated
            }
        })
    }
}

impl FromIterator<PartitionHealth> for PartitionCounts {
    fn from_iter<I: IntoIterator<Item = PartitionHealth>>(healths: I) -> Self {
        let mut counts = Self::default();
        for health in healths {
            counts.total += 1;
            match health {
                PartitionHealth::Healthy => {}
                PartitionHealth::UnderReplicated => counts.under_replicated += 1,
                PartitionHealth::UnderMinInSync => counts.under_min_in_sync += 1,
                PartitionHealth::Offline => counts.offline += 1,
            }
        }
        counts
    }
}
