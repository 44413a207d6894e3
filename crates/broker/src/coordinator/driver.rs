//! Drives one coordinator: apply at once, append the records, reply once they are committed.
//!
//! After a failed append the state is ahead of the log, so it is dropped and replayed.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use carril_wire::{ErrorCode, LeaderEpoch, Refusal};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::Journal;
use crate::{Broker, Replica, View};

/// Requests wait this long for a replay, and are then told to come back.
const QUICK_LOAD: Duration = Duration::from_millis(500);
/// Keeps a full disk or a missing replica from causing one replay after another.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// Requests that are waiting share a batch, up to this many or until the outbox is full.
const MAX_SHARED_REQUESTS: usize = 256;

pub(super) type Asked<C> = (<C as Core>::Request, oneshot::Sender<<C as Core>::Reply>);
type Inbox<C> = mpsc::Receiver<Asked<C>>;

/// A kind of coordinator, fitted to the driver. After any error it is dropped.
pub(crate) trait Core: Sized + Send + 'static {
    /// The internal topic that it keeps its state in.
    const TOPIC: &str;

    type Request: Send;
    type Reply: Send;
    /// A reply or another effect that must wait until the records before it are committed.
    type Held: Send;

    fn refused(refusal: Refusal) -> Self::Reply;

    /// Replays the journal.
    fn load(
        broker: Arc<Broker>,
        view: Arc<View>,
        journal: &mut Journal<Self::Held>,
    ) -> impl Future<Output = Result<Self, Refusal>> + Send;

    fn adopt(&mut self, view: Arc<View>);

    fn handle(
        &mut self,
        request: Self::Request,
        reply: oneshot::Sender<Self::Reply>,
        journal: &mut Journal<Self::Held>,
    ) -> impl Future<Output = Result<(), Refusal>> + Send;

    /// Waits for a deadline or other work of its own, and does it. Cancelling it loses nothing.
    fn work(&mut self) -> impl Future<Output = ()> + Send;

    /// Whether to flush before the next request.
    fn is_full(&self) -> bool;

    /// Gives the journal the records and the effects of the steps so far.
    fn flush(
        &mut self,
        journal: &mut Journal<Self::Held>,
    ) -> impl Future<Output = Result<(), Refusal>> + Send;

    fn release(&mut self, held: Self::Held);
}

/// Serves `inbox` until it closes, from metadata version `since` on.
pub(super) async fn run<C: Core>(
    broker: Arc<Broker>,
    replica: Arc<Replica>,
    epoch: LeaderEpoch,
    since: u64,
    mut inbox: Inbox<C>,
) {
    // An older image could lack a topic that the last coordinator knew.
    broker.reach(since).await;
    loop {
        let mut load = pin!(Driver::<C>::load(&broker, Journal::new(replica.clone(), epoch)));
        let loaded = match tokio::time::timeout(QUICK_LOAD, &mut load).await {
            Ok(loaded) => Some(loaded),
            Err(_) => {
                refusing::<C, _>(&mut inbox, ErrorCode::CoordinatorLoadInProgress, load).await
            }
        };
        let ended = match loaded {
            Some(Ok(driver)) => driver.serve(&broker, &mut inbox).await,
            Some(Err(refusal)) => Err(refusal),
            None => Ok(()),
        };
        let Err(cause) = ended else { return };
        if cause.code != ErrorCode::NotLeaderOrFollower {
            let partition = replica.id().index;
            tracing::warn!(topic = C::TOPIC, partition, %cause, "a coordinator starts over");
        }
        let pause = sleep(PAUSE_AFTER_FAILURE);
        if refusing::<C, _>(&mut inbox, ErrorCode::CoordinatorNotAvailable, pause).await.is_none() {
            return;
        }
    }
}

/// Refuses requests until `work` is done. `None` if the inbox closes first.
async fn refusing<C: Core, T>(
    inbox: &mut Inbox<C>,
    code: ErrorCode,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            done = &mut work => return Some(done),
            asked = inbox.recv() => drop(asked?.1.send(C::refused(code.into()))),
        }
    }
}

struct Driver<C: Core> {
    core: C,
    journal: Journal<C::Held>,
    view: Arc<View>,
}

impl<C: Core> Driver<C> {
    async fn load(broker: &Arc<Broker>, mut journal: Journal<C::Held>) -> Result<Self, Refusal> {
        let view = broker.view();
        let core = C::load(broker.clone(), view.clone(), &mut journal).await?;
        Ok(Self { core, journal, view })
    }

    async fn serve(mut self, broker: &Broker, inbox: &mut Inbox<C>) -> Result<(), Refusal> {
        loop {
            self.core.flush(&mut self.journal).await?;
            self.journal.freed().for_each(|held| self.core.release(held));
            tokio::select! {
                biased;
                commit = self.journal.commit(self.view.settings.offsets_commit_timeout) => commit?,
                view = broker.views.after(&self.view) => {
                    self.view = view.clone();
                    self.core.adopt(view);
                }
                () = self.core.work() => {}
                asked = inbox.recv() => match asked {
                    Some(asked) => self.take(asked, inbox).await?,
                    None => return Ok(()),
                },
            }
        }
    }

    async fn take(&mut self, first: Asked<C>, inbox: &mut Inbox<C>) -> Result<(), Refusal> {
        let waiting = std::iter::from_fn(|| inbox.try_recv().ok());
        for (request, reply) in std::iter::once(first).chain(waiting).take(MAX_SHARED_REQUESTS) {
            self.core.handle(request, reply, &mut self.journal).await?;
            if self.core.is_full() {
                break;
            }
        }
        Ok(())
    }
}
