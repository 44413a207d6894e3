//! The cluster on which moves are tried, and the hard limits that each must keep.
//!
//! Nodes and partitions are named by their places in [`Cluster::hosts`] and [`Cluster::parts`].

use std::time::Duration;

use carril_metadata::settings::Settings;
use carril_metadata::{Duty, Partition};
use carril_wire::{NodeId, PartitionId};

use super::rates::Estimate;

/// Bounds one metadata change, and the clients that it interrupts at once.
pub(super) const MAX_STEPS: usize = 500;

pub(super) struct Cluster<'a> {
    pub settings: &'a Settings,
    pub hosts: Vec<Host>,
    pub parts: Vec<Part<'a>>,
    /// The partitions that were changed, in that order, each as it was before.
    pub changes: Vec<(usize, Layout)>,
}

/// A node that is registered, or that some partition still names.
pub(super) struct Host {
    pub id: NodeId,
    /// Nodes that name no rack share one.
    pub rack: usize,
    pub duty: Option<Duty>,
    /// `None` while it is active.
    pub down_for: Option<Duration>,
    pub is_dead: bool,
    pub has_replicas: bool,
    pub disk: Disk,
    /// The replicas that the balancer is copying to it.
    pub incoming: usize,
}

/// In bytes. All are zero without a report.
#[derive(Clone, Copy, Default)]
pub(super) struct Disk {
    pub total: f64,
    pub used: f64,
    /// What moves will bring and take away.
    pub arriving: f64,
    pub leaving: f64,
}

pub(super) struct Part<'a> {
    pub id: PartitionId,
    pub topic: &'a str,
    /// What the metadata says. Only `layout` changes as moves are tried.
    pub state: &'a Partition,
    pub layout: Layout,
    pub estimate: Estimate,
    pub is_internal: bool,
    /// Whether the balancer is reassigning it.
    pub is_moving: bool,
    pub hold: Option<Hold>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Layout {
    pub replicas: Vec<usize>,
    pub leader: Option<usize>,
}

/// Why a partition moves neither for load nor to fill a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hold {
    /// Its groups would have to find their coordinator again.
    Coordinator,
    Pinned,
    /// It is being reassigned, or it has no leader or is about to get another.
    InFlux,
    Cooling,
}

/// The hard limit that keeps a replica from a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Limit {
    /// The node is down, is draining or has a replica already.
    Nodes,
    Racks,
    DiskRoom,
}

impl Host {
    pub fn is_up(&self) -> bool {
        self.down_for.is_none()
    }

    pub fn is_draining(&self) -> bool {
        self.duty == Some(Duty::Drain)
    }

    /// Whether it is down, and nobody waits for its return.
    pub fn is_gone(&self) -> bool {
        self.is_dead || (self.is_draining() && !self.is_up())
    }

    /// Whether it is to bear a share of the load.
    pub fn is_serving(&self) -> bool {
        self.is_up() && !self.is_draining()
    }
}

impl Disk {
    /// The part that is used once the moves have ended.
    pub fn fullness(&self) -> f64 {
        ((self.used + self.arriving - self.leaving) / self.total.max(1.0)).max(0.0)
    }
}

impl Part<'_> {
    pub fn name(&self) -> String {
        format!("{}-{}", self.topic, self.id.index)
    }

    pub fn size(&self) -> f64 {
        self.estimate.size as f64
    }

    pub fn is_led_by(&self, host: usize) -> bool {
        self.layout.leader == Some(host)
    }

    /// Its size is unknown then. And a leader that cannot open the log is never ready to hand over,
    /// which would hold up the whole plan.
    pub fn is_unreported(&self) -> bool {
        self.state.leader.is_some() && !self.estimate.is_listed
    }

    /// A reassignment ends only when every replica is in sync, so it begins only then.
    pub fn is_in_sync(&self) -> bool {
        self.state.isr.len() == self.state.replicas.len()
    }
}

