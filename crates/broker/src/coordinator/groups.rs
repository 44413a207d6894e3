//! The group coordinator, fitted to the driver.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_groups::{Coordinator, EndTransaction, Outbox, Reply, Request, Ticket, TxnCommit};
use carril_metadata::{Image, OFFSETS_TOPIC};
use carril_wire::batch::{BatchBuilder, Marker};
use carril_wire::{Producer, Refusal};
use tokio::sync::oneshot::Sender;

use super::surroundings::{Surroundings, config};
use super::{Core, Journal, Stored};
use crate::{Broker, Dispatch, Permit, View};

type Answer = (Sender<Reply>, Reply);

pub(crate) enum Errand {
    Call(Request),
    Commit(TxnCommit, Producer, Option<Permit>),
    /// It is written here so that the core meets it at the same place as a replay will.
    Marker(Marker, Option<Dispatch>),
}

pub(crate) struct Groups {
    around: Surroundings,
    core: Coordinator,
    out: Outbox,
    /// The requests that the core has not answered yet.
    open: BTreeMap<Ticket, Sender<Reply>>,
    tickets: u64,
}

impl Core for Groups {
    const TOPIC: &str = OFFSETS_TOPIC;

    type Request = Errand;
    type Reply = Reply;
    type Held = Answer;

    fn refused(refusal: Refusal) -> Reply {
        Reply::Refused(refusal)
    }

    async fn load(
        broker: Arc<Broker>,
        view: Arc<View>,
        journal: &mut Journal<Answer>,
    ) -> Result<Self, Refusal> {
        let mut core = Coordinator::new(config(&view), broker.rng());
        let replay = journal.replay(|stored| match stored {
            Stored::Record { key, value, transaction: None } => core.replay(key, value),
            Stored::Record { key, value, transaction: Some(producer) } => {
                core.replay_pending(producer, key, value)
            }
            Stored::Marker(marker) => {
                core.replay_marker(end_of(marker));
                Ok(())
            }
        });
        replay.await?;
        broker.group_watch.stirred.notify_one();
        let (around, mut out) = (Surroundings { broker, view }, Outbox::default());
        core.loaded(around.broker.services.clock.steady(), &around, &mut out);
        Ok(Self { around, core, out, open: BTreeMap::new(), tickets: 0 })
    }

    fn adopt(&mut self, view: Arc<View>) {
        let earlier = std::mem::replace(&mut self.around.view, view);
        self.core.set_config(config(&self.around.view));
        if self.around.view.authorizer.generation() != earlier.authorizer.generation() {
            self.core.acls_changed();
        }
        let image = &self.around.view.image;
        let size = |image: &Image, id| image.topic(id).map(|topic| topic.partitions.len());
        let changed = image.changed_topics(&earlier.image);
        if changed.iter().any(|&id| image.topic(id).is_none()) {
            self.core.topics_changed(&self.around, &mut self.out);
        } else if changed.iter().any(|&id| size(image, id) != size(&earlier.image, id)) {
            self.core.partitions_added();
        }
    }

    async fn handle(
        &mut self,
        errand: Errand,
        reply: Sender<Reply>,
        journal: &mut Journal<Answer>,
    ) -> Result<(), Refusal> {
        match errand {
            Errand::Call(request) => self.call(request, reply),
            Errand::Commit(commit, producer, permit) => {
                self.flush(journal).await?;
                self.commit(commit, producer, permit, reply, journal).await?;
            }
            Errand::Marker(marker, dispatch) => {
                self.flush(journal).await?;
                match journal.mark(marker, dispatch).await {
                    Ok(true) => self.end(marker, reply),
                    // The producer's next transaction may have offsets pending by now.
                    Ok(false) => journal.hold([(reply, Reply::EndTransaction(()))]),
                    Err(refusal) => drop(reply.send(Reply::Refused(refusal))),
                }
            }
        }
        Ok(())
    }

    async fn work(&mut self) {
        let clock = &self.around.broker.services.clock;
        clock.sleep_until(self.core.deadline()).await;
        self.core.tick(clock.steady(), &self.around, &mut self.out);
    }

    fn is_full(&self) -> bool {
        self.out.is_full()
    }

    async fn flush(&mut self, journal: &mut Journal<Answer>) -> Result<(), Refusal> {
        // A lone replica has no rival, and must serve offsets on a full disk too.
        let partition = || self.around.view.image.partition(journal.partition());
        let has_rivals = || partition().is_none_or(|partition| partition.replicas.len() > 1);
        self.out.prove_leadership(has_rivals);
        journal.write(self.take_records()).await?;
        for (group, event) in self.out.rebalances.drain(..) {
            self.around.broker.note_rebalancing(&group, event);
        }
        let replies = self.out.replies.drain(..);
        journal.hold(replies.filter_map(|(ticket, it)| Some((self.open.remove(&ticket)?, it))));
        Ok(())
    }

    fn release(&mut self, (sender, reply): Answer) {
        drop(sender.send(reply));
    }
}

impl Groups {
    fn call(&mut self, request: Request, reply: Sender<Reply>) {
        self.tickets += 1;
        self.open.insert(Ticket(self.tickets), reply);
        let now = self.around.broker.services.clock.steady();
        self.core.handle(now, Ticket(self.tickets), request, &self.around, &mut self.out);
    }

    fn end(&mut self, marker: Marker, reply: Sender<Reply>) {
        self.call(end_of(marker).into(), reply);
        self.around.broker.services.meters.coordinator_wrote.notify_one();
    }

    /// A zombie is refused before the core sees it, or it would cost every group a replay.
    async fn commit(
        &mut self,
        commit: TxnCommit,
        producer: Producer,
        permit: Option<Permit>,
        reply: Sender<Reply>,
        journal: &mut Journal<Answer>,
    ) -> Result<(), Refusal> {
        if let Err(refusal) = journal.check_permit(producer, permit) {
            drop(reply.send(Reply::Refused(refusal)));
            return Ok(());
        }
        self.call(commit.into(), reply);
        journal.write_in(self.take_records(), producer, permit).await
    }

    fn take_records(&mut self) -> BatchBuilder {
        let (mut batch, services) = (BatchBuilder::new(), &self.around.broker.services);
        if !self.out.records.is_empty() {
            services.meters.coordinator_wrote.notify_one();
            self.around.broker.group_watch.stirred.notify_one();
        }
        let now = services.clock.wall();
        for record in self.out.records.drain(..) {
            batch.push(now, Some(&record.key), record.value.as_deref());
        }
        batch
    }
}

fn end_of(marker: Marker) -> EndTransaction {
    EndTransaction { producer: marker.producer.id, ending: marker.ending }
}
