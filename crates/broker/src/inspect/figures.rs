//! The sizes, offsets and rates of nodes, topics and partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;
use std::sync::Arc;

use carril_metadata::Topic;
use carril_wire::{NodeId, Offset, TopicId};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{Gathered, PATIENCE};
use crate::asking::pooled;
use crate::load::led_traffic;
use crate::{Broker, Rates, Replica, View};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReportNode;

/// For each topic, the sums over the partitions that the node leads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReportTopics;

/// The partitions of one topic that the node leads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReportPartitions(pub TopicId);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeFigures {
    pub version: String,
    /// Of the partitions that it leads.
    pub rates: Rates,
    /// The bytes of all its replicas.
    pub size: u64,
    /// The total and the free bytes of its volume, if they can be measured.
    pub disk: Option<(u64, u64)>,
    /// Since it started.
    pub damaged_replicas: u64,
}

/// Of the leaders' logs, so one replica of each partition counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopicFigures {
    /// How many of its partitions are counted.
    pub partitions: usize,
    pub size: u64,
    /// The offsets between the logs' starts and their watermarks.
    pub offsets: u64,
    pub rates: Rates,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionFigures {
    pub start: Offset,
    pub stable: Offset,
    pub watermark: Offset,
    pub size: u64,
    pub rates: Rates,
}

impl Broker {
    /// Of the nodes that are not fenced. `None` stands for no answer in time.
    pub async fn node_figures(self: &Arc<Self>) -> BTreeMap<NodeId, Option<NodeFigures>> {
        self.ask_each(ReportNode, PATIENCE).await
    }

    pub async fn topic_figures(self: &Arc<Self>) -> Gathered<BTreeMap<TopicId, TopicFigures>> {
        let (parts, silent) = pooled(self.ask_each(ReportTopics, PATIENCE).await);
        let mut found = BTreeMap::<_, TopicFigures>::new();
        for (topic, part) in parts {
            *found.entry(topic).or_default() += part;
        }
        Gathered { found, silent }
    }

    /// By index. `None` for a partition without a leader that answers.
    pub async fn partition_figures(
        self: &Arc<Self>,
        topic: &Topic,
    ) -> Gathered<Vec<Option<PartitionFigures>>> {
        let leaders: BTreeSet<_> = topic.partitions.iter().filter_map(|it| it.leader).collect();
        let questions =
            leaders.into_iter().map(|node| (node, ReportPartitions(topic.id))).collect();
        let (parts, silent) = pooled(self.ask_these(questions, PATIENCE).await);
        let mut found = vec![None; topic.partitions.len()];
        for (index, figures) in parts {
            if let Some(slot) = found.get_mut(index as usize) {
                *slot = Some(figures);
            }
        }
        Gathered { found, silent }
    }

    pub(crate) async fn own_node_figures(&self) -> NodeFigures {
        let sums = self.read_replicas(|view, _| {
            (led_traffic(view), view.replicas().map(|replica| replica.stats().size).sum())
        });
        let ((rates, size), space) =
            tokio::join!(biased; sums, timeout(PATIENCE / 2, self.space()));
        let space = space.ok().and_then(Result::ok);
        NodeFigures {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            rates,
            size,
            disk: space.map(|space| (space.used.saturating_add(space.usable), space.usable)),
            damaged_replicas: self.stats().damaged_replicas,
        }
    }

    pub(crate) async fn own_topic_figures(&self) -> Vec<(TopicId, TopicFigures)> {
        self.read_replicas(|view, _| topic_sums(view)).await
    }

    pub(crate) async fn own_partition_figures(
        &self,
        ReportPartitions(topic): ReportPartitions,
    ) -> Vec<(i32, PartitionFigures)> {
        self.read_replicas(move |view, _| {
            let ids = view.image.topic(topic).into_iter().flat_map(|it| it.each_partition());
            ids.filter_map(|(id, _)| {
                Some((id.index, PartitionFigures::of(view.replica(id).ok()?)?))
            })
            .collect()
        })
        .await
    }
}

fn topic_sums(view: &View) -> Vec<(TopicId, TopicFigures)> {
    let mut sums = Vec::<(TopicId, TopicFigures)>::new();
    for replica in view.replicas() {
        let Some(figures) = PartitionFigures::of(replica) else { continue };
        match sums.last_mut() {
            Some((topic, sum)) if *topic == replica.id().topic => *sum += figures.into(),
            _ => sums.push((replica.id().topic, figures.into())),
        }
    }
    sums
}

impl PartitionFigures {
    /// `None` unless the replica leads.
    fn of(replica: &Replica) -> Option<Self> {
        let stats = replica.stats();
        stats.leading.map(|_| Self {
            start: stats.start,
            stable: stats.stable,
            watermark: stats.watermark,
            size: stats.size,
            rates: replica.rates().unwrap_or_default(),
        })
    }
}

impl From<PartitionFigures> for TopicFigures {
    fn from(PartitionFigures { start, watermark, size, rates, .. }: PartitionFigures) -> Self {
        Self { partitions: 1, size, offsets: watermark.0.abs_diff(start.0), rates }
    }
}

impl AddAssign for TopicFigures {
    fn add_assign(&mut self, other: Self) {
        self.partitions += other.partitions;
        self.size += other.size;
        self.offsets += other.offsets;
        self.rates.written += other.rates.written;
        self.rates.read += other.rates.read;
    }
}
