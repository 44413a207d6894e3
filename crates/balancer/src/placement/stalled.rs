//! Takes back moves whose target can no longer take the replica.

use super::cause::Cause;
use super::cluster::{Cluster, Part};
use super::measure::Measure;
use super::proposal::{Baseline, Proposal};
use super::words;

/// How many rounds a target may be down. It outlasts a restart, which keeps what was copied.
const PATIENCE_ROUNDS: u32 = 15;

pub(super) fn withdraw(cluster: &mut Cluster) -> Option<Proposal> {
    let stalled = find(cluster);
    if stalled.is_empty() {
        return None;
    }
    let baseline = Baseline { measure: Measure::Stalled, value: stalled.len() as f64 };
    Some(cluster.attempt(|cluster| {
        for part in stalled {
            if !cluster.is_plan_full() {
                cluster.change(part).replicas = origin(cluster, &cluster.parts[part]);
            }
        }
        let moves = words::count(cluster.changes.len(), "move");
        let reason = format!("{moves} cannot finish. The replicas stay where they were.");
        baseline.propose(cluster, Cause::MoveStalled, reason, |part, from, _| {
            let fault =
                fault(cluster, part, from).unwrap_or("shares the move with one that failed");
            format!("Node {} {fault}.", cluster.hosts[from].id)
        })
    }))
}

pub(super) fn find(cluster: &Cluster) -> Vec<usize> {
    let is_stalled = |part: &Part| {
        let mut hosts = part.layout.replicas.iter();
        part.is_moving && hosts.any(|host| fault(cluster, part, *host).is_some())
    };
    (0..cluster.parts.len()).filter(|part| is_stalled(&cluster.parts[*part])).collect()
}

/// What is wrong with a node, if a replica is being copied to it.
fn fault(cluster: &Cluster, part: &Part, host: usize) -> Option<&'static str> {
    let host = &cluster.hosts[host];
    let patience = cluster.settings.balance_interval * PATIENCE_ROUNDS;
    let brim = host.disk.total * (1.0 + cluster.disk_limit()) / 2.0;
    if !part.state.adding.contains(&host.id) {
        None
    } else if host.is_dead || host.down_for.is_some_and(|down| down >= patience) {
        Some("is down")
    } else if part.state.isr.contains(&host.id) {
        None
    } else if host.is_draining() {
        Some("is being drained")
    } else {
        (host.disk.total > 0.0 && host.disk.used >= brim).then_some("is running out of disk space")
    }
}

/// The replicas from before the move. The leader goes first, so that it stays the leader.
fn origin(cluster: &Cluster, part: &Part) -> Vec<usize> {
    let state = part.state;
    let mut ids: Vec<_> = state.replicas.iter().filter(|id| !state.adding.contains(id)).collect();
    ids.sort_by_key(|id| state.leader != Some(**id));
    ids.into_iter().map(|id| cluster.host_of(*id)).collect()
}
