//! Runs a group coordinator for each partition of `__consumer_offsets` that this node leads.

mod driver;
mod journal;
mod surroundings;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_controller::CreateTopic;
use carril_groups::{Call, Reply, Request, partition_for};
use carril_metadata::{OFFSETS_TOPIC, Topic};
use carril_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId, Refusal};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use crate::{Broker, View};

const MAX_QUEUED: usize = 16_384;
const CREATE_PATIENCE: Duration = Duration::from_secs(5);

type Asked = (Request, oneshot::Sender<Reply>);

/// The running drivers, by partition index. One ends when its sender is dropped.
#[derive(Default)]
pub(crate) struct Coordinators(Mutex<BTreeMap<i32, (LeaderEpoch, mpsc::Sender<Asked>)>>);

impl Broker {
    /// Queues `call` with its group's coordinator at once, and waits for the answer.
    pub fn group<C: Call>(
        &self,
        call: C,
    ) -> impl Future<Output = Result<C::Answer, Refusal>> + use<C> {
        let (request, view) = (call.into(), self.view());
        let topic = view.image.topic_named(OFFSETS_TOPIC);
        let home = request.group_id().zip(topic).map(|(group, topic)| home_of(group, topic).index);
        self.ask_coordinator::<C>(home, request)
    }

    /// Asks every coordinator that runs on this node.
    pub async fn each_coordinator<C: Call + Clone>(
        &self,
        call: C,
    ) -> Vec<Result<C::Answer, Refusal>> {
        let homes: Vec<_> = self.coordinators.0.lock().keys().copied().collect();
        let ask = |home| self.ask_coordinator::<C>(Some(home), call.clone().into());
        join_all(homes.into_iter().map(ask)).await
    }

    /// The node that coordinates a group. The offsets topic is created on first use.
    pub async fn find_coordinator(self: &Arc<Self>, group_id: &str) -> Result<NodeId, Refusal> {
        let unavailable = |cause: String| Refusal::new(ErrorCode::CoordinatorNotAvailable, cause);
        if !self.view().is_current {
            return Err(unavailable("this node has not joined its cluster yet".to_owned()));
        }
        if self.view().image.topic_named(OFFSETS_TOPIC).is_none() {
            let created = self.admin(CreateTopic::named(OFFSETS_TOPIC), CREATE_PATIENCE).await;
            match created {
                Err(refusal) if refusal.code != ErrorCode::TopicAlreadyExists => {
                    return Err(unavailable(refusal.to_string()));
                }
                _ => self.reach(self.image().version()).await,
            }
        }
        let view = self.view();
        let home = view.image.topic_named(OFFSETS_TOPIC).map(|topic| home_of(group_id, topic));
        let leader = home.and_then(|home| view.image.partition(home)?.leader);
        leader.ok_or_else(|| {
            unavailable(format!("the group's partition of {OFFSETS_TOPIC} has no leader"))
        })
    }

    /// Starts and ends drivers so that they match the leaderships in `view`.
    pub(crate) fn place_coordinators(self: &Arc<Self>, view: &View) {
        let Some(topic) = view.image.topic_named(OFFSETS_TOPIC) else { return };
        let mut running = self.coordinators.0.lock();
        for (id, _) in topic.each_partition() {
            let led =
                view.replica(id).ok().and_then(|replica| Some((replica, replica.led_epoch()?)));
            if running.get(&id.index).map(|(epoch, _)| *epoch) == led.map(|(_, epoch)| epoch) {
                continue;
            }
            running.remove(&id.index);
            if let Some((replica, epoch)) = led {
                let (sender, inbox) = mpsc::channel(MAX_QUEUED);
                running.insert(id.index, (epoch, sender));
                let since = view.image.version();
                self.tasks.on_data(
                    id.index,
                    driver::run(self.clone(), replica.clone(), epoch, since, inbox),
                );
            }
        }
    }

    fn ask_coordinator<C: Call>(
        &self,
        home: Option<i32>,
        request: Request,
    ) -> impl Future<Output = Result<C::Answer, Refusal>> + use<C> {
        let (reply, answer) = oneshot::channel();
        let running = self.coordinators.0.lock();
        let is_overloaded = home.and_then(|home| running.get(&home)).is_some_and(|(_, inbox)| {
            matches!(inbox.try_send((request, reply)), Err(TrySendError::Full(_)))
        });
        async move {
            match answer.await {
                Ok(reply) => C::answer(reply),
                Err(_) if is_overloaded => Err(ErrorCode::CoordinatorLoadInProgress.into()),
                // A driver that drops its state drops its replies; the client looks for it again.
                Err(_) => Err(ErrorCode::NotCoordinator.into()),
            }
        }
    }
}

fn home_of(group_id: &str, offsets: &Topic) -> PartitionId {
    PartitionId {
        topic: offsets.id,
        index: partition_for(group_id, offsets.partitions.len() as i32),
    }
}
