//! What the controller does unasked: recovering partitions after a crash of all their replicas,
//! keeping the quorum's members in step with the nodes, and returning leaderships.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_controller::{
    Command, GrowInternalTopics, Recover, RestoreLeaders, displaced, stranded,
};
use carril_metadata::Image;
use carril_wire::{EpochEnd, Incarnation, NodeId, PartitionId};
use tokio::time::sleep;

use crate::Broker;
use crate::peer::question::Positions;

const RETRY: Duration = Duration::from_millis(250);
/// Looking at every partition is not free, so a burst of changes is looked at once.
const MIN_PAUSE: Duration = Duration::from_millis(20);
const POSITION_PATIENCE: Duration = Duration::from_secs(3);

type Reports = BTreeMap<PartitionId, Vec<(NodeId, Incarnation, Vec<EpochEnd>)>>;

impl Broker {
    pub(super) async fn do_chores(self: &Arc<Self>) {
        tokio::join!(biased;
            self.after_each_change(|_| self.align_members()),
            self.after_each_change(|image| self.recover_stranded(image)),
            self.keep_tidying(),
            self.balance_nodes(),
        );
    }

    /// Runs `chore` on every new image, and again for as long as it answers that it is not done.
    async fn after_each_change<F: Future<Output = bool>>(&self, chore: impl Fn(Arc<Image>) -> F) {
        loop {
            let image = self.image();
            let is_done = chore(image.clone()).await;
            sleep(MIN_PAUSE).await;
            tokio::select! {
                biased;
                _ = self.images.after(&image) => {}
                () = sleep(RETRY), if !is_done => {}
            }
        }
    }

    async fn recover_stranded(self: &Arc<Self>, image: Arc<Image>) -> bool {
        let partitions = stranded(&image);
        let mut asked = BTreeMap::<NodeId, Vec<PartitionId>>::new();
        for stranded in &partitions {
            stranded
                .ask
                .iter()
                .for_each(|node| asked.entry(*node).or_default().push(stranded.partition));
        }
        let mut reports = self.gather_positions(asked, image.version()).await;
        let recoveries = partitions.iter().map(|stranded| Recover {
            partition: stranded.partition,
            partition_epoch: stranded.partition_epoch,
            positions: reports.remove(&stranded.partition).unwrap_or_default(),
        });
        if !partitions.is_empty() {
            self.decide(recoveries.map(Command::from).collect()).await;
        }
        partitions.is_empty()
    }

    async fn gather_positions(
        self: &Arc<Self>,
        asked: BTreeMap<NodeId, Vec<PartitionId>>,
        version: u64,
    ) -> Reports {
        let mut questions = Vec::new();
        for (node, partitions) in &asked {
            questions.push((*node, Positions { version, partitions: partitions.clone() }));
        }
        let answers = self.ask_these(questions, POSITION_PATIENCE).await;
        let mut reports = Reports::new();
        for ((node, partitions), answer) in asked.into_iter().zip(answers.into_values()) {
            let Some((run, ends)) = answer else { continue };
            for (partition, end) in partitions.into_iter().zip(ends) {
                reports.entry(partition).or_default().extend(end.map(|end| (node, run, end)));
            }
        }
        reports
    }

    /// Answers the controller's [`Positions`].
    pub(crate) async fn positions(
        &self,
        asked: Positions,
    ) -> (Incarnation, Vec<Option<Vec<EpochEnd>>>) {
        self.host(asked.version).await;
        let view = self.view();
        let position = |id: &PartitionId| view.replica(*id).ok()?.resting_position();
        (self.me.incarnation, asked.partitions.iter().map(position).collect())
    }

    async fn keep_tidying(self: &Arc<Self>) {
        let mut tidy_at = None;
        loop {
            sleep(self.view().settings.leader_imbalance_check_interval).await;
            // A change of voters can leave a replaced one behind, and changes no image.
            self.align_members().await;
            let version = self.image().version();
            if tidy_at != Some(version) {
                let restore = self.view().settings.auto_leader_rebalance.then_some(RestoreLeaders);
                if restore.is_some() {
                    // A leader that does not answer must not keep the others' partitions from home.
                    self.prepare_handovers(displaced(&self.image())).await;
                }
                let commands = [Some(GrowInternalTopics.into()), restore.map(Command::from)];
                let decided = self.decide(commands.into_iter().flatten().collect()).await;
                tidy_at = matches!(decided, Some(Ok(_))).then_some(version);
            }
        }
    }
}
