//! A transactional producer. It commits, aborts, stalls, writes too late and is fenced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_broker::{Acks, Broker};
use carril_groups::{Position, TxnCommit};
use carril_transactions::{AddPartitions, Dialect, End, Init};
use carril_wire::batch::{BatchBuilder, Ending, Header};
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId, Producer, Refusal};
use tokio::time::sleep;

use super::book::{Fate, Tag, Write};
use super::{SOURCE, TABLE, WITNESS};
use crate::clients::{Client, Target};
use crate::machine::DAWN;
use crate::trace::{self, note};

const TIMEOUT: Duration = Duration::from_secs(3);

/// Who a producer is.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    /// Names its keys and its group.
    pub name: &'static str,
    /// One that is not its name is another producer's, so the two fence each other.
    pub transactional_id: &'static str,
}

/// Where a request goes.
#[derive(Clone, Copy)]
enum Addressee {
    Coordinator,
    Group,
    Leader(Target),
}

struct Transactor {
    client: Client,
    part: Part,
    dialect: Dialect,
    producer: Option<Producer>,
    sequences: BTreeMap<PartitionId, i32>,
    /// Keys of the table that it has written once, and will delete once.
    doomed: Vec<String>,
    /// How many attempts at the last request may have been carried out.
    attempts: u32,
}

/// Ends after one more commit, or at once if it is there to fence another.
pub(crate) async fn transact(mut client: Client, part: Part) {
    let dialect = if client.rng.bool() { Dialect::V1 } else { Dialect::V2 };
    let (sequences, doomed) = Default::default();
    let mut me =
        Transactor { client, part, dialect, producer: None, sequences, doomed, attempts: 0 };
    let is_intruder = part.name != part.transactional_id;
    loop {
        if is_intruder {
            me.client.pause(8000).await;
        }
        if is_intruder && me.client.is_ending() || me.work().await.is_some() {
            return;
        }
        me.client.back_off().await;
    }
}

impl Transactor {
    /// One epoch's worth of transactions. `None` if it has to start anew.
    async fn work(&mut self) -> Option<()> {
        let (transactional_id, current) = (self.id(), self.producer.take());
        let init = Init { transactional_id, timeout: TIMEOUT, current };
        let producer = self.coordinate(init).await.ok()?;
        self.become_producer(producer);
        loop {
            let (is_last, number) = (self.client.is_ending(), self.book(|book| book.begin()));
            if self.transaction(number).await? == Ending::Commit && is_last {
                return Some(());
            }
            self.client.pause(300).await;
        }
    }

    async fn transaction(&mut self, number: u32) -> Option<Ending> {
        if self.fill(number).await.is_none() {
            // A write that is still on its way now races with the marker.
            self.end(Ending::Abort).await.ok()?;
            self.client.pause(500).await;
            return None;
        }
        match self.client.rng.u32(..20) {
            0..4 => self.abort(number).await,
            4 if !self.client.is_ending() => {
                sleep(TIMEOUT - Duration::from_millis(self.client.rng.u64(..100))).await;
                self.commit(number).await
            }
            _ => self.commit(number).await,
        }
    }

    async fn fill(&mut self, number: u32) -> Option<()> {
        for place in 0..self.client.rng.u8(2..7) {
            let write = self.draw_write(Tag(number, place));
            self.book(|book| book.entry(number).writes.push(write.clone()));
            self.write(&write).await?;
        }
        if self.client.rng.bool() { self.send_offset(number).await } else { Some(()) }
    }

    fn draw_write(&mut self, tag: Tag) -> Write {
        let (rng, name) = (&mut self.client.rng, self.part.name);
        let write = |topic, index, key| Write { topic, index, key, tag: Some(tag) };
        match rng.u32(..10) {
            _ if tag.1 == 0 => write(WITNESS, 0, name.into()),
            0..4 => write(SOURCE.0, 0, "hot".into()),
            4..6 => write(SOURCE.0, rng.i32(0..SOURCE.1), format!("k{}", rng.u32(..5))),
            6 => write(TABLE, 0, format!("{name}-{}", rng.u32(..3))),
            7 | 8 if self.doomed.len() > 3 => {
                Write { tag: None, ..write(TABLE, 0, self.doomed.remove(0)) }
            }
            _ => {
                let key = format!("{name}-{}-{}", tag.0, tag.1);
                self.doomed.push(key.clone());
                write(TABLE, 0, key)
            }
        }
    }

