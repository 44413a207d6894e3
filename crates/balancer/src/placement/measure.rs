//! The figures by which a decision's effect is predicted, and later measured.

use super::cluster::{Cluster, Host};
use super::loads::{Gauge, Loads};
use super::rates::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    LeaderTraffic,
    ReplicaTraffic,
    FullestDisk,
    FewestReplicas,
    FewestLeaders,
    OnDraining,
    OnDown,
    Stalled,
}

/// A stored decision names its measure by the phrase, so these never change.
const PHRASES: [(Measure, &str); 8] = [
    (Measure::LeaderTraffic, "busiest node's leader traffic over the mean"),
    (Measure::ReplicaTraffic, "busiest node's replica traffic over the mean"),
    (Measure::FullestDisk, "percent used of the fullest disk"),
    (Measure::FewestReplicas, "emptiest node's replicas over the mean"),
    (Measure::FewestLeaders, "emptiest node's leaderships over the mean"),
    (Measure::OnDraining, "replicas on draining nodes"),
    (Measure::OnDown, "replicas on nodes that are down"),
    (Measure::Stalled, "moves that cannot finish"),
];

impl Measure {
    pub fn phrase(self) -> &'static str {
        PHRASES[self as usize].1
    }

    pub fn named(phrase: &str) -> Option<Self> {
        PHRASES.iter().find(|(_, known)| *known == phrase).map(|(measure, _)| *measure)
    }

    pub fn is_of_traffic(self) -> bool {
        matches!(self, Self::LeaderTraffic | Self::ReplicaTraffic)
    }

    pub fn take(self, cluster: &Cluster, span: Span) -> f64 {
        let extreme = |gauge, pick: fn(f64, f64) -> f64| {
            let loads = Loads::of(cluster, gauge, span);
            cluster.serving().map(|host| loads.ratio(host)).fold(1.0, pick)
        };
        match self {
            Self::LeaderTraffic => extreme(Gauge::LeaderTraffic, f64::max),
            Self::ReplicaTraffic => extreme(Gauge::ReplicaTraffic, f64::max),
            Self::FewestReplicas => extreme(Gauge::Replicas, f64::min),
            Self::FewestLeaders => extreme(Gauge::Leaders, f64::min),
            Self::FullestDisk => {
                cluster.hosts.iter().map(|host| host.disk.fullness() * 100.0).fold(0.0, f64::max)
            }
            Self::OnDraining => replicas_on(cluster, Host::is_draining),
            Self::OnDown => replicas_on(cluster, |host| !host.is_up()),
            Self::Stalled => super::stalled::find(cluster).len() as f64,
        }
    }
}

fn replicas_on(cluster: &Cluster, is_meant: impl Fn(&Host) -> bool) -> f64 {
    let replicas = cluster.parts.iter().flat_map(|part| &part.layout.replicas);
    replicas.filter(|host| is_meant(&cluster.hosts[**host])).count() as f64
}
