//! Moves every replica off nodes that are dead or draining.

use std::collections::BTreeSet;

use super::cause::Cause;
use super::cluster::{Cluster, Host, Limit, Part};
use super::loads::{Gauge, Loads};
use super::measure::Measure;
use super::proposal::{Baseline, Proposal};
use super::rates::Span;
use super::words;

/// Below this many bytes on the average node, sizes do not decide where a replica goes.
const MIN_STORED: f64 = (1u64 << 30) as f64;

/// Which nodes are emptied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exodus {
    Dead,
    Draining,
}

/// Why a partition stays for now, the least troubling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    Copying,
    Reassigned,
    Unreported,
    OutOfSync,
    Leaderless,
    Limit(Limit),
}

pub(super) fn rebuild(cluster: &mut Cluster) -> Option<Proposal> {
    if !cluster.hosts.iter().any(|host| host.is_dead && host.has_replicas) {
        return None;
    }
    outage(cluster).or_else(|| evacuate(cluster, Exodus::Dead))
}

pub(super) fn drain(cluster: &mut Cluster) -> Option<Proposal> {
    evacuate(cluster, Exodus::Draining)
}

/// Nodes seldom die together, and rebuilding them all would swamp the rest.
fn outage(cluster: &Cluster) -> Option<Proposal> {
    let down = cluster.hosts.iter().filter(|host| !host.is_up() && host.has_replicas).count();
    let all = down + cluster.hosts.iter().filter(|host| host.is_up()).count();
    (down * 2 >= all || (down > 2 && down * 3 > all)).then(|| {
        let reason = format!(
            "{down} of {all} nodes are down, which looks like a network fault, so no replica is \
             rebuilt. Drain those that are gone for good."
        );
        Baseline::of(cluster, Measure::OnDown).abstain(Cause::TooManyDown, reason)
    })
}

fn evacuate(cluster: &mut Cluster, exodus: Exodus) -> Option<Proposal> {
    let leavers: Vec<_> = cluster.hosts.iter().map(|host| exodus.takes(host)).collect();
    if !leavers.contains(&true) {
        return None;
    }
    let is_concerned = |part: &Part| {
        let leaves = |id: &_| part.state.is_reassigning() && leavers[cluster.host_of(*id)];
        part.layout.replicas.iter().any(|host| leavers[*host])
            || part.state.replicas.iter().any(leaves)
    };
    let mut parts: Vec<_> = (0..cluster.parts.len()).collect();
    parts.retain(|part| is_concerned(&cluster.parts[*part]));
    // Those nearest to losing data go first, then the busiest, which are hardest to fit.
    let urgency =
        |part: &Part| (part.state.isr.len(), -(part.estimate.over(Span::Recent).leading as i64));
    parts.sort_by_cached_key(|part| urgency(&cluster.parts[*part]));
    parts.first()?;
    cluster.attempt(|cluster| Evacuation::new(cluster, exodus, leavers).run(&parts))
}

impl Exodus {
    fn takes(self, host: &Host) -> bool {
        match self {
            Self::Dead => host.is_gone(),
            Self::Draining => host.is_draining(),
        }
    }
}

struct Evacuation<'c, 'a> {
    cluster: &'c mut Cluster<'a>,
    exodus: Exodus,
    /// By host.
    leavers: Vec<bool>,
    /// What decides between the nodes that the hard limits allow.
    loads: Vec<Loads>,
}

impl<'c, 'a> Evacuation<'c, 'a> {
    fn new(cluster: &'c mut Cluster<'a>, exodus: Exodus, leavers: Vec<bool>) -> Self {
        use Gauge::*;
        let of = |gauge| Loads::of(cluster, gauge, Span::Recent);
        let mut loads = cluster.busy_loads();
        loads.extend(Some(of(Stored)).filter(|stored| stored.mean >= MIN_STORED));
        loads.extend([Leaders, Replicas, Coordinators, CoordinatorReplicas].map(of));
        Self { cluster, exodus, leavers, loads }
    }

    fn run(mut self, parts: &[usize]) -> Option<Proposal> {
        let measure =
            if self.exodus == Exodus::Dead { Measure::OnDown } else { Measure::OnDraining };
        let (baseline, mut left) = (Baseline::of(self.cluster, measure), Vec::new());
        for &part in parts {
            match self.targets(&self.cluster.parts[part]) {
                Ok(targets) => targets.into_iter().for_each(|(from, to)| self.hand(part, from, to)),
                Err(obstacle) => left.push((obstacle, part)),
            }
            if self.cluster.is_plan_full() {
                break;
            }
        }
        if self.cluster.changes.is_empty() {
            self.abstention(baseline, &left)
        } else {
            Some(self.proposal(baseline))
        }
    }

    /// All who leave are replaced in one step: a move that kept a dead replica would never end.
    fn targets(&self, part: &Part) -> Result<Vec<(usize, usize)>, Obstacle> {
        self.check(part)?;
        let (mut replicas, mut targets) = (part.layout.replicas.clone(), Vec::new());
        for (at, &from) in part.layout.replicas.iter().enumerate() {
            if self.leavers[from] {
                replicas[at] = self.best_target(part, &replicas, from).map_err(Obstacle::Limit)?;
                targets.push((from, replicas[at]));
            }
        }
        // Waiting for the best node keeps the result even.
        let can_begin = targets.iter().all(|(_, to)| self.cluster.has_slot(*to));
        if can_begin { Ok(targets) } else { Err(Obstacle::Copying) }
    }

