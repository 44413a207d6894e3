//! Relieves disks that near the limit while others have room.
//!
//! Uneven disks that are far from full harm nobody, and are not worth a copy.

use std::cmp::Reverse;

use super::cause::Cause;
use super::cluster::{Cluster, Part};
use super::loads::Loads;
use super::measure::Measure;
use super::proposal::{Baseline, Proposal};
use super::words;

/// The part of the limit from which a disk is relieved.
const PRESSURE: f64 = 0.8;
/// The least part of a disk that is worth a move.
const MIN_SHARE: f64 = 1e-4;

pub(super) fn relieve(cluster: &mut Cluster, budget: usize) -> Option<Proposal> {
    let fullness = |host: usize| cluster.hosts[host].disk.fullness();
    let mean = cluster.serving().map(fullness).sum::<f64>() / cluster.serving().count() as f64;
    let bound = (cluster.disk_limit() * PRESSURE).max(mean * (1.0 + cluster.tolerance()));
    let mut pressed: Vec<_> = cluster.serving().filter(|host| fullness(*host) > bound).collect();
    pressed.sort_by(|a, b| fullness(*b).total_cmp(&fullness(*a)));
    let fullest = &cluster.hosts[*pressed.first()?];
    let reason = format!(
        "Node {}'s disk is {:.0}% full, against a mean of {:.0}%. Replicas move to emptier ones.",
        fullest.id,
        fullest.disk.fullness() * 100.0,
        mean * 100.0,
    );
    let (baseline, traffic) = (Baseline::of(cluster, Measure::FullestDisk), cluster.busy_loads());
    cluster.attempt(|cluster| {
        let mut relief = Relief { cluster, traffic, mean, budget };
        pressed.into_iter().for_each(|host| relief.unload(host));
        cluster.changes.first()?;
        Some(baseline.propose(cluster, Cause::DiskUse, reason, |part, _, to| {
            let (size, to) = (words::bytes(part.size()), cluster.hosts[to].id);
            format!("It holds {size}, for which node {to} has room.")
        }))
    })
}

struct Relief<'c, 'a> {
    cluster: &'c mut Cluster<'a>,
    traffic: Vec<Loads>,
    /// Of the disks' fullness. No move takes a disk past it, so none is ever undone.
    mean: f64,
    budget: usize,
}

impl Relief<'_, '_> {
    /// The largest replicas first.
    fn unload(&mut self, from: usize) {
        let (parts, least) = (&self.cluster.parts, self.cluster.hosts[from].disk.total * MIN_SHARE);
        let is_offered = |part: &Part| {
            let is_free = part.hold.is_none() && part.is_in_sync();
            is_free && part.size() >= least && part.layout.replicas.contains(&from)
        };
        let mut offers: Vec<_> = (0..parts.len()).filter(|at| is_offered(&parts[*at])).collect();
        offers.sort_by_key(|at| Reverse(parts[*at].estimate.size));
        for at in offers {
            if self.is_done(from) {
                return;
            }
            let part = &self.cluster.parts[at];
            if let Some(to) = self.target(part, from).filter(|_| !self.cluster.is_changed(at)) {
                self.traffic.iter_mut().for_each(|loads| loads.transfer(part, from, to));
                self.cluster.replace(at, from, to);
            }
        }
    }

    fn is_done(&self, from: usize) -> bool {
        let cluster = &*self.cluster;
        let aim = self.mean * (1.0 + cluster.tolerance() / 3.0);
        let is_spent = cluster.is_plan_full() || cluster.changes.len() >= self.budget;
        is_spent || cluster.hosts[from].disk.fullness() <= aim
    }

    fn target(&self, part: &Part, from: usize) -> Option<usize> {
        let cluster = &*self.cluster;
        let after = |to: usize| {
            let disk = cluster.hosts[to].disk;
            disk.fullness() + part.size() / disk.total.max(1.0)
        };
        let fitting = cluster.serving().filter(|&to| {
            cluster.has_slot(to)
                && after(to) <= self.mean
                && cluster.may_copy(&part.layout.replicas, (from, to), part.size()).is_ok()
                && self.traffic.iter().all(|loads| loads.can_bear(cluster, part, (from, to)))
        });
        fitting.min_by(|a, b| after(*a).total_cmp(&after(*b)))
    }
}
