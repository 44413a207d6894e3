//! Random faults and commands from a seed, against a model of who holds the committed records.

mod model;

use std::collections::{BTreeMap, BTreeSet};

use carril_controller::*;
use carril_metadata::{Image, Partition};
use carril_wire::{EpochEnd, Incarnation, LeaderEpoch, NodeId, Offset, PartitionId};
use fastrand::Rng;

use crate::cluster::*;
use model::{Copies, Excuse};

const SEEDS: u64 = 100;
const STEPS: usize = 400;
const NODES: i32 = 4;
/// The one topic that allows unclean elections.
const RISKY: &str = "risky";

#[test]
fn no_history_of_faults_elects_an_incomplete_log_and_each_one_heals() {
    let mut commits = 0;
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        world.heal();
        commits += world.commits;
    }
    assert!(commits > SEEDS * 10, "only {commits} commits: the faults leave nothing to lose");
}

struct World {
    cluster: Cluster,
    rng: Rng,
    copies: BTreeMap<PartitionId, Copies>,
    /// Nodes whose process has ended, whether or not the controller has noticed.
    down: BTreeSet<NodeId>,
    /// Every proposal ever sent: the network may deliver one late, and again.
    proposals: Vec<ChangeIsr>,
    commits: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut cluster = Cluster { rng: Rng::with_seed(!seed), ..Cluster::of(NODES) };
        for (name, factor) in [("single", 1), ("pair", 2), ("triple", 3), (RISKY, 3)] {
            cluster.accept(sized(name, 1, factor));
        }
        let risky = ConfigResource::Topic(RISKY.into());
        cluster.accept(set(risky, "unclean.leader.election.enable", "true"));
        let copies = cluster.image.partitions().map(|(id, it)| (id, Copies::on(&it.isr))).collect();
        let (rng, down) = (Rng::with_seed(seed), BTreeSet::new());
        Self { cluster, rng, copies, down, proposals: Vec::new(), commits: 0 }
    }

    fn step(&mut self) {
        let node = NodeId(self.rng.i32(1..=NODES));
        let id = *self.rng.choice(self.copies.keys()).unwrap();
        match self.rng.u8(..100) {
            0..20 => self.commit(id),
            20..45 => self.propose(id),
            45..55 => self.deliver_late(),
            55..65 => self.start(node),
            65..69 => drop(self.down.insert(node)),
            69..82 => self.report(node, id),
            82..88 => self.recover(),
            _ => self.administer(node, id),
        }
    }

    /// Runs commands, and checks every partition afterwards.
    fn checked(&mut self, excuse: Excuse, act: impl FnOnce(&mut Cluster)) {
        let before = self.cluster.image.clone();
        act(&mut self.cluster);
        for (id, copies) in &mut self.copies {
            let is_risky = &*before.topic(id.topic).unwrap().name == RISKY;
            copies.check(
                *id,
                &before,
                &self.cluster.image,
                if is_risky { Excuse::Unclean } else { excuse },
            );
        }
    }

    fn attempt(&mut self, call: impl Call) {
        self.checked(Excuse::None, |cluster| drop(cluster.call(call)));
    }

    fn image(&self) -> &Image {
        &self.cluster.image
    }

    fn partition(&self, id: PartitionId) -> Partition {
        Partition::clone(self.image().partition(id).unwrap())
    }

    /// The run of the node that is up, if one is.
    fn running(&self, node: NodeId) -> Option<Incarnation> {
        self.image().node(node).filter(|_| !self.down.contains(&node)).map(|node| node.incarnation)
    }

    fn copies(&mut self, id: PartitionId) -> &mut Copies {
        self.copies.get_mut(&id).unwrap()
    }

    /// The leader commits a record that reaches only the replicas that it has to wait for.
    fn commit(&mut self, id: PartitionId) {
        let partition = self.partition(id);
        let open = self.proposals.iter().filter(|proposal| {
            proposal.partition == id && proposal.partition_epoch == partition.partition_epoch
        });
        let in_sync = partition.isr.iter().map(|node| (*node, self.cluster.run(node.0)));
        let awaited: Vec<_> = in_sync.chain(open.flat_map(|it| it.isr.clone())).collect();
        if partition.isr.len() >= model::min_isr(self.image(), id)
            && awaited.iter().all(|(node, run)| self.running(*node) == Some(*run))
        {
            let holders: Vec<_> = awaited.iter().map(|(node, _)| *node).collect();
            *self.copies(id) = Copies::on(&holders);
            self.commits += 1;
        }
    }

    /// Most running followers catch up, and the leader says so.
    fn propose(&mut self, id: PartitionId) {
        let Partition { leader, replicas: mut isr, .. } = self.partition(id);
        if leader.and_then(|leader| self.running(leader)).is_none() {
            return;
        }
        isr.retain(|node| self.running(*node).is_some() && self.rng.u8(..5) > 0);
        self.copies(id).replicate_to(&isr);
        let proposal = self.cluster.proposal_for(id, &isr);
        self.proposals.push(proposal.clone());
        if self.rng.u8(..4) > 0 {
            self.attempt(proposal);
        }
    }

    fn deliver_late(&mut self) {
        let recent = &self.proposals[self.proposals.len().saturating_sub(8)..];
        if let Some(proposal) = self.rng.choice(recent).cloned() {
            self.attempt(proposal);
        }
    }

    fn lose_data(&mut self, node: NodeId) {
        self.copies.values_mut().for_each(|copies| copies.lose(node));
    }

    fn start(&mut self, node: NodeId) {
        let fate = if self.image().node(node).is_some() { self.rng.u8(..10) } else { 0 };
        if fate < 3 {
            self.lose_data(node);
        }
        let restart = match fate {
            0 => Cluster::restart_wiped,
            1..6 => Cluster::restart_after_crash,
            _ => Cluster::restart_cleanly,
        };
        self.down.remove(&node);
        self.checked(Excuse::None, |cluster| restart(cluster, node.0));
    }

    fn report(&mut self, node: NodeId, partition: PartitionId) {
        let Some(incarnation) = self.image().node(node).map(|node| node.incarnation) else {
            return;
        };
        match self.rng.u8(..8) {
            0..3 => self.attempt(Fence { node, incarnation }),
            _ if self.down.contains(&node) => {}
            3 => self.attempt(Stop { node, incarnation }),
            4 if self.partition(partition).replicas.len() > 1 => {
                self.copies(partition).lose(node);
                self.attempt(ReplicaFailed { partition, node, incarnation });
            }
            _ => self.attempt(Unfence { node, incarnation }),
        }
    }

    fn recover(&mut self) {
        for Stranded { partition, partition_epoch, ask } in stranded(self.image()) {
            let answer = |node: NodeId| {
                let end = Offset(self.copies[&partition].is_complete(node).into());
                Some((
                    node,
                    self.running(node)?,
                    vec![EpochEnd { epoch: Some(LeaderEpoch(0)), end }],
                ))
            };
            let positions: Vec<_> = ask.into_iter().filter_map(answer).collect();
            let had_it_all = positions.iter().any(|(_, _, ends)| ends[0].end == Offset(1));
            let excuse = if had_it_all { Excuse::None } else { Excuse::LostCopies };
            let recover = Recover { partition, partition_epoch, positions };
            self.checked(excuse, |cluster| drop(cluster.call(recover)));
        }
    }

    fn administer(&mut self, node: NodeId, id: PartitionId) {
        let topic = self.image().topic(id.topic).unwrap().name.to_string();
        let minimum = self.rng.u8(1..=3).to_string();
        let mut target: Vec<_> = (1..=NODES).collect();
        self.rng.shuffle(&mut target);
        target.truncate(self.rng.usize(1..=target.len()));
        match self.rng.u8(..12) {
            0..4 => self.attempt(Reassign { topic, ..reassign(Some(&target)) }),
            4..6 => self.attempt(Reassign { topic, ..reassign(None) }),
            6..8 => {
                self.attempt(set(ConfigResource::Topic(topic), "min.insync.replicas", &minimum))
            }
            8 => self.attempt(set(ConfigResource::Cluster, "min.insync.replicas", &minimum)),
            9 => self.attempt(RestoreLeaders),
            10 => self.attempt(UnregisterNode(node)),
            _ => {
                let election = ElectLeader { topic, ..elect(Election::Unclean) };
                self.checked(Excuse::Unclean, |cluster| drop(cluster.call(election)));
            }
        }
    }

    /// With every node back, no operator is needed for every partition to be whole again.
    fn heal(&mut self) {
        (1..=NODES).for_each(|node| self.start(NodeId(node)));
        self.recover();
        for (id, partition) in self.image().clone().partitions() {
            self.copies(id).replicate_to(&partition.replicas);
            self.attempt(self.cluster.proposal_for(id, &partition.replicas));
        }
        self.attempt(RestoreLeaders);
        for (_, partition) in self.image().partitions() {
            assert!(!partition.is_reassigning(), "{partition:?}");
            assert_eq!(partition.isr, partition.replicas);
            assert_eq!(partition.leader, Some(partition.replicas[0]));
        }
    }
}
