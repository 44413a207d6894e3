//! Producers: an idempotent one with several batches in flight, and one that never retries.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_broker::{Acks, Broker, Receipt};
use carril_wire::batch::BatchBuilder;
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId, ProducerId};
use tokio::time::{sleep, timeout};

use super::{Client, Target};
use crate::ledger::{Sender, Sighting};
use crate::machine::DAWN;
use crate::trace::{self, note, require};
use crate::{Cluster, Record};

const MAX_IN_FLIGHT: usize = 5;
/// About this many rounds share a producer id.
const ROUNDS_PER_ID: u32 = 40;

#[derive(Clone)]
struct Batch {
    records: Vec<Record>,
    bytes: Bytes,
}

type Outcome = Result<Offset, ErrorCode>;

/// One producer id's writes to one life of a partition.
struct Session {
    partition: PartitionId,
    id: ProducerId,
    /// Its serial is the next sequence number.
    sender: Sender,
    unacknowledged: VecDeque<Batch>,
    /// A log takes any sequence from a producer that it does not know, as Kafka's does. Were the
    /// first batch refused and the second taken, they would change places; so the first goes alone.
    window: usize,
}

pub(super) async fn produce_in_order(mut client: Client, target: Target) {
    loop {
        let is_last = client.is_ending();
        let id = producer_id(&mut client).await;
        let (partition, ..) = client.locate(target).await;
        let sender = client.cluster.ledger.lock().new_sender();
        let session = Session { partition, id, sender, unacknowledged: VecDeque::new(), window: 1 };
        if session.run(&mut client, target).await.is_some() && is_last {
            return;
        }
    }
}

/// Its records need not survive, but they move the watermark, and none may show up twice.
pub(super) async fn produce_carelessly(mut client: Client, target: Target) {
    while !client.is_ending() {
        client.pause(600).await;
        client.refresh();
        let Some((partition, _, leader)) = client.look_up(target) else { continue };
        let (patience, size) = (client.patience(), client.rng.usize(..200));
        _ = timeout(patience, client.cluster.write(leader, partition, Acks::Leader, size)).await;
    }
}

impl Cluster {
    /// Sends `node` one record with `size` bytes, once. An acknowledgement by all is binding.
    pub async fn write(&self, node: NodeId, id: PartitionId, acks: Acks, size: usize) -> Outcome {
        let record = self.ledger.lock().new_sender().record(size);
        let Batch { records, bytes } = Batch::of(vec![record], BatchBuilder::new());
        let work = async move |broker: Arc<Broker>| {
            acknowledgement(append(&broker, id, bytes, acks).await).await
        };
        let answer = self.request(node, Duration::MAX, work).await;
        let base = answer.unwrap_or(Err(ErrorCode::NetworkException))?;
        if acks == Acks::All {
            self.ledger.lock().witness(id, Sighting::Acknowledged, [base].into_iter().zip(records));
        }
        Ok(base)
    }
}

async fn producer_id(client: &mut Client) -> ProducerId {
    loop {
        let patience = client.patience();
        if let Some(node) = client.cluster.any_running()
            && let Some(Ok(id)) =
                client.cluster.request(node, patience, async |b| b.producer_id().await).await
        {
            client.cluster.ledger.lock().granted(id);
            return id;
        }
        client.back_off().await;
    }
}

impl Session {
    /// `None` if the partition was deleted or lost records, as it may, before all were acknowledged.
    async fn run(mut self, client: &mut Client, target: Target) -> Option<()> {
        loop {
            self.fill(&mut client.rng);
            while !self.unacknowledged.is_empty() {
                let (partition, _, leader) = client.locate(target).await;
                (partition == self.partition).then_some(())?;
                self.send(client, leader).await?;
            }
            if client.is_ending() || client.rng.u32(..ROUNDS_PER_ID) == 0 {
                return Some(());
            }
            client.pause(250).await;
        }
    }

