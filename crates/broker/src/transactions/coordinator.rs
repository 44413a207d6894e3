//! The transaction coordinator, fitted to the driver.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use carril_metadata::TRANSACTIONS_TOPIC;
use carril_transactions::{Cluster, Config, Coordinator, Decided, Outbox, Replay, Reply, Request};
use carril_wire::batch::{BatchBuilder, Ending};
use carril_wire::{ProducerId, Refusal, TopicId};
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::oneshot::Sender;

use super::markers::Delivery;
use crate::coordinator::{Core, Journal, Stored};
use crate::{Broker, View};

pub(crate) enum Effect {
    Reply(Sender<Reply>, Reply),
    /// Markers that went out before their decision was committed could be contradicted by the next
    /// coordinator.
    Markers(Delivery),
}

pub(crate) struct Transactors {
    broker: Arc<Broker>,
    core: Coordinator<Sender<Reply>>,
    out: Outbox<Sender<Reply>>,
    /// At most one for each transactional id.
    deliveries: FuturesUnordered<BoxFuture<'static, Decided>>,
}

impl Core for Transactors {
    const TOPIC: &str = TRANSACTIONS_TOPIC;

    type Request = Request;
    type Reply = Reply;
    type Held = Effect;

    fn refused(refusal: Refusal) -> Reply {
        Reply::Refused(refusal)
    }

    async fn load(
        broker: Arc<Broker>,
        view: Arc<View>,
        journal: &mut Journal<Effect>,
    ) -> Result<Self, Refusal> {
        let (mut replay, around) = (Replay::default(), Surroundings::of(&broker));
        let replaying = journal.replay(|stored| match stored {
            Stored::Record { key, value, .. } => replay.apply(key, value, &around),
            Stored::Marker(_) => Ok(()),
        });
        replaying.await?;
        let mut out = Outbox::default();
        let core =
            Coordinator::load(replay, config(&view), broker.services.clock.steady(), &mut out);
        Ok(Self { broker, core, out, deliveries: FuturesUnordered::new() })
    }

    fn adopt(&mut self, view: Arc<View>) {
        self.core.set_config(config(&view));
    }

    async fn handle(
        &mut self,
        request: Request,
        reply: Sender<Reply>,
        _: &mut Journal<Effect>,
    ) -> Result<(), Refusal> {
        let (now, around) = (self.broker.services.clock.steady(), Surroundings::of(&self.broker));
        self.core.handle(now, reply, request, &around, &mut self.out);
        Ok(())
    }

    async fn work(&mut self) {
        let clock = &self.broker.services.clock;
        tokio::select! {
            biased;
            Some(decided) = self.deliveries.next() => self.complete(&decided),
            () = clock.sleep_until(self.core.deadline()) => {
                self.core.tick(clock.steady(), &Surroundings::of(&self.broker), &mut self.out);
            }
        }
    }

    fn is_full(&self) -> bool {
        self.out.is_full()
    }

    async fn flush(&mut self, journal: &mut Journal<Effect>) -> Result<(), Refusal> {
        let (mut batch, now) = (BatchBuilder::new(), self.broker.services.clock.wall());
        self.out.prove_leadership();
        for record in self.out.records.drain(..) {
            batch.push(now, Some(&record.key), record.value.as_deref());
        }
        journal.write(batch).await?;
        self.report_timeouts();
        let (coordinator_epoch, serial) = (journal.epoch().0, journal.end().0);
        let delivery = |decided| Effect::Markers(Delivery { decided, coordinator_epoch, serial });
        journal.hold(self.out.decided.drain(..).map(delivery));
        journal
            .hold(self.out.replies.drain(..).map(|(sender, reply)| Effect::Reply(sender, reply)));
        Ok(())
    }

    fn release(&mut self, effect: Effect) {
        match effect {
            Effect::Reply(sender, reply) => drop(sender.send(reply)),
            Effect::Markers(delivery) => {
                self.deliveries.push(Box::pin(delivery.run(self.broker.clone())));
            }
        }
    }
}

impl Transactors {
    fn complete(&mut self, decided: &Decided) {
        let (now, around) = (self.broker.services.clock.steady(), Surroundings::of(&self.broker));
        self.core.marked(now, &decided.transactional_id, &around, &mut self.out);
        let counter = match decided.ending {
            Ending::Commit => &self.broker.transactions.commits,
            Ending::Abort => &self.broker.transactions.aborts,
        };
        counter.fetch_add(1, Relaxed);
    }

    fn report_timeouts(&mut self) {
        for transactional_id in self.out.timed_out.drain(..) {
            self.broker.transactions.timeouts.fetch_add(1, Relaxed);
            tracing::info!(?transactional_id, "aborting a transaction that has timed out");
        }
    }
}

/// Made anew for each step, so that it has every topic that the step's request can name.
struct Surroundings<'a> {
    broker: &'a Broker,
    view: Arc<View>,
}

impl<'a> Surroundings<'a> {
    fn of(broker: &'a Broker) -> Self {
        Self { broker, view: broker.view() }
    }
}

impl Cluster for Surroundings<'_> {
    fn topic_id(&self, name: &str) -> Option<TopicId> {
        self.view.image.topic_named(name).map(|topic| topic.id)
    }

    fn topic_name(&self, topic: TopicId) -> Option<&str> {
        self.view.image.topic(topic).map(|topic| &*topic.name)
    }

    fn fresh_producer_id(&self) -> Option<ProducerId> {
        self.broker.producer_id_at_hand()
    }
}

fn config(view: &View) -> Config {
    Config {
        max_timeout: view.settings.transaction_max_timeout,
        id_expiration: view.settings.transactional_id_expiration,
        max_ids: view.share_of(TRANSACTIONS_TOPIC, view.settings.max_transactional_ids),
    }
}
