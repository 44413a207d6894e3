//! Looks into every running broker, many times a second, for what clients cannot see.

use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Broker, Replica};
use carril_metadata::{Image, Partition};
use carril_wire::{NodeId, Offset, PartitionId};
use tokio::time::sleep;

use crate::Cluster;
use crate::ledger::History;
use crate::trace::{self, note, require};

const INTERVAL: Duration = Duration::from_millis(10);

impl Cluster {
    /// The newest metadata that any node has had.
    pub fn image(&self) -> Arc<Image> {
        let mut newest = self.newest.lock();
        for image in self.machines().iter().filter_map(|machine| machine.image()) {
            let is_ours = newest.cluster_id().is_none_or(|id| image.cluster_id() == Some(id));
            if is_ours && image.version() > newest.version() {
                self.note_changes(&newest, &image);
                *newest = image;
            }
        }
        newest.clone()
    }

    pub(crate) async fn audit_until_violation(&self) {
        while !trace::is_violated() {
            sleep(INTERVAL).await;
            self.audit();
        }
    }

    pub(crate) fn audit(&self) {
        let (image, brokers) = (self.image(), self.brokers());
        let mut ledger = self.ledger.lock();
        for (id, partition) in image.partitions() {
            let Some(history) = ledger.history(id) else { continue };
            for broker in &brokers {
                if let Ok(replica) = broker.view().replica(id) {
                    note_committed(history, broker.me().id, replica);
                }
            }
            for broker in brokers.iter().filter(|broker| is_relied_on(&image, partition, broker)) {
                check_complete(history, broker, id);
            }
        }
    }

    fn note_changes(&self, old: &Image, new: &Image) {
        let version = new.version();
        for node in new.nodes().filter(|node| old.node(node.id) != Some(node)) {
            note!("v{version} node {} is {:?} as {}", node.id, node.state, node.incarnation);
        }
        for topic in new.topics() {
            let is_changed = |(id, now): &(_, &Arc<Partition>)| old.partition(*id) != Some(now);
            for (id, partition) in topic.each_partition().filter(is_changed) {
                let name = format!("{}-{}", topic.name, id.index);
                note!("v{version} {name} {}", describe(partition));
                self.ledger.lock().history(id).into_iter().for_each(|h| h.name.clone_from(&name));
            }
        }
    }
}

/// A run that has not registered yet is given nothing, whatever the metadata says of its node.
fn is_relied_on(image: &Image, partition: &Partition, broker: &Broker) -> bool {
    let me = broker.me();
    (partition.isr.contains(&me.id) || partition.eligible.contains(&me.id))
        && image.node(me.id).is_some_and(|node| node.incarnation == me.incarnation)
}

/// Whatever lies below any replica's watermark can be read, and so is committed. Two records with
/// the same offset and epoch are the same, and so is all before them.
fn note_committed(history: &mut History, node: NodeId, replica: &Replica) {
    let stats = replica.stats();
    let last = Offset(stats.watermark.0 - 1);
    history.committed = history.committed.max(stats.watermark);
    if let Some(epoch) = replica.epoch_at(last).filter(|_| last >= stats.start) {
        let known = *history.epochs.entry(last).or_insert(epoch);
        require!(
            known == epoch,
            OffsetShowsOneRecord,
            "{} has committed offset {last} in epoch {known}, and on node {node} in {epoch}",
            history.name
        );
    }
}

fn check_complete(history: &History, broker: &Broker, id: PartitionId) {
    let (view, node, name) = (broker.view(), broker.me().id, &history.name);
    let replica = view.replica(id).ok();
    let (start, end) = replica.map(|r| r.stats()).map(|s| (s.start, s.end)).unwrap_or_default();
    require!(
        end >= history.committed,
        ReplicasHoldAllCommittedRecords,
        "{name} is committed up to {}, and ends at {end} on node {node}",
        history.committed
    );
    if let Some((&offset, &epoch)) = history.epochs.range(start..).next_back() {
        let own = replica.and_then(|replica| replica.epoch_at(offset));
        require!(
            own == Some(epoch),
            ReplicasHoldAllCommittedRecords,
            "{name} has committed offset {offset} in epoch {epoch}, and node {node} has {own:?}"
        );
    }
}

pub(crate) fn describe(partition: &Partition) -> String {
    let Partition { replicas, isr, eligible, last_known, adding, removing, .. } = partition;
    let sets = [
        ("replicas", replicas),
        ("isr", isr),
        ("eligible", eligible),
        ("last known", last_known),
        ("adding", adding),
        ("removing", removing),
    ];
    let sets = sets.into_iter().filter(|(_, set)| !set.is_empty()).map(|(name, set)| {
        format!(", {name} {:?}", set.iter().map(|node| node.0).collect::<Vec<_>>())
    });
    let (leader, epoch) = (NodeId::to_wire(partition.leader), partition.leader_epoch);
    format!("leader {leader} in {epoch}/{}{}", partition.partition_epoch, String::from_iter(sets))
}
