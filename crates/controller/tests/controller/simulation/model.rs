//! Which replicas truly hold every committed record, and what must hold of every change.

use std::collections::BTreeSet;

use carril_metadata::{Image, NodeState, Partition, Resource};
use carril_wire::{NodeId, PartitionId};

/// Why a change may elect an incomplete log.
#[derive(Clone, Copy, PartialEq)]
pub enum Excuse {
    None,
    /// A recovery that heard no complete log: fair only if a fault destroyed one.
    LostCopies,
    Unclean,
}

/// The truth about one partition.
pub struct Copies {
    complete: BTreeSet<NodeId>,
    /// Whether a fault has destroyed a complete copy since the last commit.
    has_lost_one: bool,
}

impl Copies {
    pub fn on(nodes: &[NodeId]) -> Self {
        Self { complete: nodes.iter().copied().collect(), has_lost_one: false }
    }

    pub fn is_complete(&self, node: NodeId) -> bool {
        self.complete.contains(&node)
    }

    pub fn replicate_to(&mut self, nodes: &[NodeId]) {
        self.complete.extend(nodes);
    }

    pub fn lose(&mut self, node: NodeId) {
        self.has_lost_one |= self.complete.remove(&node);
    }

    pub fn check(&mut self, id: PartitionId, before: &Image, after: &Image, excuse: Excuse) {
        let (old, new) = (before.partition(id).unwrap(), after.partition(id).unwrap());
        self.complete.retain(|node| new.replicas.contains(node));
        self.check_election(old, new, excuse);
        let mut trusted = new.isr.iter().chain(&new.eligible);
        assert!(trusted.all(|node| self.is_complete(*node)), "{old:?} became {new:?}");
        check_sets(new, min_isr(after, id));
        check_members(new, after);
        check_epochs((old, before), (new, after));
    }

    fn check_election(&mut self, old: &Partition, new: &Partition, excuse: Excuse) {
        let Some(leader) = new.leader.filter(|leader| !self.is_complete(*leader)) else { return };
        let is_last_resort = excuse == Excuse::LostCopies || new.replicas.len() == 1;
        let is_excused = excuse == Excuse::Unclean || (is_last_resort && self.has_lost_one);
        assert!(is_excused, "an incomplete log leads: {old:?} became {new:?}");
        self.complete = BTreeSet::from([leader]);
        self.has_lost_one = true;
    }
}

/// The minimum as a leader works it out.
pub fn min_isr(image: &Image, id: PartitionId) -> usize {
    let set_on = |resource| image.overrides(resource).get("min.insync.replicas");
    let configured = set_on(Resource::Topic(id.topic)).or(set_on(Resource::Cluster));
    image.partition(id).unwrap().min_isr(configured.map_or(2, |text| text.parse().unwrap()))
}

fn check_sets(partition: &Partition, min_isr: usize) {
    let Partition { replicas, isr, eligible, last_known, adding, removing, .. } = partition;
    let standing = [isr.as_slice(), eligible, last_known].concat();
    for set in [replicas, &standing, adding, removing] {
        assert_eq!(set.iter().collect::<BTreeSet<_>>().len(), set.len(), "{partition:?}");
        assert!(set.iter().all(|node| replicas.contains(node)), "{partition:?}");
    }
    assert!(isr.len() < min_isr || standing.len() == isr.len(), "{partition:?}");
    let awaited = replicas.iter().any(|node| !removing.contains(node) && !isr.contains(node));
    assert!(awaited || !partition.is_reassigning(), "a move is overdue: {partition:?}");
}

fn check_members(partition: &Partition, image: &Image) {
    let Some(leader) = partition.leader else {
        assert!(partition.isr.is_empty(), "{partition:?}");
        return assert!(!partition.eligible.iter().any(|id| image.is_active(*id)), "{partition:?}");
    };
    assert!(partition.isr.contains(&leader), "{partition:?}");
    let is_last_stand =
        partition.isr == [leader] && image.node(leader).unwrap().state == NodeState::Stopping;
    assert!(is_last_stand || partition.isr.iter().all(|id| image.is_active(*id)), "{partition:?}");
}

fn check_epochs((old, before): (&Partition, &Image), (new, after): (&Partition, &Image)) {
    let run = |partition: &Partition, image: &Image| {
        partition.leader.map(|leader| (leader, image.node(leader).unwrap().incarnation))
    };
    assert!(old == new || new.partition_epoch > old.partition_epoch);
    assert!(new.leader_epoch >= old.leader_epoch);
    assert!(new.leader_epoch > old.leader_epoch || run(old, before) == run(new, after));
}
