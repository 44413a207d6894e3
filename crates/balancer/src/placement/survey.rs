//! Builds the planner's [`Cluster`] from the metadata, the reports and what is remembered.

use std::collections::{BTreeMap, BTreeSet};

use carril_metadata::settings::TopicSettings;
use carril_metadata::{Image, Partition, Topic, is_internal};
use carril_wire::{NodeId, PartitionId, Timestamp};

use super::Round;
use super::churn::Churn;
use super::cluster::{Cluster, Disk, Hold, Host, Layout, Part};
use super::rates::{Estimate, Rates};

/// Which placement a cluster shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Horizon {
    Present,
    /// Once the moves in flight have ended, and preferred leaders have returned.
    Settled,
}

pub(super) struct Survey<'a, 'm> {
    pub round: Round<'a>,
    pub rates: &'m Rates,
    pub churn: &'m Churn,
    pub down_since: &'m BTreeMap<NodeId, Timestamp>,
    pub horizon: Horizon,
}

/// The nodes that are not active, with those that were unregistered while they had replicas.
pub(super) fn absent_nodes(image: &Image) -> BTreeSet<NodeId> {
    let active: Vec<_> =
        image.nodes().map(|node| node.id).filter(|id| image.is_active(*id)).collect();
    let named = image.partitions().flat_map(|(_, partition)| partition.replicas.iter().copied());
    let all = image.nodes().map(|node| node.id).chain(named);
    all.filter(|id| active.binary_search(id).is_err()).collect()
}

fn place_of(hosts: &[Host], id: NodeId) -> usize {
    hosts.partition_point(|host| host.id < id)
}

impl<'a> Survey<'a, '_> {
    pub fn cluster(&self) -> Cluster<'a> {
        let Round { image, startup, settings, .. } = self.round;
        let (mut hosts, mut parts) = (self.hosts(), Vec::with_capacity(image.partition_count()));
        // Resolving settings is slow, and most topics have the same ones.
        let mut pinned = BTreeMap::new();
        for topic in image.topics() {
            let resolve =
                || TopicSettings::resolve(startup, image, &topic.overrides).balance_pinned;
            let is_pinned = *pinned.entry(&topic.overrides).or_insert_with(resolve);
            let lasting = is_internal(&topic.name).then_some(Hold::Coordinator);
            self.add_topic(
                topic,
                lasting.or(is_pinned.then_some(Hold::Pinned)),
                &hosts,
                &mut parts,
            );
        }
        parts.iter().for_each(|part| self.account(part, &mut hosts));
        Cluster { settings, hosts, parts, changes: Vec::new() }
    }

    /// By id.
    fn hosts(&self) -> Vec<Host> {
        let Round { image, settings, reports, now, .. } = self.round;
        let registered = image.nodes().map(|node| node.id);
        let ids: BTreeSet<_> = registered.chain(self.down_since.keys().copied()).collect();
        let mut racks = BTreeMap::new();
        let host = |id| {
            let (rack, new) = (image.node(id).and_then(|node| node.rack.as_deref()), racks.len());
            let down_for = self.down_since.get(&id).map(|since| now - *since);
            let patience = settings.balance_dead_node_timeout;
            let disk = reports.get(&id).map_or_else(Disk::default, |report| Disk {
                total: report.disk_total as f64,
                used: report.disk_total.saturating_sub(report.disk_free) as f64,
                ..Disk::default()
            });
            Host {
                id,
                rack: *racks.entry(rack).or_insert(new),
                duty: image.duty(id),
                down_for,
                is_dead: down_for.zip(patience).is_some_and(|(down, patience)| down >= patience),
                has_replicas: false,
                disk,
                incoming: 0,
            }
        };
        ids.into_iter().map(host).collect()
    }

    fn add_topic(
        &self,
        topic: &'a Topic,
        lasting: Option<Hold>,
        hosts: &[Host],
        parts: &mut Vec<Part<'a>>,
    ) {
        let estimates = self.rates.of(topic.id);
        parts.extend(topic.each_partition().map(|(id, state)| {
            let layout = self.layout(state, hosts);
            Part {
                id,
                topic: &topic.name,
                state,
                estimate: estimates.get(id.index as usize).map_or_else(Estimate::default, |e| *e),
                is_internal: lasting == Some(Hold::Coordinator),
                is_moving: state.is_reassigning() && self.round.image.mover(id).is_some(),
                hold: lasting
                    .or_else(|| self.hold(id, state, layout.leader.map(|at| hosts[at].id))),
                layout,
            }
        }));
    }

    fn layout(&self, state: &Partition, hosts: &[Host]) -> Layout {
        let is_settled = self.horizon == Horizon::Settled;
        let absent = if is_settled { &state.removing } else { &state.adding };
        let present = state.replicas.iter().filter(|id| !absent.contains(id));
        let replicas: Vec<_> = present.map(|id| place_of(hosts, *id)).collect();
        let leader = state.leader.map(|id| place_of(hosts, id)).map(|leader| {
            let heir = replicas.iter().copied().find(|host| hosts[*host].is_up());
            let is_preferred = heir == replicas.first().copied();
            let returns = self.round.settings.auto_leader_rebalance && is_preferred;
            let hands_over = is_settled && (returns || !replicas.contains(&leader));
            heir.filter(|_| hands_over).unwrap_or(leader)
        });
        Layout { replicas, leader }
    }

    fn hold(&self, id: PartitionId, state: &Partition, leader: Option<NodeId>) -> Option<Hold> {
        if state.is_reassigning() || leader.is_none() || leader != state.leader {
            return Some(Hold::InFlux);
        }
        self.churn.is_cooling(id).then_some(Hold::Cooling)
    }

    fn account(&self, part: &Part, hosts: &mut [Host]) {
        part.layout.replicas.iter().for_each(|host| hosts[*host].has_replicas = true);
        if self.horizon == Horizon::Present {
            return;
        }
        // Such a copy may never go on, and would keep its slot for ever.
        let is_gone = |id: &NodeId| hosts[place_of(hosts, *id)].is_gone();
        let is_stranded = part.state.leader.is_none() && part.state.replicas.iter().any(is_gone);
        for id in part.state.adding.iter().filter(|id| !part.state.isr.contains(id)) {
            let target = &mut hosts[place_of(hosts, *id)];
            target.disk.arriving += part.size();
            target.incoming += usize::from(part.is_moving && !is_stranded);
        }
        for id in &part.state.removing {
            hosts[place_of(hosts, *id)].disk.leaving += part.size();
        }
    }
}

impl Cluster<'_> {
    /// The place of a node that some partition names.
    pub fn host_of(&self, id: NodeId) -> usize {
        place_of(&self.hosts, id)
    }
}
