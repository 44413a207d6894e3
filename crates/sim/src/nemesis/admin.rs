//! An operator's work in the midst of the faults. Any request may fail, or take effect late.

use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Broker, VoterChange};
use carril_controller::{CreateTopic, DeleteTopic, ElectLeader, Election, Reassign};
use carril_metadata::{INTERNAL_TOPICS, Partition, is_internal};
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId};
use tokio::time::{Instant, sleep};

use super::{MAX_NODES, Nemesis, Workload};
use crate::convergence::PATIENCE;
use crate::trace::note;

/// The topic that is deleted and created again.
pub(super) const SCRATCH: &str = "scratch";
pub(super) const RETRY: Duration = Duration::from_millis(200);

impl Nemesis {
    pub(super) async fn create_topics(&self) {
        for (name, partitions, overrides) in self.workload.topics() {
            let partitions = Some(partitions);
            let overrides = overrides.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
            let call = CreateTopic { partitions, overrides, ..CreateTopic::named(name) };
            while let Err(refusal) = self.cluster.admin(call.clone()).await
                && refusal.code != ErrorCode::TopicAlreadyExists
            {
                sleep(RETRY).await;
            }
        }
    }

    /// The deletion is repeated until it is sure, or it could strike after the last creation.
    pub(super) async fn recreate_topic(&self) -> Option<()> {
        let id = self.cluster.image().topic_named(SCRATCH)?.id;
        note!("delete {SCRATCH}");
        while !self.cluster.image().is_deleted(id) {
            _ = self.cluster.admin(DeleteTopic::Id(id)).await;
            sleep(RETRY).await;
        }
        self.create_topics().await;
        Some(())
    }

    pub(super) async fn reassign(&self) -> Option<()> {
        let (id, _) = self.any_partition()?;
        let mut target: Vec<_> = self.cluster.image().nodes().map(|node| node.id).collect();
        let fewest = if self.envelope.lock().has_losses { 2 } else { 1 };
        self.draw(|rng| rng.shuffle(&mut target));
        target.truncate(self.pick(&[fewest, 3, 3, 4])?);
        (target.len() >= fewest).then_some(())?;
        self.move_to(id, Some(target)).await
    }

    pub(super) async fn cancel_reassignment(&self) -> Option<()> {
        let image = self.cluster.image();
        let moving = image.partitions().filter(|(_, partition)| partition.is_reassigning());
        self.move_to(self.pick(&moving.map(|(id, _)| id).collect::<Vec<_>>())?, None).await
    }

    pub(super) async fn elect_preferred(&self) -> Option<()> {
        self.elect(self.any_partition()?.0).await
    }

    /// The leadership leaves a coordinator and returns, while its writes wait for a slow disk.
    pub(super) async fn bounce_coordinator(&self) -> Option<()> {
        let image = self.cluster.image();
        let homes: Vec<_> =
            INTERNAL_TOPICS.iter().filter_map(|name| image.topic_named(name)).collect();
        let home = self.pick(&homes)?;
        let (name, (id, partition)) = (home.name.to_string(), home.each_partition().next()?);
        let (leader, other) = (partition.leader?, self.pick(&partition.isr)?);
        (leader != other && !partition.is_reassigning()).then_some(())?;
        let replicas = partition.replicas.clone();
        self.cluster.machine(leader).slow_disk(Some(0..self.draw(|rng| rng.u64(200..1500))));
        sleep(self.span(0..500)).await;
        let (topic, index) = (move || name.clone(), id.index);
        let bounce = |broker: Arc<Broker>| {
            // Requests to one node are decided in order, so each leader lasts for one round trip.
            async move {
                for first in [other, leader] {
                    let mut target = replicas.clone();
                    target.sort_by_key(|node| *node != first);
                    let (target, election) = (Some(target), Election::Preferred);
                    let order = Reassign {
                        topic: topic(),
                        index,
                        target,
                        allow_replication_factor_change: true,
                    };
                    let elect = ElectLeader { topic: topic(), index, election };
                    _ = tokio::join!(biased; broker.admin(order, RETRY), broker.admin(elect, RETRY));
                }
            }
        };
        note!("bounce the coordinator from {leader} to {other} and back");
        self.cluster.request(other, PATIENCE, bounce).await;
        self.cluster.machine(leader).slow_disk(None);
        Some(())
    }

