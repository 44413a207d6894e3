//! Gathers the figures of one scrape.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use carril_broker::cleaner::CleanerStats;
use carril_broker::routes::RouteFigures;
use carril_broker::transactions::TransactionStats;
use carril_broker::{Broker, ClientStats, NodeStats, Rates, Replica, ReplicaStats};
use carril_disk::Space;
use carril_groups::{GroupStats, Stats};
use carril_metadata::Image;
use carril_security::quota::QuotaStats;
use carril_wire::{NodeId, Offset, PartitionId};
use tokio::time::timeout;

use super::load::{Busy, busiest};
use super::process::Process;
use super::progress::Progress;
use super::transactions::HeldUp;
use crate::Site;

/// A stuck disk or coordinator costs its own figures, not the page: that is when it is needed most.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Snapshot {
    pub me: NodeId,
    pub is_ready: bool,
    pub reaches_controller: bool,
    pub image: Arc<Image>,
    pub clients: ClientStats,
    pub quotas: QuotaStats,
    pub node: NodeStats,
    pub replicas: Vec<Hosted>,
    /// The groups that this node coordinates.
    pub groups: Vec<GroupStats>,
    /// Of the partitions for which those groups have committed.
    pub watermarks: BTreeMap<PartitionId, Offset>,
    pub progress: Progress,
    pub busiest: Capped<Busy>,
    pub led_traffic: BTreeMap<NodeId, Option<Rates>>,
    pub transactions: Option<TransactionStats>,
    pub held_up: HeldUp,
    pub cleaner: CleanerStats,
    pub bulk_rested: Duration,
    pub routes: Vec<RouteFigures>,
    pub balance_mode: String,
    pub is_balancer_paused: bool,
    pub space: Option<Space>,
    pub process: Process,
}

/// What `carril.metrics.max.partitions` lets through.
pub(super) struct Capped<T> {
    pub shown: Vec<T>,
    pub omitted: usize,
}

/// One of this node's replicas.
pub(super) struct Hosted {
    pub id: PartitionId,
    pub topic: Arc<str>,
    pub stats: ReplicaStats,
}

/// A group's position in one partition.
pub(super) struct Position<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub index: i32,
    pub offset: Offset,
}

impl Snapshot {
    pub async fn take(site: &Site) -> Self {
        let broker = &site.broker;
        let (groups, transactions, space) = tokio::join!(
            groups(broker),
            timeout(PATIENCE, broker.transaction_stats()),
            timeout(PATIENCE, broker.space()),
        );
        let view = broker.view();
        let consumed: BTreeSet<_> =
            positions(&groups).filter_map(|position| position.partition(&view.image)).collect();
        let (watermarks, progress, led_traffic) = tokio::join!(
            broker.watermarks(consumed),
            Progress::take(broker, &view, &groups),
            broker.led_traffic(),
        );
        Self {
            watermarks,
            progress,
            busiest: busiest(&view),
            led_traffic,
            transactions: transactions.ok(),
            held_up: HeldUp::take(&view, broker.time_of_day()),
            cleaner: broker.cleaner_stats(),
            bulk_rested: carril_bulk::rested(),
            routes: broker.route_figures(),
            balance_mode: view.settings.balance_mode.to_string(),
            is_balancer_paused: view.settings.balance_paused,
            me: broker.me().id,
            is_ready: broker.is_ready(),
            reaches_controller: broker.reaches_controller(),
            image: view.image.clone(),
            clients: (site.client_stats)(),
            quotas: broker.quotas().stats(),
            node: broker.stats(),
            replicas: view.replicas().map(|replica| Hosted::of(replica)).collect(),
            groups,
            space: space.ok().and_then(Result::ok),
            process: Process::read(),
        }
    }
}

impl<T> Capped<T> {
    /// Keeps those that come first in `order`.
    pub fn new(mut all: Vec<T>, cap: usize, order: impl FnMut(&T, &T) -> Ordering) -> Self {
        let omitted = all.len().saturating_sub(cap);
        if omitted > 0 {
            all.sort_by(order);
            all.truncate(cap);
        }
        Self { shown: all, omitted }
    }
}

impl Hosted {
    fn of(replica: &Replica) -> Self {
        Self { id: replica.id(), topic: replica.topic().clone(), stats: replica.stats() }
    }
}

impl Position<'_> {
    pub fn partition(&self, image: &Image) -> Option<PartitionId> {
        Some(PartitionId { topic: image.topic_named(self.topic)?.id, index: self.index })
    }
}

pub(super) fn positions(groups: &[GroupStats]) -> impl Iterator<Item = Position<'_>> {
    groups.iter().flat_map(|group| {
        group.offsets.iter().flat_map(move |(topic, offsets)| {
            offsets.iter().map(move |(index, offset)| Position {
                group: &group.group_id,
                topic,
                index: *index,
                offset: *offset,
            })
        })
    })
}

async fn groups(broker: &Broker) -> Vec<GroupStats> {
    let answers = timeout(PATIENCE, broker.each_coordinator(Stats)).await.unwrap_or_default();
    answers.into_iter().flatten().flatten().collect()
}
