//! Decides whether uneven traffic calls for moves, and whether those that were found are worth it.

use std::collections::BTreeMap;

use carril_wire::NodeId;

use super::cause::Cause;
use super::cluster::{Cluster, Hold, MAX_STEPS, Part};
use super::loads::{Gauge, Loads};
use super::measure::Measure;
use super::proposal::{Baseline, Proposal};
use super::rates::Span;
use super::search::{self, Means};
use super::words;

/// The rounds in a row for which a node must be overloaded.
const PERSISTENCE: u32 = 4;
/// A gain of this many times the least that is worthwhile is no noise, and need not have lasted.
const DECISIVE: f64 = 4.0;

/// For how many rounds in a row each overloaded node has been so.
#[derive(Clone, Default)]
pub(super) struct Streaks(BTreeMap<(Gauge, NodeId), u32>);

impl Streaks {
    pub fn observe(&mut self, cluster: &Cluster) {
        let earlier = std::mem::take(&mut self.0);
        for gauge in [Gauge::LeaderTraffic, Gauge::ReplicaTraffic] {
            let strain = Strain::of(cluster, gauge, Span::Latest);
            for host in strain.overloaded(cluster).filter(|_| strain.is_busy) {
                let key = (gauge, cluster.hosts[host].id);
                self.0.insert(key, earlier.get(&key).map_or(1, |rounds| rounds.saturating_add(1)));
            }
        }
    }

    fn of(&self, gauge: Gauge, node: NodeId) -> u32 {
        self.0.get(&(gauge, node)).copied().unwrap_or(0)
    }
}

/// One kind of traffic, with what no move can divide.
struct Strain {
    loads: Loads,
    is_busy: bool,
    /// By host: the weight and the place of its heaviest partition.
    heaviest: Vec<(f64, usize)>,
}

impl Strain {
    fn of(cluster: &Cluster, gauge: Gauge, span: Span) -> Self {
        let loads = Loads::of(cluster, gauge, span);
        let mut heaviest = vec![(0.0, 0); cluster.hosts.len()];
        for (at, part) in cluster.parts.iter().enumerate() {
            let weight = loads.weight(part);
            for &host in loads.bearers(part) {
                if weight > heaviest[host].0 {
                    heaviest[host] = (weight, at);
                }
            }
        }
        Self { loads, is_busy: cluster.is_busy(gauge), heaviest }
    }

    /// The nodes beyond the tolerance, the busiest first.
    fn beyond(&self, cluster: &Cluster) -> impl Iterator<Item = usize> {
        let busiest = self.loads.ranking(cluster).into_iter().rev();
        busiest.take_while(|host| self.loads.ratio(*host) > 1.0 + cluster.tolerance())
    }

    /// Those of them that bear more than one partition of any weight.
    fn overloaded(&self, cluster: &Cluster) -> impl Iterator<Item = usize> {
        let trifle = self.loads.mean * cluster.tolerance() / 4.0;
        self.beyond(cluster).filter(move |h| self.loads.by_host[*h] - self.heaviest[*h].0 > trifle)
    }
}

/// Evens out one kind of traffic.
pub(super) struct Levelling<'m> {
    gauge: Gauge,
    streaks: &'m Streaks,
    budget: usize,
    strain: Strain,
    baseline: Baseline,
}

impl<'m> Levelling<'m> {
    pub fn new(cluster: &Cluster, gauge: Gauge, streaks: &'m Streaks, budget: usize) -> Self {
        let is_leaders = gauge == Gauge::LeaderTraffic;
        let measure = if is_leaders { Measure::LeaderTraffic } else { Measure::ReplicaTraffic };
        let (strain, budget) = (Strain::of(cluster, gauge, Span::Recent), budget.min(MAX_STEPS));
        Self { gauge, streaks, budget, strain, baseline: Baseline::of(cluster, measure) }
    }

    /// `veto` is what keeps load from being judged at all.
    pub fn run(&self, cluster: &mut Cluster, veto: Option<&(Cause, String)>) -> Proposal {
        let rounds = |host: usize| self.streaks.of(self.gauge, cluster.hosts[host].id);
        let overloaded: Vec<_> = self.strain.overloaded(cluster).collect();
        let Some(&busiest) = overloaded.first() else { return self.at_rest(cluster) };
        let Some(host) = overloaded.into_iter().find(|host| rounds(*host) >= PERSISTENCE) else {
            let wait = format!("That has lasted {} of {PERSISTENCE} rounds.", rounds(busiest));
            return self.abstain(cluster, busiest, Cause::NotPersistent, &wait);
        };
        if let Some((cause, why)) = veto {
            return self.abstain(cluster, host, *cause, why);
        }
        let all = [Means::Election, Means::LeaderCopy, Means::FollowerCopy];
        let mut means = all.into_iter().filter(|means| means.gauge() == self.gauge);
        let found = means.find_map(|means| cluster.attempt(|c| self.try_moves(c, means, host)));
        found.unwrap_or_else(|| self.stuck(cluster, host))
    }

    fn try_moves(&self, cluster: &mut Cluster, means: Means, host: usize) -> Option<Proposal> {
        let lasting = Loads::of(cluster, self.gauge, Span::Lasting);
        search::level(cluster, means, self.budget);
        let (before, after) = (&self.strain.loads, Loads::of(cluster, self.gauge, Span::Recent));
        let (gain, least) = (relief(cluster, before, &after), self.least_gain(cluster, means));
        if gain < least {
            return None;
        }
        let lasting_gain =
            relief(cluster, &lasting, &Loads::of(cluster, self.gauge, Span::Lasting));
        if gain < least * DECISIVE && lasting_gain < least {
            let wait = "Moves would gain little, so they wait until that is known to last.";
            return Some(self.abstain(cluster, host, Cause::NotPersistent, wait));
        }
        Some(self.propose(cluster, means, host, &after))
    }

