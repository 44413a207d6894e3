//! How much of one quantity each node bears.

use super::cluster::{Cluster, Part};
use super::rates::Span;

/// A quantity that partitions put on nodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gauge {
    /// Bytes in, bytes out and requests, on the leader.
    LeaderTraffic,
    /// Bytes in and out, on the leader.
    Served,
    /// Bytes in, on every replica.
    ReplicaTraffic,
    Stored,
    /// Of users' topics.
    Leaders,
    Replicas,
    /// Of the broker's own.
    Coordinators,
    CoordinatorReplicas,
}

impl Gauge {
    fn is_on_leader(self) -> bool {
        matches!(self, Self::LeaderTraffic | Self::Served | Self::Leaders | Self::Coordinators)
    }

    fn weigh(self, part: &Part, span: Span) -> f64 {
        let traffic = part.estimate.over(span);
        match self {
            Self::LeaderTraffic => traffic.leading.into(),
            Self::Served => traffic.served.into(),
            Self::ReplicaTraffic => traffic.written.into(),
            Self::Stored => part.size(),
            Self::Leaders | Self::Replicas => (!part.is_internal).into(),
            Self::Coordinators | Self::CoordinatorReplicas => part.is_internal.into(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Loads {
    pub gauge: Gauge,
    span: Span,
    pub by_host: Vec<f64>,
    /// Of the serving nodes, when this was made.
    pub mean: f64,
}

impl Loads {
    pub fn of(cluster: &Cluster, gauge: Gauge, span: Span) -> Self {
        let mut loads = Self { gauge, span, by_host: vec![0.0; cluster.hosts.len()], mean: 0.0 };
        for part in &cluster.parts {
            let weight = loads.weight(part);
            loads.bearers(part).iter().for_each(|host| loads.by_host[*host] += weight);
        }
        let sum: f64 = cluster.serving().map(|host| loads.by_host[host]).sum();
        loads.mean = sum / cluster.serving().count().max(1) as f64;
        loads
    }

    pub fn weight(&self, part: &Part) -> f64 {
        self.gauge.weigh(part, self.span)
    }

    /// The nodes that bear a partition's weight.
    pub fn bearers<'p>(&self, part: &'p Part) -> &'p [usize] {
        if self.gauge.is_on_leader() {
            part.layout.leader.as_slice()
        } else {
            &part.layout.replicas
        }
    }

    /// What goes along when `from` gives up its part in a partition.
    pub fn weight_on(&self, part: &Part, from: usize) -> f64 {
        if self.bearers(part).contains(&from) { self.weight(part) } else { 0.0 }
    }

    /// Call it before the move is made.
    pub fn transfer(&mut self, part: &Part, from: usize, to: usize) {
        let weight = self.weight_on(part, from);
        self.by_host[from] -= weight;
        self.by_host[to] += weight;
    }

    /// An amount in means. Where there is no load, every node has the mean.
    pub fn in_means(&self, amount: f64) -> f64 {
        if self.mean > 0.0 { amount / self.mean } else { 1.0 }
    }

    pub fn ratio(&self, host: usize) -> f64 {
        self.in_means(self.by_host[host])
    }

    /// The serving nodes, the lightest first.
    pub fn ranking(&self, cluster: &Cluster) -> Vec<usize> {
        let mut hosts: Vec<_> = cluster.serving().collect();
        hosts.sort_by(|a, b| self.by_host[*a].total_cmp(&self.by_host[*b]));
        hosts
    }

    /// The load of the busiest serving node.
    pub fn peak(&self, cluster: &Cluster) -> f64 {
        cluster.serving().map(|host| self.by_host[host]).fold(0.0, f64::max)
    }

    /// Whether a node stays within the tolerance with what `from` would hand it.
    pub fn can_bear(&self, cluster: &Cluster, part: &Part, (from, to): (usize, usize)) -> bool {
        let weight = self.weight_on(part, from);
        weight == 0.0 || self.by_host[to] + weight <= self.mean * (1.0 + cluster.tolerance())
    }
}

impl Cluster<'_> {
    /// Whether some node has enough of this traffic for it to matter where it is.
    pub fn is_busy(&self, gauge: Gauge) -> bool {
        let bytes = if gauge == Gauge::LeaderTraffic { Gauge::Served } else { gauge };
        Loads::of(self, bytes, Span::Recent).peak(self) >= self.settings.balance_min_rate as f64
    }

    /// The kinds of traffic that matter now.
    pub fn busy_loads(&self) -> Vec<Loads> {
        let busy = [Gauge::LeaderTraffic, Gauge::ReplicaTraffic].into_iter();
        busy.filter(|gauge| self.is_busy(*gauge))
            .map(|g| Loads::of(self, g, Span::Recent))
            .collect()
    }
}
