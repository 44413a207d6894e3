//! Keeps the faults within what Carril promises to survive.
//!
//! - Processes may crash, and the network and the disks' speed and room may fail, anywhere and at
//!   any time.
//! - One machine at a time may lose data, by a power cut, a flipped bit or a wiped disk. That is
//!   fewer than `min.insync.replicas`, which is 2, so every partition must have two replicas. The
//!   next loss waits until the cluster has made up for the last.
//! - A disk is wiped only while there are three voters or more, all of them with their disks.
//! - All machines may lose power at once. Only partitions with `flush.messages=1` promise their
//!   records then. The others are forfeited: they must converge, and no more.

use carril_wire::{Incarnation, NodeId};

use super::Nemesis;
use crate::read_log;
use crate::trace::note;

pub(super) struct Envelope {
    /// Whether this run has losses at all. Otherwise it may have partitions with one replica.
    pub has_losses: bool,
    /// The machines that have lost data, with the runs that were registered then.
    unrepaired: Vec<(NodeId, Option<Incarnation>)>,
    /// The nodes whose votes may have been taken away, or may yet be.
    pub dismissed: Vec<NodeId>,
}

impl Envelope {
    pub fn new(rng: &mut fastrand::Rng) -> Self {
        Self { has_losses: rng.u32(..8) > 0, unrepaired: Vec::new(), dismissed: Vec::new() }
    }
}

impl Nemesis {
    /// Notes whether the last loss has been made up for. Damage can lie hidden, so the logs are read.
    pub(super) async fn review_losses(&self) -> Option<()> {
        let unrepaired = self.envelope.lock().unrepaired.clone();
        for &(node, run) in &unrepaired {
            let (image, machine) = (self.cluster.image(), self.cluster.machine(node));
            let running = Some(machine.broker()?.me().incarnation);
            let is_back = running != run && image.node(node).map(|n| n.incarnation) == running;
            (is_back && image.partitions().all(|(_, p)| p.isr.len() >= 2)).then_some(())?;
            for (id, _) in image.partitions().filter(|(_, p)| p.replicas.contains(&node)) {
                machine.run(|broker| read_log(broker, id)).await??;
            }
        }
        self.envelope.lock().unrepaired.retain(|loss| !unrepaired.contains(loss));
        Some(())
    }

    /// Books a loss of data on `nodes`, which must follow at once, if the envelope has room for it.
    pub(super) fn admit_loss(&self, nodes: &[NodeId]) -> Option<()> {
        let (image, mut envelope) = (self.cluster.image(), self.envelope.lock());
        let is_replicated = image.partitions().all(|(_, p)| p.replication_factor() >= 2);
        let is_formed = image.nodes().count() >= 3;
        (envelope.has_losses && envelope.unrepaired.is_empty() && is_replicated && is_formed)
            .then_some(())?;
        let loss = |&node| (node, image.node(node).map(|known| known.incarnation));
        envelope.unrepaired.extend(nodes.iter().map(loss));
        Some(())
    }

    pub(super) fn forfeit_unsynced(&self) {
        let image = self.cluster.image();
        let is_exposed = |topic: &&_| self.cluster.topic_settings(topic).flush_messages != Some(1);
        for topic in image.topics().map(|topic| &**topic).filter(is_exposed) {
            note!("{} is forfeited", topic.name);
            topic.each_partition().for_each(|(id, _)| self.cluster.ledger.lock().forfeit(id));
        }
    }

    /// The voters that are sure to stay. `None` during a change, and while one has lost its disk.
    pub(super) fn firm_voters(&self) -> Option<Vec<NodeId>> {
        let (quorum, image) = (self.cluster.controller()?.stats().quorum, self.cluster.image());
        let has_disk = |node, disk| image.node(node).is_some_and(|n| n.directory == disk);
        let is_firm = quorum.former_voters.is_none()
            && quorum.committed == quorum.last_index
            && quorum.voters.iter().all(|voter| has_disk(voter.node, voter.directory));
        let envelope = self.envelope.lock();
        let voters = quorum.voters.iter().map(|voter| voter.node);
        (is_firm && envelope.unrepaired.is_empty())
            .then(|| voters.filter(|node| !envelope.dismissed.contains(node)).collect())
    }
}
