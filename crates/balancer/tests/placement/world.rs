//! A cluster whose load is made up, and whose metadata the controller decides.
//!
//! Every plan must be accepted by the controller, and every round must keep the hard limits.

use std::collections::{BTreeMap, BTreeSet};

use carril_balancer::placement::{Plan, Planner, Round};
use carril_controller::*;
use carril_load::{LoadReport, PartitionLoad, Rate};
use carril_metadata::settings::{Edit, Operation, Settings, Startup};
use carril_metadata::{Decision, Duty, Image, Move, Node, NodeState, Partition, Verdict};
use carril_wire::{DirectoryId, Incarnation, NodeId, PartitionId, Timestamp};
use fastrand::Rng;

pub const MIB: f32 = (1 << 20) as f32;
pub const TOPIC: &str = "orders";
pub const DISK: u64 = 1 << 40;
const ROUND_MS: i64 = 2000;
/// How long a new leader takes to measure a partition.
const BLIND_ROUNDS: u32 = 2;

/// What clients do to one partition.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub written: f32,
    pub read: f32,
    pub requests: f32,
    pub size: u64,
}

pub struct World {
    pub image: Image,
    pub rng: Rng,
    pub uses: BTreeMap<PartitionId, Use>,
    /// Each reported rate is off by up to this part.
    pub noise: f32,
    /// How long a replica takes to catch up.
    pub copy_rounds: u32,
    /// Nodes that send no report.
    pub silent: BTreeSet<i32>,
    /// Partitions that their leaders leave out.
    pub unlisted: BTreeSet<PartitionId>,
    /// Bytes on each node's disk that are not the broker's.
    pub clutter: BTreeMap<i32, u64>,
    startup: Startup,
    settings: Settings,
    planner: Planner,
    clock: u32,
    /// Who has led each partition since when, and when each replica began to lag.
    leaders: BTreeMap<PartitionId, (NodeId, u32)>,
    lagging: BTreeMap<(PartitionId, NodeId), u32>,
    racks_spanned: BTreeMap<PartitionId, usize>,
}

pub fn ids(nodes: &[i32]) -> Vec<NodeId> {
    nodes.iter().copied().map(NodeId).collect()
}

impl World {
    /// Nodes 1 to `nodes`, without racks.
    pub fn of(nodes: i32, seed: u64) -> Self {
        let startup = Startup::default();
        let mut world = Self {
            image: Image::default(),
            rng: Rng::with_seed(seed),
            uses: BTreeMap::new(),
            noise: 0.0,
            copy_rounds: 2,
            silent: BTreeSet::new(),
            unlisted: BTreeSet::new(),
            clutter: BTreeMap::new(),
            settings: startup.settings(),
            startup,
            planner: Planner::default(),
            clock: 0,
            leaders: BTreeMap::new(),
            lagging: BTreeMap::new(),
            racks_spanned: BTreeMap::new(),
        };
        (1..=nodes).for_each(|id| world.join(id, None));
        world
    }

    /// Three nodes and 18 partitions, with 90% of 6 MiB/s on the six that node 1 leads.
    pub fn skewed(factor: i16, seed: u64) -> Self {
        let mut world = Self::of(3, seed);
        world.create(TOPIC, 18, factor);
        world.heat(1);
        world
    }

    /// Puts 90% of 6 MiB/s on the partitions that one node leads.
    pub fn heat(&mut self, node: i32) {
        let (hot, cold): (Vec<_>, Vec<_>) =
            self.image.partitions().partition(|(_, p)| p.leader == Some(NodeId(node)));
        for (partitions, rate) in [(hot, 5.4 * MIB), (cold, 0.6 * MIB)] {
            for (id, _) in &partitions {
                self.uses.entry(*id).or_default().written = rate / partitions.len() as f32;
            }
        }
    }

    #[track_caller]
    pub fn call<C: Call>(&mut self, call: C) -> C::Answer {
        let mut draft = Draft::new(self.image.clone(), &self.startup, &mut self.rng);
        let outcome = draft.decide(call.into()).unwrap();
        draft.finish().into_iter().for_each(|change| assert!(self.image.commit(change)));
        C::answer(outcome).unwrap()
    }

    pub fn join(&mut self, id: i32, rack: Option<&str>) {
        let node = Node {
            id: NodeId(id),
            incarnation: Incarnation::random(&mut self.rng),
            directory: DirectoryId::random(&mut self.rng),
            listeners: Vec::new(),
            peer: None,
            rack: rack.map(Into::into),
            state: NodeState::Active,
        };
        self.call(Register { node, previous: None });
    }

    pub fn create(&mut self, name: &str, partitions: i32, factor: i16) {
        let (partitions, replication_factor) = (Some(partitions), Some(factor));
        self.call(CreateTopic { partitions, replication_factor, ..CreateTopic::named(name) });
    }