    /// In means. The heavier a partition that moves, the more of a gain can be noise in its rate.
    fn least_gain(&self, cluster: &Cluster, means: Means) -> f64 {
        let loads = &self.strain.loads;
        let moved = cluster.changes.iter().map(|(part, _)| loads.weight(&cluster.parts[*part]));
        let heaviest = loads.in_means(moved.fold(0.0, f64::max));
        let base = if means == Means::FollowerCopy { 0.5 } else { 0.25 };
        cluster.tolerance().min(1.0) * (base + heaviest / 2.0)
    }

    fn propose(&self, cluster: &Cluster, means: Means, host: usize, after: &Loads) -> Proposal {
        let (cause, remedy) = match means {
            Means::Election => (Cause::LeaderTraffic, "Leaders move to even that out."),
            Means::LeaderCopy => (Cause::LeaderTraffic, "No leader move helps, so replicas move."),
            Means::FollowerCopy => (Cause::ReplicaTraffic, "Followers move to even that out."),
        };
        let reason = format!("{} {remedy}", self.finding(cluster, host));
        self.baseline.propose(cluster, cause, reason, |part, from, to| {
            let course = |host: usize| {
                let (id, before) = (cluster.hosts[host].id, self.strain.loads.ratio(host));
                format!("node {id} from {before:.2} to {:.2}", after.ratio(host))
            };
            let (rate, from, to) = (self.rate(part), course(from), course(to));
            format!("It carries {rate}. The plan takes {from} times the mean, and {to}.")
        })
    }

    fn rate(&self, part: &Part) -> String {
        let traffic = part.estimate.over(Span::Recent);
        let rate =
            if self.gauge == Gauge::LeaderTraffic { traffic.served } else { traffic.written };
        format!("{}/s", words::bytes(rate.into()))
    }

    fn noun(&self) -> &'static str {
        if self.gauge == Gauge::LeaderTraffic { "leader traffic" } else { "replica traffic" }
    }

    fn finding(&self, cluster: &Cluster, host: usize) -> String {
        let (id, ratio) = (cluster.hosts[host].id, self.strain.loads.ratio(host));
        format!("Node {id} has {ratio:.2} times the mean {}.", self.noun())
    }

    fn abstain(&self, cluster: &Cluster, host: usize, cause: Cause, why: &str) -> Proposal {
        self.baseline.abstain(cause, format!("{} {why}", self.finding(cluster, host)))
    }

    fn at_rest(&self, cluster: &Cluster) -> Proposal {
        match self.strain.beyond(cluster).next() {
            Some(host) => self.too_hot(cluster, host),
            None => {
                let (noun, percent) = (self.noun(), cluster.settings.balance_tolerance_percent);
                let reason = format!("No node's {noun} is more than {percent}% above the mean.");
                self.baseline.abstain(Cause::Balanced, reason)
            }
        }
    }

    fn too_hot(&self, cluster: &Cluster, host: usize) -> Proposal {
        let (weight, part) = self.strain.heaviest[host];
        let (part, ratio) = (&cluster.parts[part], self.strain.loads.in_means(weight));
        let why = format!(
            "Partition {} alone carries {}, {ratio:.2} times the mean, and no move can divide it. \
             Only spreading its records over more partitions will help.",
            part.name(),
            self.rate(part),
        );
        self.abstain(cluster, host, Cause::HotPartition, &why)
    }

    /// Why an overloaded node stays so.
    fn stuck(&self, cluster: &Cluster, host: usize) -> Proposal {
        let loads = &self.strain.loads;
        let matters = |hold| {
            let held = cluster.parts.iter().filter(|part| part.hold == Some(hold));
            let weight: f64 = held.map(|part| loads.weight_on(part, host)).sum();
            loads.in_means(weight) > cluster.tolerance()
        };
        let (cause, why) = if cluster.parts.iter().any(|part| cluster.is_copying(part)) {
            (Cause::Copying, "Replicas are being copied, and no further move helps meanwhile.")
        } else if matters(Hold::Pinned) {
            (Cause::Pinned, "Topics on it have carril.balance.pinned set, and no other move helps.")
        } else if loads.in_means(self.strain.heaviest[host].0) > 1.0 + cluster.tolerance() {
            return self.too_hot(cluster, host);
        } else if matters(Hold::Cooling) {
            (Cause::CoolingDown, "Its partitions have moved within carril.balance.cooldown.ms.")
        } else if self.budget < 2 {
            (Cause::ChurnBudget, "Enough has moved for one carril.balance.cooldown.ms.")
        } else {
            (Cause::NoBetterPlacement, "No move that the limits allow would gain enough.")
        };
        self.abstain(cluster, host, cause, why)
    }
}

/// In means: how far the loads beyond the tolerance have fallen. They are compared rank by rank, so
/// handing an overload to another node is no gain, and one that stays hides no other's.
fn relief(cluster: &Cluster, before: &Loads, after: &Loads) -> f64 {
    let ratios = |loads: &Loads| -> Vec<f64> {
        loads.ranking(cluster).into_iter().rev().map(|host| loads.ratio(host)).collect()
    };
    let pairs = ratios(before).into_iter().zip(ratios(after));
    pairs.take_while(|(was, _)| *was > 1.0 + cluster.tolerance()).map(|(was, is)| was - is).sum()
}