    async fn commit(&mut self, number: u32) -> Option<Ending> {
        self.book(|book| book.set_fate(number, Fate::Unknown));
        let outcome = self.end(Ending::Commit).await;
        let fate = match outcome {
            Ok(()) => Fate::Committed,
            Err(code) if is_final(code) && self.attempts == 1 => Fate::Void,
            Err(_) => Fate::Unknown,
        };
        note!("transaction {number} of {} is {fate:?}: {outcome:?}", self.part.name);
        self.book(|book| book.set_fate(number, fate));
        outcome.ok().map(|()| Ending::Commit)
    }

    /// Sometimes a write of the transaction arrives after its end.
    async fn abort(&mut self, number: u32) -> Option<Ending> {
        let late =
            Write { topic: WITNESS, index: 0, key: "late".into(), tag: Some(Tag(number, 0)) };
        let (id, batch) = self.batch(&late).await?;
        self.end(Ending::Abort).await.ok()?;
        if self.client.rng.bool() {
            // An older client's write may join the aborted transaction until its marker is there.
            self.produce(&late, id, batch).await.err().filter(|code| is_final(*code))?;
            (self.attempts == 1).then_some(())?;
        }
        Some(Ending::Abort)
    }

    async fn end(&mut self, ending: Ending) -> Result<(), ErrorCode> {
        let producer = self.producer.ok_or(ErrorCode::ProducerFenced)?;
        let end = End { transactional_id: self.id(), producer, ending, dialect: self.dialect };
        self.coordinate(end).await.map(|next| self.become_producer(next))
    }

    async fn write(&mut self, write: &Write) -> Option<()> {
        let (id, batch) = self.batch(write).await?;
        if self.dialect == Dialect::V1 {
            let (transactional_id, producer) = (self.id(), self.producer?);
            self.coordinate(AddPartitions { transactional_id, producer, partitions: vec![id] })
                .await
                .ok()?;
        }
        self.produce(write, id, batch).await.ok()?;
        *self.sequences.entry(id).or_default() += 1;
        Some(())
    }

    async fn batch(&mut self, write: &Write) -> Option<(PartitionId, Bytes)> {
        let (id, ..) = self.client.locate(write.target()).await;
        let (mut builder, producer) = (BatchBuilder::new(), self.producer?);
        builder.producer(
            producer.id,
            producer.epoch,
            self.sequences.get(&id).map_or(0, |next| *next),
        );
        builder.transactional();
        let value = write.tag.map(Tag::to_bytes);
        builder.push(DAWN + trace::elapsed(), Some(write.key.as_bytes()), value.as_deref());
        Some((id, builder.finish().to_bytes()))
    }

    async fn produce(
        &mut self,
        write: &Write,
        id: PartitionId,
        batch: Bytes,
    ) -> Result<(), ErrorCode> {
        let (name, dialect) = (self.part.transactional_id, self.dialect);
        let work = |broker| produce(broker, name, dialect, id, batch.clone());
        self.insist(Addressee::Leader(write.target()), work).await
    }

    async fn send_offset(&mut self, number: u32) -> Option<()> {
        let (Part { name, transactional_id }, dialect) = (self.part, self.dialect);
        let producer = self.producer?;
        self.book(|book| book.entry(number).group = Some(name.into()));
        if dialect == Dialect::V1 {
            let add = |broker: Arc<Broker>| async move {
                broker.add_offsets(transactional_id.into(), producer, name).await
            };
            self.insist(Addressee::Coordinator, add).await.ok()?;
        }
        let commit = |broker: Arc<Broker>| async move {
            let commit = offset_commit(name, producer, number);
            let answer =
                broker.commit_in_transaction(transactional_id, dialect, producer.epoch, commit);
            Ok(answer.await?[WITNESS][&0]?)
        };
        self.insist(Addressee::Group, commit).await.ok()
    }

