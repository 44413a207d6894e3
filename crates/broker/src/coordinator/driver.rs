//! Drives one group coordinator: apply at once, append the records, reply once they are committed.
//!
//! After a failed append the state is ahead of the log, so it is dropped and replayed.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use carril_groups::{Coordinator, Outbox, Reply, Ticket};
use carril_metadata::Image;
use carril_wire::batch::BatchBuilder;
use carril_wire::{ErrorCode, LeaderEpoch, Refusal};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::Asked;
use super::journal::Journal;
use super::surroundings::{Surroundings, config};
use crate::{Broker, Replica, View};

/// Requests wait this long for a replay, and are then told to come back.
const QUICK_LOAD: Duration = Duration::from_millis(500);
/// Keeps a full disk or a missing replica from causing one replay after another.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// Requests that are waiting share a batch, up to this many or until the outbox is full.
const MAX_SHARED_REQUESTS: usize = 256;

type Inbox = mpsc::Receiver<Asked>;
type Answer = (oneshot::Sender<Reply>, Reply);

/// Serves `inbox` until it closes, from metadata version `since` on.
pub(super) async fn run(
    broker: Arc<Broker>,
    replica: Arc<Replica>,
    epoch: LeaderEpoch,
    since: u64,
    mut inbox: Inbox,
) {
    // An older image could lack a topic whose offsets the last coordinator took.
    broker.reach(since).await;
    loop {
        let mut load = pin!(Driver::load(&broker, &replica, epoch));
        let loaded = match tokio::time::timeout(QUICK_LOAD, &mut load).await {
            Ok(loaded) => Some(loaded),
            Err(_) => refusing(&mut inbox, ErrorCode::CoordinatorLoadInProgress, load).await,
        };
        let ended = match loaded {
            Some(Ok(driver)) => driver.serve(&mut inbox).await,
            Some(Err(refusal)) => Err(refusal),
            None => Ok(()),
        };
        let Err(cause) = ended else { return };
        if cause.code != ErrorCode::NotLeaderOrFollower {
            tracing::warn!(partition = replica.id().index, %cause, "a group coordinator starts over");
        }
        let pause = sleep(PAUSE_AFTER_FAILURE);
        if refusing(&mut inbox, ErrorCode::CoordinatorNotAvailable, pause).await.is_none() {
            return;
        }
    }
}

/// Refuses requests until `work` is done. `None` if the inbox closes first.
async fn refusing<T>(
    inbox: &mut Inbox,
    code: ErrorCode,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            done = &mut work => return Some(done),
            asked = inbox.recv() => drop(asked?.1.send(Reply::Refused(code.into()))),
        }
    }
}

struct Driver<'a> {
    broker: &'a Broker,
    around: Surroundings<'a>,
    core: Coordinator,
    journal: Journal<Answer>,
    out: Outbox,
    /// The requests that the core has not answered yet.
    open: BTreeMap<Ticket, oneshot::Sender<Reply>>,
    tickets: u64,
}

impl<'a> Driver<'a> {
    async fn load(
        broker: &'a Broker,
        replica: &Arc<Replica>,
        epoch: LeaderEpoch,
    ) -> Result<Self, Refusal> {
        let mut core = Coordinator::new(config(&broker.view()), broker.rng());
        let journal = Journal::open(replica.clone(), epoch, |offset, key, value| {
            if let Err(error) = core.replay(key, value) {
                tracing::error!(partition = replica.id().index, %offset, %error, "skipped a group record");
            }
        });
        let (journal, view, mut out) = (journal.await?, broker.view(), Outbox::default());
        core.set_config(config(&view));
        let around = Surroundings { startup: &broker.startup, view };
        core.loaded(broker.services.clock.steady(), &around, &mut out);
        Ok(Self { broker, around, core, journal, out, open: BTreeMap::new(), tickets: 0 })
    }

    async fn serve(mut self, inbox: &mut Inbox) -> Result<(), Refusal> {
        let clock = &self.broker.services.clock;
        loop {
            self.flush().await?;
            tokio::select! {
                biased;
                freed = self.journal.committed(self.around.view.settings.offsets_commit_timeout) => send(freed?),
                view = self.broker.views.after(&self.around.view) => self.adopt(view),
                () = clock.sleep_until(self.core.deadline()) => {
                    self.core.tick(clock.steady(), &self.around, &mut self.out);
                }
                asked = inbox.recv() => match asked {
                    Some(asked) => self.take(asked, inbox),
                    None => return Ok(()),
                },
            }
        }
    }

    fn adopt(&mut self, view: Arc<View>) {
        let earlier = std::mem::replace(&mut self.around.view, view);
        self.core.set_config(config(&self.around.view));
        let image = &self.around.view.image;
        let size = |image: &Image, id| image.topic(id).map(|topic| topic.partitions.len());
        let changed = image.changed_topics(&earlier.image);
        if changed.iter().any(|&id| image.topic(id).is_none()) {
            self.core.topics_changed(&self.around, &mut self.out);
        } else if changed.iter().any(|&id| size(image, id) != size(&earlier.image, id)) {
            self.core.partitions_added();
        }
    }

    fn take(&mut self, first: Asked, inbox: &mut Inbox) {
        let now = self.broker.services.clock.steady();
        let waiting = std::iter::from_fn(|| inbox.try_recv().ok());
        for (request, reply) in std::iter::once(first).chain(waiting).take(MAX_SHARED_REQUESTS) {
            self.tickets += 1;
            self.open.insert(Ticket(self.tickets), reply);
            self.core.handle(now, Ticket(self.tickets), request, &self.around, &mut self.out);
            if self.out.is_full() {
                break;
            }
        }
    }

    async fn flush(&mut self) -> Result<(), Refusal> {
        let (mut batch, now) = (BatchBuilder::new(), self.broker.services.clock.wall());
        for record in self.out.records.drain(..) {
            batch.push(now, Some(&record.key), record.value.as_deref());
        }
        self.journal.write(batch).await?;
        let replies = self.out.replies.drain(..);
        let answers =
            replies.filter_map(|(ticket, reply)| Some((self.open.remove(&ticket)?, reply)));
        send(self.journal.hold(answers.collect()));
        Ok(())
    }
}

fn send(answers: Vec<Answer>) {
    answers.into_iter().for_each(|(sender, reply)| drop(sender.send(reply)));
}