impl Cluster<'_> {
    pub fn serving(&self) -> impl Iterator<Item = usize> {
        (0..self.hosts.len()).filter(|host| self.hosts[*host].is_serving())
    }

    /// The part of the mean by which a node may exceed it.
    pub fn tolerance(&self) -> f64 {
        self.settings.balance_tolerance_percent as f64 / 100.0
    }

    /// The part of a disk that moves may fill.
    pub fn disk_limit(&self) -> f64 {
        self.settings.balance_max_disk_percent as f64 / 100.0
    }

    /// Whether a partition's reassignment can end without the return of any node.
    pub fn is_copying(&self, part: &Part) -> bool {
        let is_target_up = || part.layout.replicas.iter().all(|host| self.hosts[*host].is_up());
        part.state.is_reassigning() && part.state.leader.is_some() && is_target_up()
    }

    pub fn may_lead(&self, part: &Part, to: usize) -> bool {
        self.hosts[to].is_serving() && part.state.isr.contains(&self.hosts[to].id)
    }

    /// Whether `to` may take the place of `from` among `replicas`, for a log of `size` bytes.
    pub fn may_copy(
        &self,
        replicas: &[usize],
        (from, to): (usize, usize),
        size: f64,
    ) -> Result<(), Limit> {
        let target = &self.hosts[to];
        let rack_mates = |rack| {
            replicas.iter().filter(|host| **host != from && self.hosts[**host].rack == rack).count()
        };
        // What leaves a disk makes room only once it is gone.
        let Disk { total, used, arriving, .. } = target.disk;
        if !target.is_serving() || replicas.contains(&to) {
            Err(Limit::Nodes)
        } else if rack_mates(target.rack) > rack_mates(self.hosts[from].rack) {
            Err(Limit::Racks)
        } else if used + arriving + size >= total * self.disk_limit() {
            Err(Limit::DiskRoom)
        } else {
            Ok(())
        }
    }

    /// How many more replicas a node may be sent now.
    pub fn slots(&self, host: usize) -> usize {
        self.settings.balance_max_copies.saturating_sub(self.hosts[host].incoming)
    }

    pub fn has_slot(&self, host: usize) -> bool {
        self.slots(host) > 0
    }

    pub fn is_plan_full(&self) -> bool {
        self.changes.len() >= MAX_STEPS
    }

    /// It goes first among the replicas, or a preferred election would undo the move.
    pub fn elect(&mut self, part: usize, leader: usize) {
        let layout = self.change(part);
        layout.replicas.sort_by_key(|host| *host != leader);
        layout.leader = Some(leader);
    }

    /// Puts `to` in the place of `from`, as the leader too.
    pub fn replace(&mut self, part: usize, from: usize, to: usize) {
        let replicas = &mut self.change(part).replicas;
        replicas.iter_mut().filter(|host| **host == from).for_each(|host| *host = to);
        if self.parts[part].is_led_by(from) {
            self.elect(part, to);
        }
        let size = self.parts[part].size();
        self.hosts[from].disk.leaving += size;
        self.hosts[to].disk.arriving += size;
        self.hosts[to].incoming += 1;
    }

    /// The layout of a partition, to be changed.
    pub fn change(&mut self, part: usize) -> &mut Layout {
        if !self.is_changed(part) {
            self.changes.push((part, self.parts[part].layout.clone()));
        }
        &mut self.parts[part].layout
    }

    pub fn is_changed(&self, part: usize) -> bool {
        self.changes.iter().any(|(changed, _)| *changed == part)
    }

    /// Runs `trial`, and then takes its moves back.
    pub fn attempt<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let hosts: Vec<_> = self.hosts.iter().map(|host| (host.disk, host.incoming)).collect();
        let outcome = trial(self);
        for (part, layout) in self.changes.drain(..) {
            self.parts[part].layout = layout;
        }
        for (host, before) in self.hosts.iter_mut().zip(hosts) {
            (host.disk, host.incoming) = before;
        }
        outcome
    }
}