    async fn coordinate<C>(&mut self, call: C) -> Result<C::Answer, ErrorCode>
    where
        C: carril_transactions::Call<Answer: Send + 'static> + Clone + Send + 'static,
    {
        let work = |broker: Arc<Broker>| {
            let call = call.clone();
            async move { broker.transaction(call).await }
        };
        self.insist(Addressee::Coordinator, work).await
    }

    /// Repeats a request until it has a final answer, or the client loses its patience.
    async fn insist<T, F>(
        &mut self,
        to: Addressee,
        work: impl Fn(Arc<Broker>) -> F,
    ) -> Result<T, ErrorCode>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Refusal>> + Send + 'static,
    {
        self.attempts = 0;
        for _ in 0..self.client.rng.u32(1..12) {
            if let Some(node) = self.find(to).await {
                let patience = self.client.patience();
                self.attempts += 1;
                match self.client.cluster.request(node, patience, &work).await {
                    Some(Ok(answer)) => return Ok(answer),
                    Some(Err(refusal)) if is_final(refusal.code) => return Err(refusal.code),
                    _ => {}
                }
            }
            self.client.back_off().await;
        }
        Err(ErrorCode::RequestTimedOut)
    }

    async fn find(&mut self, to: Addressee) -> Option<NodeId> {
        let (Part { name, transactional_id }, patience) = (self.part, self.client.patience());
        let ask = async move |broker: Arc<Broker>| match to {
            Addressee::Group => broker.find_coordinator(name).await,
            _ => broker.find_transaction_coordinator(transactional_id).await,
        };
        match to {
            Addressee::Leader(target) => Some(self.client.locate(target).await.2),
            _ => self
                .client
                .cluster
                .request(self.client.cluster.any_running()?, patience, ask)
                .await?
                .ok(),
        }
    }

    fn become_producer(&mut self, producer: Producer) {
        if self.producer.replace(producer) != Some(producer) {
            self.sequences.clear();
        }
    }

    fn id(&self) -> String {
        self.part.transactional_id.into()
    }

    fn book<T>(&self, write: impl FnOnce(&mut super::Book) -> T) -> T {
        write(&mut self.client.cluster.ledger.lock().book)
    }
}

impl Write {
    fn target(&self) -> Target {
        Target { topic: self.topic, index: self.index }
    }
}

/// As the Produce API does it.
async fn produce(
    broker: Arc<Broker>,
    transactional_id: &str,
    dialect: Dialect,
    id: PartitionId,
    batch: Bytes,
) -> Result<(), Refusal> {
    let replica = broker.view().replica(id)?.clone();
    let sequenced = Header::parse(&batch)?.producer().expect("the batch has a producer");
    let permit = broker
        .enlist(transactional_id, dialect, &[(replica.clone(), sequenced)])
        .await
        .remove(0)?;
    match replica.produce_with(batch, Acks::All, permit).await?.pending {
        Some(commit) => Ok(commit.await?),
        None => Ok(()),
    }
}

fn offset_commit(group: &str, producer: Producer, number: u32) -> TxnCommit {
    let position =
        Position { offset: Offset(number.into()), leader_epoch: None, metadata: String::new() };
    TxnCommit {
        group_id: group.into(),
        producer: producer.id,
        member: Default::default(),
        generation: -1,
        offsets: [(WITNESS.to_owned(), [(0, position)].into())].into(),
    }
}

/// The codes after which a client does not try again.
fn is_final(code: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(
        code,
        ProducerFenced
            | InvalidProducerEpoch
            | InvalidProducerIdMapping
            | InvalidTxnState
            | TransactionAbortable
            | OutOfOrderSequenceNumber
    )
}
