//! The running coordinators of one kind, and the way to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_controller::internal_topic;
use carril_wire::{ErrorCode, LeaderEpoch, Refusal};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use super::driver::{self, Asked, Core};
use crate::{Broker, View};

const MAX_QUEUED: usize = 16_384;

/// By partition index.
pub(crate) struct Pool<C: Core>(Mutex<BTreeMap<i32, Running<C>>>);

/// A driver ends when this is dropped.
struct Running<C: Core> {
    epoch: LeaderEpoch,
    inbox: mpsc::Sender<Asked<C>>,
}

impl<C: Core> Pool<C> {
    /// Queues `request` with the coordinator of partition `home` at once, and waits for the reply.
    pub fn ask(
        &self,
        home: Option<i32>,
        request: C::Request,
    ) -> impl Future<Output = C::Reply> + use<C> {
        let (reply, answer) = oneshot::channel();
        let running = self.0.lock();
        let sent =
            home.and_then(|home| running.get(&home)).map(|it| it.inbox.try_send((request, reply)));
        let code = match sent {
            Some(Err(TrySendError::Full(_))) => ErrorCode::CoordinatorLoadInProgress,
            // A driver that drops its state drops its replies; the client looks for it again.
            _ => ErrorCode::NotCoordinator,
        };
        async move { answer.await.unwrap_or_else(|_| C::refused(Refusal::from(code))) }
    }

    pub async fn ask_each(&self, request: impl Fn() -> C::Request) -> Vec<C::Reply> {
        let homes: Vec<_> = self.0.lock().keys().copied().collect();
        join_all(homes.into_iter().map(|home| self.ask(Some(home), request()))).await
    }

    pub(super) fn place(&self, broker: &Arc<Broker>, view: &View) {
        let Some(topic) = internal_topic(&view.image, C::TOPIC) else { return };
        let mut running = self.0.lock();
        for (id, _) in topic.each_partition() {
            let led =
                view.replica(id).ok().and_then(|replica| Some((replica, replica.led_epoch()?)));
            if running.get(&id.index).map(|it| it.epoch) == led.map(|(_, epoch)| epoch) {
                continue;
            }
            running.remove(&id.index);
            if let Some((replica, epoch)) = led {
                let (inbox, requests) = mpsc::channel(MAX_QUEUED);
                running.insert(id.index, Running { epoch, inbox });
                let since = view.image.version();
                let run = driver::run::<C>(broker.clone(), replica.clone(), epoch, since, requests);
                broker.tasks.on_data(id.index, run);
            }
        }
    }
}

impl<C: Core> Default for Pool<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
