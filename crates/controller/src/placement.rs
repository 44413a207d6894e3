//! Chooses the nodes for new replicas.
//!
//! A partition spans as many racks as it can. Within that, a topic is spread evenly, so that no
//! node gets most of one topic's traffic, and what does not divide evenly goes to the nodes that
//! hold least of the whole cluster. A node that is being drained is chosen only for want of nodes
//! or of racks.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_metadata::{Duty, Image, Node, NodeState, Partition, Record};
use carril_wire::NodeId;
use fastrand::Rng;

use crate::transition::without;

pub(crate) fn is_draining(image: &Image, node: NodeId) -> bool {
    image.duty(node) == Some(Duty::Drain)
}

/// A part that a node plays in a partition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Replica,
    PreferredLeader,
    /// First in line should the named preferred leader fail.
    Successor(NodeId),
}

/// How often each node plays each role, once the moves in flight have ended.
#[derive(Clone, Default)]
pub(crate) struct Census(BTreeMap<(NodeId, Role), isize>);

impl Census {
    pub fn of<'a>(partitions: impl IntoIterator<Item = &'a Arc<Partition>>) -> Self {
        let mut census = Self::default();
        partitions.into_iter().for_each(|partition| census.add_partition(partition, 1));
        census
    }

    pub fn of_cluster(image: &Image) -> Self {
        Self::of(image.partitions().map(|(_, partition)| partition))
    }

    /// Accounts for a record that is about to be applied to the image.
    pub fn follow(&mut self, image: &Image, record: &Record) {
        match record {
            Record::Partition(id, next) => {
                image.partition(*id).into_iter().for_each(|old| self.add_partition(old, -1));
                self.add_partition(next, 1);
            }
            Record::TopicDeleted(id) => {
                let partitions = image.topic(*id).into_iter().flat_map(|topic| &topic.partitions);
                partitions.for_each(|old| self.add_partition(old, -1));
            }
            _ => {}
        }
    }

    fn add_partition(&mut self, partition: &Partition, times: isize) {
        self.add(&without(&partition.replicas, &partition.removing), times);
    }

    fn add(&mut self, replicas: &[NodeId], times: isize) {
        let mut count = |node, role| *self.0.entry((node, role)).or_default() += times;
        for (rank, &node) in replicas.iter().enumerate() {
            count(node, Role::Replica);
            match rank {
                0 => count(node, Role::PreferredLeader),
                1 => count(node, Role::Successor(replicas[0])),
                _ => {}
            }
        }
    }

    fn get(&self, node: NodeId, role: Role) -> isize {
        self.0.get(&(node, role)).copied().unwrap_or(0)
    }
}

/// Places the partitions of one topic, one after another.
pub(crate) struct Placer<'a> {
    image: &'a Image,
    candidates: Vec<&'a Node>,
    cluster: Census,
    topic: Census,
    rng: &'a mut Rng,
}

impl<'a> Placer<'a> {
    pub fn new(
        image: &'a Image,
        candidates: impl Iterator<Item = &'a Node>,
        cluster: &Census,
        topic: Census,
        rng: &'a mut Rng,
    ) -> Self {
        Self { image, candidates: candidates.collect(), cluster: cluster.clone(), topic, rng }
    }

    /// The replicas of a new partition. An active node leads, if there is one.
    pub fn place(&mut self, factor: usize) -> Vec<NodeId> {
        // Ties fall differently each time, so the same nodes do not always share partitions.
        self.rng.shuffle(&mut self.candidates);
        let leader = self.candidates.iter().min_by_key(|node| {
            let unfit = (node.state != NodeState::Active, is_draining(self.image, node.id));
            (unfit, self.load(node.id, Role::PreferredLeader), self.load(node.id, Role::Replica))
        });
        let replicas = self.fill(leader.map(|node| node.id).into_iter().collect(), factor);
        self.settle(replicas)
    }

    /// Adds to a partition's replicas, and picks the preferred leader among all of them anew.
    pub fn grow(&mut self, replicas: Vec<NodeId>, factor: usize) -> Vec<NodeId> {
        let mut replicas = self.fill(replicas, factor);
        replicas.sort_by_key(|id| self.topic.get(*id, Role::PreferredLeader));
        self.settle(replicas)
    }

    fn fill(&self, mut replicas: Vec<NodeId>, factor: usize) -> Vec<NodeId> {
        while replicas.len() < factor
            && let Some(follower) = self.next_follower(&replicas)
        {
            replicas.push(follower);
        }
        replicas
    }

    fn next_follower(&self, replicas: &[NodeId]) -> Option<NodeId> {
        let mut in_rack = BTreeMap::<_, usize>::new();
        for node in replicas.iter().filter_map(|id| self.image.node(*id)) {
            *in_rack.entry(&node.rack).or_default() += 1;
        }
        let free = self.candidates.iter().filter(|node| !replicas.contains(&node.id));
        let best = free.min_by_key(|node| {
            let is_away = node.state != NodeState::Active;
            let is_leaving = is_draining(self.image, node.id);
            (in_rack.get(&node.rack), is_leaving, is_away, self.load(node.id, Role::Replica))
        });
        best.map(|node| node.id)
    }

    /// Orders the followers so that a failed node's leaderships spread, and counts the result.
    fn settle(&mut self, mut replicas: Vec<NodeId>) -> Vec<NodeId> {
        if let [leader, followers @ ..] = replicas.as_mut_slice() {
            followers.sort_by_key(|id| self.load(*id, Role::Successor(*leader)));
        }
        self.topic.add(&replicas, 1);
        self.cluster.add(&replicas, 1);
        replicas
    }

    fn load(&self, node: NodeId, role: Role) -> (isize, isize) {
        (self.topic.get(node, role), self.cluster.get(node, role))
    }
}
