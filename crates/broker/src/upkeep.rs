//! Background work on replicas, each only when it has asked for it.

use std::sync::Arc;
use std::time::Duration;

use carril_controller::{ChangeIsr, ReplicaFailed};
use carril_disk::blocking;
use carril_replication::Proposal;
use carril_wire::{LeaderEpoch, PartitionId};
use futures_util::stream::{self, StreamExt};
use tokio::time::sleep;

use crate::agenda::Agenda;
use crate::replica::PROPOSAL_RETRY;
use crate::{Broker, Replica};

const PARALLEL_CHECKPOINTS: usize = 4;
const PARALLEL_REPAIRS: usize = 16;
const REPAIR_RETRY: Duration = Duration::from_secs(1);
/// The pace at which data from earlier runs is checked, and the rest that start-up gets from it.
const SCRUB_BYTES_PER_SECOND: f64 = 32e6;
const SCRUB_DELAY: Duration = Duration::from_secs(1);

impl Broker {
    pub(crate) async fn keep_up(self: Arc<Self>) {
        self.ready().await;
        let services = &self.services;
        tokio::join!(biased;
            self.attend(&services.checkpoints, PARALLEL_CHECKPOINTS, |replica| {
                blocking(self.disk(), move || replica.tend())
            }),
            self.attend(&services.reviews, usize::MAX, |replica| self.review(replica)),
            self.attend(&services.repairs, PARALLEL_REPAIRS, |replica| self.repair(replica)),
            self.scrub(),
        );
    }

    async fn attend<F: Future<Output = ()>>(
        &self,
        agenda: &Agenda,
        at_once: usize,
        work: impl Fn(Arc<Replica>) -> F,
    ) {
        let due =
            stream::unfold((), |()| async { Some((agenda.next(&self.services.clock).await, ())) });
        let work = &work;
        due.for_each_concurrent(at_once, |replica| async move {
            if let Some(replica) = replica.upgrade() {
                work(replica).await;
            }
        })
        .await;
    }

    /// The outcome reaches the leader through the metadata. Until it does, this is done again.
    async fn review(&self, replica: Arc<Replica>) {
        if let Some((epoch, proposal)) = replica.review() {
            _ = self
                .forwarder
                .submit(self.isr_change(replica.id(), epoch, proposal), PROPOSAL_RETRY)
                .await;
        }
    }

    fn isr_change(
        &self,
        partition: PartitionId,
        leader_epoch: LeaderEpoch,
        proposal: Proposal,
    ) -> ChangeIsr {
        let (image, Proposal { partition_epoch, staying, joining }) = (self.image(), proposal);
        let staying =
            staying.into_iter().filter_map(|node| Some((node, image.node(node)?.incarnation)));
        let isr = staying.chain(joining).collect();
        ChangeIsr { partition, leader: self.me.id, leader_epoch, partition_epoch, isr }
    }

    async fn repair(&self, replica: Arc<Replica>) {
        while !self.try_repair(&replica).await {
            sleep(REPAIR_RETRY).await;
        }
        self.services.mended.notify_one();
    }

    /// A damaged log is cut only after the cluster has stopped counting on it.
    async fn try_repair(&self, replica: &Arc<Replica>) -> bool {
        let (view, partition) = (self.views.wait_for(|view| view.is_current).await, replica.id());
        let Some(placed) = view.image.partition(partition).filter(|_| !replica.is_closed()) else {
            return replica.is_closed();
        };
        let replica = replica.clone();
        // A replica that a move is still filling is no source for a repair.
        let standing = [&placed.isr, &placed.eligible, &placed.last_known];
        let is_filling =
            |node| placed.adding.contains(node) && !standing.iter().any(|set| set.contains(node));
        if placed.replicas.iter().all(|node| *node == self.me.id || is_filling(node)) {
            return blocking(self.disk(), move || replica.mend(carril_log::Log::accept_damage))
                .await;
        }
        let failed =
            ReplicaFailed { partition, node: self.me.id, incarnation: self.me.incarnation };
        let Ok((version, ())) = self.forwarder.submit(failed, REPAIR_RETRY * 5).await else {
            return false;
        };
        self.reach(version).await;
        blocking(self.disk(), move || replica.mend(carril_log::Log::repair)).await
    }

    async fn scrub(&self) {
        sleep(SCRUB_DELAY).await;
        let replicas: Vec<_> = self.view().replicas().map(Arc::downgrade).collect();
        for replica in replicas {
            while let Some(replica) = replica.upgrade()
                && let Some(bytes) = blocking(self.disk(), move || replica.scrub()).await
            {
                let pause = Duration::from_secs_f64(bytes as f64 / SCRUB_BYTES_PER_SECOND);
                sleep(if bytes == 0 { REPAIR_RETRY } else { pause }).await;
            }
        }
    }
}
