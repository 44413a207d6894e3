//! A cluster whose every decision is committed at once, and shorthand for its commands.

use std::sync::Arc;

use carril_controller::*;
use carril_metadata::settings::{Edit, Operation, Startup};
use carril_metadata::{Image, Node, NodeState, Overrides, Partition};
use carril_wire::{DirectoryId, ErrorCode, Incarnation, NodeId, PartitionId, Refusal};
use fastrand::Rng;

/// The topic of single-partition scenarios.
pub const TOPIC: &str = "orders";

pub struct Cluster {
    pub image: Image,
    pub startup: Startup,
    pub rng: Rng,
}

pub fn ids(nodes: &[i32]) -> Vec<NodeId> {
    nodes.iter().copied().map(NodeId).collect()
}

pub fn overrides(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

pub fn set(resource: ConfigResource, name: &str, value: &str) -> AlterConfig {
    let change = ConfigChange::Edit(vec![Edit {
        name: name.into(),
        operation: Operation::Set(value.into()),
    }]);
    AlterConfig { resource, change, validate_only: false }
}

pub fn sized(name: &str, partitions: i32, factor: i16) -> CreateTopic {
    let (partitions, replication_factor) = (Some(partitions), Some(factor));
    CreateTopic { partitions, replication_factor, ..CreateTopic::named(name) }
}

pub fn reassign(target: Option<&[i32]>) -> Reassign {
    let target = target.map(ids);
    Reassign { topic: TOPIC.into(), index: 0, target, allow_replication_factor_change: true }
}

pub fn elect(election: Election) -> ElectLeader {
    ElectLeader { topic: TOPIC.into(), index: 0, election }
}

impl Cluster {
    /// Nodes 1 to `nodes`, all active.
    pub fn of(nodes: i32) -> Self {
        Self::started_with(nodes, &[])
    }

    pub fn started_with(nodes: i32, settings: &[(&str, &str)]) -> Self {
        let startup = Startup::new(overrides(settings)).unwrap();
        let mut cluster = Self { image: Image::default(), startup, rng: Rng::with_seed(1) };
        (1..=nodes).for_each(|id| cluster.join(id, None));
        cluster
    }

    /// Five nodes, and [`TOPIC`] with one partition.
    pub fn with_partition(replicas: &[i32], min_isr: usize) -> Self {
        let mut cluster = Self::of(5);
        cluster.accept(CreateTopic {
            assignment: vec![(0, ids(replicas))],
            overrides: overrides(&[("min.insync.replicas", &min_isr.to_string())]),
            ..CreateTopic::named(TOPIC)
        });
        cluster
    }

    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Answer, Refusal> {
        let mut draft = Draft::new(self.image.clone(), &self.startup, &mut self.rng);
        let outcome = draft.decide(call.into());
        if let Some(change) = draft.finish() {
            assert!(outcome.is_ok(), "a refusal changed the metadata");
            assert!(self.image.commit(change));
        }
        outcome.map(|outcome| C::answer(outcome).expect("the outcome is that of the call"))
    }

    #[track_caller]
    pub fn accept<C: Call>(&mut self, call: C) -> C::Answer {
        self.call(call).unwrap()
    }

    #[track_caller]
    pub fn ignore(&mut self, call: impl Call) {
        let version = self.image.version();
        self.accept(call);
        assert_eq!(self.image.version(), version, "the metadata changed");
    }

    /// Returns the message.
    #[track_caller]
    pub fn refuse(&mut self, call: impl Call, code: ErrorCode) -> String {
        let refusal = self.call(call).err().expect("a refusal");
        assert_eq!(refusal.code, code, "{refusal}");
        assert!(!refusal.message.is_empty());
        refusal.message.into()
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
        self.accept(Register { node, previous: None });
    }

    pub fn node(&self, id: i32) -> Node {
        self.image.node(NodeId(id)).expect("a registered node").clone()
    }

    pub fn run(&self, id: i32) -> Incarnation {
        self.node(id).incarnation
    }

    pub fn restart(&mut self, id: i32, previous: Option<Incarnation>) {
        let node = Node { incarnation: Incarnation::random(&mut self.rng), ..self.node(id) };
        self.accept(Register { node, previous });
    }

    pub fn restart_cleanly(&mut self, id: i32) {
        self.restart(id, Some(self.run(id)));
    }

    pub fn restart_after_crash(&mut self, id: i32) {
        self.restart(id, None);
    }

    pub fn restart_wiped(&mut self, id: i32) {
        self.join(id, None);
    }

    pub fn fence(&mut self, nodes: &[i32]) {
        for &id in nodes {
            self.accept(Fence { node: NodeId(id), incarnation: self.run(id) });
        }
    }

    pub fn unfence(&mut self, id: i32) {
        self.accept(Unfence { node: NodeId(id), incarnation: self.run(id) });
    }

    pub fn stop(&mut self, id: i32) {
        self.accept(Stop { node: NodeId(id), incarnation: self.run(id) });
    }

    pub fn configure(&mut self, name: &str, value: &str) {
        self.accept(set(ConfigResource::Topic(TOPIC.into()), name, value));
    }

    pub fn id(&self) -> PartitionId {
        PartitionId { topic: self.image.topic_named(TOPIC).unwrap().id, index: 0 }
    }

    pub fn partition(&self) -> Arc<Partition> {
        self.image.partition(self.id()).unwrap().clone()
    }

    pub fn partitions(&self, topic: &str) -> Vec<Arc<Partition>> {
        self.image.topic_named(topic).unwrap().partitions.clone()
    }

    pub fn proposal_for(&self, id: PartitionId, isr: &[NodeId]) -> ChangeIsr {
        let partition = self.image.partition(id).unwrap();
        ChangeIsr {
            partition: id,
            leader: partition.leader.expect("a leader"),
            leader_epoch: partition.leader_epoch,
            partition_epoch: partition.partition_epoch,
            isr: isr.iter().map(|id| (*id, self.run(id.0))).collect(),
        }
    }

    pub fn proposal(&self, isr: &[i32]) -> ChangeIsr {
        self.proposal_for(self.id(), &ids(isr))
    }

    pub fn propose(&mut self, isr: &[i32]) {
        self.accept(self.proposal(isr));
    }

    /// Every leader reports all of its replicas in sync.
    pub fn catch_up(&mut self) {
        for (id, partition) in self.image.clone().partitions() {
            self.accept(self.proposal_for(id, &partition.replicas));
        }
    }

    pub fn failure(&self, id: i32) -> ReplicaFailed {
        ReplicaFailed { partition: self.id(), node: NodeId(id), incarnation: self.run(id) }
    }

    /// Checks the leader and every set that is not empty, as in `"leader 1 isr 12 eligible 3"`.
    #[track_caller]
    pub fn expect(&self, state: &str) {
        let partition = self.partition();
        let sets = [
            ("leader", partition.leader.as_slice()),
            ("isr", &partition.isr),
            ("eligible", &partition.eligible),
            ("last-known", &partition.last_known),
            ("adding", &partition.adding),
            ("removing", &partition.removing),
        ];
        let digits = |set: &[NodeId]| set.iter().map(NodeId::to_string).collect::<String>();
        let shown = sets.iter().filter(|(_, set)| !set.is_empty());
        let words: Vec<_> = shown.map(|(name, set)| format!("{name} {}", digits(set))).collect();
        assert_eq!(words.join(" "), state);
    }
}