    fn check(&self, part: &Part) -> Result<(), Obstacle> {
        let (state, hosts) = (part.state, &self.cluster.hosts);
        let (leaving, staying): (Vec<usize>, Vec<usize>) =
            part.layout.replicas.iter().partition(|host| self.leavers[**host]);
        let is_ready = |host: &Host| {
            host.is_up() && (state.isr.contains(&host.id) || state.adding.contains(&host.id))
        };
        if state.leader.is_none() {
            Err(Obstacle::Leaderless)
        } else if state.is_reassigning() && !part.is_moving {
            Err(Obstacle::Reassigned)
        } else if !staying.iter().all(|host| is_ready(&hosts[*host])) {
            Err(Obstacle::OutOfSync)
        } else if part.is_moving && leaving.iter().all(|host| hosts[*host].is_up()) {
            Err(Obstacle::Copying)
        } else if part.is_unreported() {
            Err(Obstacle::Unreported)
        } else {
            Ok(())
        }
    }

    /// In the emptiest rack, the node whose loads the replica disturbs least. Failing that, the last
    /// limit that any met.
    fn best_target(&self, part: &Part, replicas: &[usize], from: usize) -> Result<usize, Limit> {
        let weighted = self.loads.iter().map(|loads| (loads, loads.weight_on(part, from)));
        let weighted: Vec<_> = weighted.filter(|(_, weight)| *weight > 0.0).collect();
        let strain = |to: usize| -> f64 {
            let each = weighted.iter().map(|(loads, weight)| {
                weight * loads.by_host[to] / loads.mean.max(*weight).powi(2)
            });
            each.sum()
        };
        // The limit on racks is not enough: nodes that were unregistered seem to have shared one.
        let (hosts, staying) =
            (&self.cluster.hosts, replicas.iter().filter(|h| !self.leavers[**h]));
        let mates =
            |to: usize| staying.clone().filter(|h| hosts[**h].rack == hosts[to].rack).count();
        let (mut best, mut limit) = (None, Limit::Nodes);
        for to in self.cluster.serving() {
            let allowed = self.cluster.may_copy(replicas, (from, to), part.size());
            match allowed.map(|()| (mates(to), strain(to))) {
                Ok(rank) if best.is_none_or(|(least, _)| rank < least) => best = Some((rank, to)),
                Ok(_) => {}
                Err(met) => limit = limit.max(met),
            }
        }
        best.map(|(_, to)| to).ok_or(limit)
    }

    fn hand(&mut self, part: usize, from: usize, to: usize) {
        self.loads.iter_mut().for_each(|loads| loads.transfer(&self.cluster.parts[part], from, to));
        self.cluster.replace(part, from, to);
    }

    /// The leaving nodes among these.
    fn name(&self, hosts: impl Iterator<Item = usize>) -> String {
        let leaving: BTreeSet<_> = hosts.filter(|host| self.leavers[*host]).collect();
        words::nodes(leaving.into_iter().map(|host| self.cluster.hosts[host].id))
    }

    fn proposal(&self, baseline: Baseline) -> Proposal {
        let cluster = &*self.cluster;
        let nodes = self.name(cluster.changes.iter().flat_map(|(_, was)| was.replicas.clone()));
        let (cause, reason) = match self.exodus {
            Exodus::Dead => {
                (Cause::DeadNode, format!("Replicas are rebuilt for {nodes}, presumed dead."))
            }
            Exodus::Draining => (Cause::Drain, format!("Replicas move away to drain {nodes}.")),
        };
        baseline.propose(cluster, cause, reason, |_, from, to| {
            let (from, to) = (&cluster.hosts[from], cluster.hosts[to].id);
            let fate = match from.down_for.filter(|_| !from.is_draining()) {
                Some(down) => format!("has been down for {} s", down.as_secs()),
                None => "is being drained".into(),
            };
            format!("Node {} {fate}, and node {to} bears least of those that may take it.", from.id)
        })
    }

    fn abstention(&self, baseline: Baseline, left: &[(Obstacle, usize)]) -> Option<Proposal> {
        let worst = left.iter().map(|(obstacle, _)| *obstacle).max()?;
        let held = left.iter().filter(|(obstacle, _)| *obstacle == worst);
        let held: Vec<_> = held.map(|(_, part)| &self.cluster.parts[*part]).collect();
        let replicas = held.iter().flat_map(|part| &part.state.replicas);
        let nodes = self.name(replicas.map(|id| self.cluster.host_of(*id)));
        let (parts, example) = (words::count(held.len(), "partition"), held.first()?.name());
        let cause = match (worst, self.exodus) {
            (Obstacle::Copying, _) => Cause::Copying,
            (_, Exodus::Dead) => Cause::CannotRebuild,
            (_, Exodus::Draining) => Cause::CannotDrain,
        };
        let why = worst.explain();
        let reason = format!("{parts}, such as {example}, cannot leave {nodes} yet: {why}.");
        Some(baseline.abstain(cause, reason))
    }
}

impl Obstacle {
    fn explain(self) -> &'static str {
        match self {
            Self::Copying => "replicas are being copied",
            Self::Reassigned => "a reassignment that the balancer did not begin must end first",
            Self::Unreported => "the leader does not report it, and may be unable to open its log",
            Self::OutOfSync => "another replica is down or out of sync",
            Self::Leaderless => "there is no leader to copy from",
            Self::Limit(Limit::Nodes) => {
                "every other node that serves has a replica already; add a node, or reassign to \
                 fewer replicas"
            }
            Self::Limit(Limit::Racks) => {
                "more replicas would share a rack; add a node to the same rack, or reassign by hand"
            }
            Self::Limit(Limit::DiskRoom) => {
                "no node that may take a replica has room under carril.balance.max.disk.percent"
            }
        }
    }
}
