//! What a cluster must come back to once its faults have ended.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_broker::Broker;
use carril_metadata::settings::{Settings, TopicSettings};
use carril_metadata::{Image, OFFSETS_TOPIC, Partition, TRANSACTIONS_TOPIC, Topic};
use carril_wire::{Offset, PartitionId};

use crate::audit::describe;
use crate::ledger::Sighting;
use crate::trace::{self, require};
use crate::{Cluster, Invariant, Record, read_log};

pub(crate) const PATIENCE: Duration = Duration::from_secs(45);

/// What keeps the cluster from being whole.
type Flaw = String;

impl Cluster {
    /// Waits until every running node is ready and in sync, and every preferred leader leads. Then
    /// all replicas must hold the same records, among them all that were ever seen.
    pub async fn converge(&self) {
        self.eventually(PATIENCE, || self.check_whole().is_ok()).await;
        if let Err(flaw) = self.check_whole() {
            return trace::violate(Invariant::ClusterConverges, flaw);
        }
        let image = self.image();
        for topic in image.topics() {
            for (id, partition) in topic.each_partition() {
                self.compare_logs(topic, id, partition).await;
            }
        }
    }

    pub(crate) fn check_whole(&self) -> Result<(), Flaw> {
        let image = self.image();
        for machine in self.machines().iter().filter(|machine| machine.is_running()) {
            let broker = machine.broker().ok_or(format!("node {} has not started", machine.id))?;
            check_node(&image, &broker)?;
        }
        image.topics().try_for_each(|topic| {
            topic.each_partition().try_for_each(|(id, partition)| {
                let name = |flaw| format!("{}-{} {flaw}", topic.name, id.index);
                self.check_partition(id, partition).map_err(name)
            })
        })
    }

    fn check_partition(&self, id: PartitionId, partition: &Partition) -> Result<(), Flaw> {
        let extent = |node: &_| {
            let stats = self.machine(*node).broker()?.view().replica(id).ok()?.stats();
            (stats.watermark == stats.end).then_some(stats.end)
        };
        let ends: Vec<_> = partition.replicas.iter().map(extent).collect();
        let is_whole = !partition.is_reassigning()
            && partition.isr == partition.replicas
            && partition.leader == Some(partition.replicas[0])
            && ends.iter().all(|end| end.is_some() && *end == ends[0]);
        ensure(is_whole, || format!("has {}; committed ends {ends:?}", describe(partition)))
    }

    async fn compare_logs(&self, topic: &Topic, id: PartitionId, partition: &Partition) {
        let mut all = BTreeMap::new();
        for &node in &partition.replicas {
            let Some(log) = self.read_patiently(node, id).await else {
                let flaw = format!("{}-{} cannot be read on node {node}", topic.name, id.index);
                return trace::violate(Invariant::ClusterConverges, flaw);
            };
            self.check_nothing_lost(topic, id, &log);
            for (offset, record) in log {
                let is_same = *all.entry(offset).or_insert_with(|| record.clone()) == record;
                require!(
                    is_same,
                    ClusterConverges,
                    "{}-{} differs at {offset}",
                    topic.name,
                    id.index
                );
            }
        }
    }

    /// Retention may move the start, and a read may find damage that is then repaired.
    async fn read_patiently(
        &self,
        node: carril_wire::NodeId,
        id: PartitionId,
    ) -> Option<BTreeMap<Offset, Record>> {
        for _ in 0..3 {
            self.eventually(PATIENCE, || self.check_whole().is_ok()).await;
            if let Some(log) = self.machine(node).run(|broker| read_log(broker, id)).await? {
                return Some(log);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        None
    }

    fn check_nothing_lost(&self, topic: &Topic, id: PartitionId, log: &BTreeMap<Offset, Record>) {
        if self.is_compacted(topic) || *topic.name == *TRANSACTIONS_TOPIC {
            return;
        }
        let has_retention = self.topic_settings(topic).retention_bytes.is_some();
        let mut ledger = self.ledger.lock();
        ledger.witness(id, Sighting::Read, log.clone());
        let Some(history) = ledger.history(id) else { return };
        let start = log.keys().next().copied().filter(|_| has_retention).unwrap_or_default();
        let mut owed = history.records.range(start.max(history.deletable)..);
        if let Some((offset, (_, how))) = owed.find(|(offset, _)| !log.contains_key(offset)) {
            trace::violate(how.loss(), format!("{} has lost offset {offset}", history.name));
        }
        if *topic.name == *OFFSETS_TOPIC {
            ledger.verify_commits(id);
            let is_settled = ledger.commits.is_settled();
            require!(is_settled, AcknowledgedCommitIsNeverLost, "the offsets log is too short");
        }
    }

    fn is_compacted(&self, topic: &Topic) -> bool {
        let node = Settings::resolve(&self.machines()[0].startup(), &self.image());
        node.log_cleaner_enable && self.topic_settings(topic).cleanup_policy.compact
    }

    pub(crate) fn topic_settings(&self, topic: &Topic) -> TopicSettings {
        let startup = self.machines()[0].startup();
        TopicSettings::resolve(&startup, &self.image(), &topic.overrides)
    }
}

fn check_node(image: &Image, broker: &Broker) -> Result<(), Flaw> {
    let (id, view) = (broker.me().id, broker.view());
    ensure(broker.is_ready(), || format!("node {id} is not ready"))?;
    ensure(*view.image == *image, || format!("node {id} is at v{}", view.image.version()))?;
    let assigned = image.partitions().filter(|(_, p)| p.replicas.contains(&id)).count();
    ensure(view.replicas().count() == assigned, || format!("node {id} hosts the wrong logs"))?;
    let quorum = broker.stats().quorum;
    let members = quorum.voters.iter().chain(&quorum.learners).map(|m| (m.node, m.directory));
    let registered = image.nodes().map(|node| (node.id, node.directory));
    let is_aligned = members.collect::<std::collections::BTreeSet<_>>().into_iter().eq(registered);
    ensure(is_aligned && quorum.former_voters.is_none(), || format!("node {id} has {quorum:?}"))
}

fn ensure(holds: bool, flaw: impl FnOnce() -> Flaw) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(flaw()) }
}