    pub(super) async fn delete_records(&self) -> Option<()> {
        let (id, partition) = self.any_partition().filter(|_| self.workload == Workload::Plain)?;
        (!is_internal(&self.cluster.image().topic(id.topic)?.name)).then_some(())?;
        let before = {
            let mut ledger = self.cluster.ledger.lock();
            let history = ledger.history(id)?;
            let before = Offset(self.draw(|rng| rng.i64(0..=history.committed.0)));
            let before = self.pick(&[before, history.committed])?;
            history.deletable = history.deletable.max(before);
            note!("delete the records of {} before {before}", history.name);
            before
        };
        let work = async move |broker: Arc<Broker>| {
            broker.view().replica(id).ok()?.clone().delete_records(Some(before)).await.ok()
        };
        self.cluster.request(partition.leader?, self.span(100..2000), work).await?.map(drop)
    }

    /// At least three voters stay, even if every request takes effect late.
    pub(super) async fn change_voters(&self) -> Option<()> {
        self.review_losses().await?;
        let voters = self.firm_voters()?;
        let dismissed = self.envelope.lock().dismissed.clone();
        let mut others = self.cluster.ids();
        others.retain(|node| !voters.contains(node) && !dismissed.contains(node));
        let remove = self.pick(&voters).filter(|_| voters.len() > 3);
        self.envelope.lock().dismissed.extend(remove);
        self.alter_voters(VoterChange { add: self.pick(&others), remove }).await
    }

    pub(super) async fn add_node(&self) -> Option<()> {
        let registered = self.cluster.image().nodes().count();
        let id = NodeId(registered as i32 + 1);
        let is_formed = registered >= 3 && self.cluster.ids().len() == registered;
        (is_formed && id.0 <= MAX_NODES && self.voters.len() <= registered).then_some(())?;
        self.install(id).set_voters(&self.voters);
        self.cluster.machine(id).start();
        Some(())
    }

    /// A node that was given its vote by command does not ask for it again after losing its disk.
    pub(super) async fn replace_lost_voters(&self) {
        let deadline = Instant::now() + PATIENCE;
        let is_lost = |node, disk| {
            let broker = self.cluster.machine(node).broker();
            !self.voters.contains(&node) && broker.is_none_or(|b| b.me().directory != disk)
        };
        while Instant::now() < deadline {
            if let Some(controller) = self.cluster.controller() {
                let mut voters = controller.stats().quorum.voters.into_iter();
                let Some(lost) = voters.find(|v| is_lost(v.node, v.directory)) else { return };
                self.alter_voters(VoterChange { add: Some(lost.node), remove: None }).await;
            }
            sleep(RETRY).await;
        }
    }

    pub(super) fn any_partition(&self) -> Option<(PartitionId, Arc<Partition>)> {
        let image = self.cluster.image();
        let loaded = image.partitions().filter(|(id, _)| id.index == 0);
        self.pick(&loaded.map(|(id, partition)| (id, partition.clone())).collect::<Vec<_>>())
    }

    async fn alter_voters(&self, change: VoterChange) -> Option<()> {
        let work = async move |broker: Arc<Broker>| broker.change_voters(change).await;
        let outcome = self.cluster.request(self.cluster.any_running()?, PATIENCE, work).await;
        note!("{change:?}: {outcome:?}");
        outcome?.ok()
    }

    async fn move_to(&self, id: PartitionId, target: Option<Vec<NodeId>>) -> Option<()> {
        let (topic, index) = (self.cluster.image().topic(id.topic)?.name.to_string(), id.index);
        note!("reassign {topic}-{index} to {target:?}");
        let call = Reassign { topic, index, target, allow_replication_factor_change: true };
        self.cluster.admin(call).await.ok()
    }

    async fn elect(&self, id: PartitionId) -> Option<()> {
        let (topic, index) = (self.cluster.image().topic(id.topic)?.name.to_string(), id.index);
        self.cluster.admin(ElectLeader { topic, index, election: Election::Preferred }).await.ok()
    }
}