    /// Creates [`TOPIC`] with these replicas, and MiB/s written.
    pub fn lay_out(&mut self, partitions: &[(&[i32], f32)]) {
        let assignment = (0..).zip(partitions.iter().map(|(nodes, _)| ids(nodes))).collect();
        self.call(CreateTopic { assignment, ..CreateTopic::named(TOPIC) });
        (0..).zip(partitions).for_each(|(index, (_, rate))| self.usage(index).written = rate * MIB);
    }

    /// Sets `carril.balance.NAME` for the cluster.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.configure(ConfigResource::Cluster, name, value.to_string());
        self.settings = Settings::resolve(&self.startup, &self.image);
    }

    pub fn pin(&mut self, topic: &str) {
        self.configure(ConfigResource::Topic(topic.into()), "pinned", "true".into());
    }

    pub fn drain(&mut self, node: i32) {
        self.call(SetDuty { node: NodeId(node), duty: Some(Duty::Drain) });
    }

    pub fn kill(&mut self, id: i32) {
        self.call(Fence { node: NodeId(id), incarnation: self.run_of(NodeId(id)) });
    }

    pub fn revive(&mut self, id: i32) {
        self.call(Unfence { node: NodeId(id), incarnation: self.run_of(NodeId(id)) });
    }

    pub fn fail_over(&mut self) {
        self.planner = Planner::default();
    }

    pub fn id(&self, index: i32) -> PartitionId {
        PartitionId { topic: self.image.topic_named(TOPIC).unwrap().id, index }
    }

    pub fn usage(&mut self, index: i32) -> &mut Use {
        self.uses.entry(self.id(index)).or_default()
    }

    pub fn partition(&self, index: i32) -> &Partition {
        self.image.partition(self.id(index)).unwrap()
    }

    /// How many of a topic's partitions a node has, and how many it leads.
    pub fn holdings(&self, topic: &str, node: i32) -> (usize, usize) {
        let partitions = &self.image.topic_named(topic).unwrap().partitions;
        let held = || partitions.iter().filter(|p| p.replicas.contains(&NodeId(node)));
        (held().count(), held().filter(|p| p.leader == Some(NodeId(node))).count())
    }

    /// The busiest node's true leader traffic over the mean.
    pub fn imbalance(&self) -> f32 {
        self.peak(|partition, node, used| {
            f32::from(partition.leader == Some(node)) * (used.written + used.read)
        })
    }

    pub fn peak(&self, weigh: impl Fn(&Partition, NodeId, &Use) -> f32) -> f32 {
        let load = |node: &Node| -> f32 {
            let uses = self.uses.iter();
            uses.map(|(id, used)| weigh(self.image.partition(*id).unwrap(), node.id, used)).sum()
        };
        let loads: Vec<_> = self.image.nodes().map(load).collect();
        loads.iter().copied().fold(0.0, f32::max) * loads.len() as f32 / loads.iter().sum::<f32>()
    }

    pub fn history(&self) -> Vec<&Decision> {
        self.image.history().iter().map(|(_, decision)| decision).collect()
    }

    pub fn causes(&self) -> Vec<&str> {
        self.history().iter().map(|decision| decision.cause.as_str()).collect()
    }

    /// Those that were made.
    pub fn moves(&self) -> Vec<&Move> {
        let made = self.history().into_iter().filter(|decision| decision.verdict == Verdict::Move);
        made.flat_map(|decision| &decision.moves).collect()
    }

    /// Returns the last decision.
    pub fn run(&mut self, rounds: u32) -> Decision {
        (0..rounds).map(|_| self.round()).fold(None, |_, last| Some(last)).unwrap()
    }

    /// Runs rounds in which nothing may move, and returns the last cause.
    #[track_caller]
    pub fn rest(&mut self, rounds: u32) -> String {
        let before = self.moves().len();
        let last = self.run(rounds);
        assert_eq!(self.moves()[before..], [] as [&Move; 0]);
        last.cause
    }

    /// A round whose plan is not carried out.
    pub fn plan(&mut self) -> Plan {
        self.clock += 1;
        self.catch_up();
        let (reports, now) = (self.reports(), self.now());
        let Self { image, startup, settings, planner, .. } = self;
        planner.round(Round { image, startup, settings, reports: &reports, now, time_of_day: now })
    }

    fn now(&self) -> Timestamp {
        Timestamp(i64::from(self.clock) * ROUND_MS)
    }

    fn round(&mut self) -> Decision {
        let plan = self.plan();
        self.carry_out(&plan);
        self.planner.carried_out(&plan, self.now());
        plan.decision
    }

    fn carry_out(&mut self, plan: &Plan) {
        for &(decision, measurement) in &plan.measured {
            self.call(Measure { decision, measurement });
        }
        plan.filled.iter().for_each(|node| self.call(EndFill(*node)));
        let decision = Box::new(plan.decision.clone());
        if plan.is_news {
            self.call(Note(decision));
        } else if !plan.steps.is_empty() {
            let steps = plan.steps.iter().map(|step| Relocation {
                partition: step.partition,
                partition_epoch: step.partition_epoch,
                replicas: step.replicas.clone(),
            });
            let before = self.image.clone();
            self.call(Relocate { decision, steps: steps.collect() });
            self.check_copies(&before);
        }
    }

    /// Copies that resume when their leader returns may exceed the limit, but no plan may.
    fn check_copies(&self, before: &Image) {
        for node in self.image.nodes().map(|node| node.id) {
            let copies = |image: &Image| {
                let moving = image.moving().map(|(id, _)| image.partition(id).unwrap());
                let led = moving.filter(|p| p.leader.is_some());
                led.filter(|p| p.adding.contains(&node) && !p.isr.contains(&node)).count()
            };
            let most = self.settings.balance_max_copies.max(copies(before));
            assert!(copies(&self.image) <= most, "too many go to {node}");
        }
    }

    fn catch_up(&mut self) {
        for (id, partition) in self.image.clone().partitions() {
            self.check_racks(id, partition);
            let Some(leader) = partition.leader else { continue };
            let mut isr = partition.replicas.clone();
            isr.retain(|node| partition.isr.contains(node) || self.has_caught_up(id, *node));
            if isr.len() > partition.isr.len() {
                self.lagging.retain(|(of, node), _| *of != id || !isr.contains(node));
                let isr = isr.into_iter().map(|node| (node, self.run_of(node))).collect();
                let Partition { leader_epoch, partition_epoch, .. } = **partition;
                self.call(ChangeIsr { partition: id, leader, leader_epoch, partition_epoch, isr });
            }
        }
        self.call(RestoreLeaders);
    }

    fn has_caught_up(&mut self, id: PartitionId, node: NodeId) -> bool {
        let since = *self.lagging.entry((id, node)).or_insert(self.clock);
        self.image.is_active(node) && self.clock - since + 1 >= self.copy_rounds
    }

    fn check_racks(&mut self, id: PartitionId, partition: &Partition) {
        if !partition.is_reassigning() {
            let racks = partition.replicas.iter().map(|node| self.image.node(*node));
            let span = racks.map(|node| node?.rack.as_ref()).collect::<BTreeSet<_>>().len();
            assert!(self.racks_spanned.insert(id, span) <= Some(span), "{partition:?} lost a rack");
        }
    }

    fn reports(&mut self) -> BTreeMap<NodeId, LoadReport> {
        let (image, mut reports) = (self.image.clone(), BTreeMap::new());
        for node in image.nodes().map(|node| node.id).filter(|node| image.is_active(*node)) {
            let led = image.partitions().filter(|(_, partition)| partition.leader == Some(node));
            let mut partitions: Vec<_> = led.map(|(id, _)| self.load(id, node)).collect();
            partitions.retain(|load| !self.unlisted.contains(&load.id));
            let disk_free = DISK - self.disk_used(node.0);
            reports.insert(node, LoadReport { partitions, disk_total: DISK, disk_free });
        }
        reports.retain(|node, _| !self.silent.contains(&node.0));
        reports
    }

    pub fn disk_used(&self, node: i32) -> u64 {
        let is_held = |id| self.image.partition(id).unwrap().isr.contains(&NodeId(node));
        let held = self.uses.iter().filter(|(id, _)| is_held(**id));
        held.map(|(_, used)| used.size).sum::<u64>() + self.clutter.get(&node).unwrap_or(&0)
    }

    fn load(&mut self, id: PartitionId, node: NodeId) -> PartitionLoad {
        let (leader, since) = self.leaders.entry(id).or_insert((node, 0));
        if *leader != node {
            (*leader, *since) = (node, self.clock + BLIND_ROUNDS);
        }
        let (is_measured, used) = (self.clock >= *since, *self.uses.entry(id).or_default());
        let error = f32::from(is_measured) * (1.0 + self.noise * (self.rng.f32() * 2.0 - 1.0));
        let rate = |bytes, requests| Rate { records: 0.0, bytes, requests } * error;
        let (written, read) = (rate(used.written, used.requests), rate(used.read, 0.0));
        PartitionLoad { id, written, read, size: used.size, is_measured }
    }

    fn run_of(&self, node: NodeId) -> Incarnation {
        self.image.node(node).unwrap().incarnation
    }

    fn configure(&mut self, resource: ConfigResource, name: &str, value: String) {
        let edit =
            Edit { name: format!("carril.balance.{name}"), operation: Operation::Set(value) };
        let change = ConfigChange::Edit(vec![edit]);
        self.call(AlterConfig { resource, change, validate_only: false });
    }
}