    fn fill(&mut self, rng: &mut fastrand::Rng) {
        for _ in 0..rng.usize(1..=self.window) {
            let mut builder = BatchBuilder::new();
            builder.producer(self.id, 0, self.sender.serial as i32);
            let records = (0..rng.usize(1..=3)).map(|_| self.sender.record(rng.usize(..60)));
            self.unacknowledged.push_back(Batch::of(records.collect(), builder));
        }
    }

    async fn send(&mut self, client: &mut Client, leader: NodeId) -> Option<()> {
        let (partition, batches) = (self.partition, Vec::from(self.unacknowledged.clone()));
        let (cluster, patience) = (client.cluster.clone(), client.patience());
        let gap = Duration::from_millis(client.rng.u64(..4));
        let work = |broker| pipeline(cluster, broker, partition, batches, gap);
        let outcomes = client.cluster.request(leader, patience, work).await.unwrap_or_default();
        let done = outcomes.iter().take_while(|outcome| outcome.is_ok()).count();
        self.unacknowledged.drain(..done);
        if done > 0 {
            self.window = MAX_IN_FLIGHT;
        }
        if outcomes.first() == Some(&Err(ErrorCode::OutOfOrderSequenceNumber)) {
            return self.check_rejection(&client.cluster, leader);
        }
        if !self.unacknowledged.is_empty() {
            client.back_off().await;
        }
        Some(())
    }

    /// All before this batch was acknowledged, so only a deposed leader may miss it.
    fn check_rejection(&self, cluster: &Cluster, node: NodeId) -> Option<()> {
        let leader = cluster.image().partition(self.partition)?.leader;
        let name = cluster.ledger.lock().history(self.partition)?.name.clone();
        require!(
            leader != Some(node),
            AcknowledgedRecordIsNeverLost,
            "{name} on node {node} rejects the next sequence of producer {}",
            self.id
        );
        Some(())
    }
}

impl Batch {
    fn of(records: Vec<Record>, mut builder: BatchBuilder) -> Self {
        let now = DAWN + trace::elapsed();
        records.iter().for_each(|record| builder.push(now, Some(&record.key), Some(&record.value)));
        Self { records, bytes: builder.finish().to_bytes() }
    }
}

/// As on one connection: appends in order and goes on after an error, while the waits overlap.
async fn pipeline(
    cluster: Arc<Cluster>,
    broker: Arc<Broker>,
    partition: PartitionId,
    batches: Vec<Batch>,
    gap: Duration,
) -> Vec<Outcome> {
    let (mut receipts, mut outcomes) = (Vec::new(), Vec::new());
    for batch in &batches {
        receipts.push(append(&broker, partition, batch.bytes.clone(), Acks::All).await);
        sleep(gap).await;
    }
    for (receipt, batch) in receipts.into_iter().zip(batches) {
        let outcome = acknowledgement(receipt).await;
        if let Ok(base) = outcome {
            let offsets = (base.0..).map(Offset);
            let mut ledger = cluster.ledger.lock();
            ledger.witness(partition, Sighting::Acknowledged, offsets.zip(batch.records));
        }
        outcomes.push(outcome);
    }
    let (view, node) = (broker.view(), broker.me().id);
    let topic = view.image.topic(partition.topic).map_or("?", |topic| &topic.name);
    note!("produce to {topic}-{} on {node}: {outcomes:?}", partition.index);
    outcomes
}

async fn append(
    broker: &Broker,
    partition: PartitionId,
    bytes: Bytes,
    acks: Acks,
) -> Result<Receipt, ErrorCode> {
    let replica = broker.view().replica(partition)?.clone();
    replica.produce(bytes, acks).await.map_err(|refusal| refusal.code)
}

async fn acknowledgement(receipt: Result<Receipt, ErrorCode>) -> Outcome {
    let Receipt { base, pending, .. } = receipt?;
    if let Some(pending) = pending {
        pending.await?;
    }
    Ok(base)
}
