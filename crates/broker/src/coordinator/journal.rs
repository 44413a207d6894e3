//! A coordinator's partition: records go in, and their effects come out once they are committed.
//!
//! Everything here holds for one leader epoch only, the one in which the state was replayed.

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use carril_wire::batch::{Batch, BatchBuilder, Marker, batches};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, PartitionId, Producer, ProducerId, Refusal};
use tokio::time::{Instant, timeout_at};

use crate::{Dispatch, Pending, Permit, Replica};

const REPLAY_CHUNK: usize = 1 << 20;

/// Holds effects of type `H` back until everything written before them is committed.
pub(crate) struct Journal<H> {
    replica: Arc<Replica>,
    epoch: LeaderEpoch,
    /// After the last batch of records.
    end: Offset,
    /// The writes that are not committed yet, oldest first.
    uncommitted: VecDeque<Write<H>>,
    freed: Vec<H>,
}

struct Write<H> {
    pending: Pending,
    began: Instant,
    held: Vec<H>,
}

/// What a replay shows.
pub(crate) enum Stored<'a> {
    Record { key: &'a [u8], value: Option<&'a [u8]>, transaction: Option<ProducerId> },
    Marker(Marker),
}

impl<H> Journal<H> {
    pub(super) fn new(replica: Arc<Replica>, epoch: LeaderEpoch) -> Self {
        let end = replica.log_start();
        Self { replica, epoch, end, uncommitted: VecDeque::new(), freed: Vec::new() }
    }

    pub fn partition(&self) -> PartitionId {
        self.replica.id()
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    /// It rises with every batch of records, and never falls within the epoch.
    pub fn end(&self) -> Offset {
        self.end
    }

    /// Shows all of the log to `apply`, committed or not: this leader will commit it all, and until
    /// it has, effects wait. Compaction may have left gaps, and batches without records.
    pub async fn replay<E: Display>(
        &mut self,
        mut apply: impl FnMut(Stored) -> Result<(), E>,
    ) -> Result<(), Refusal> {
        while let Some(chunk) =
            self.replica.read_as_leader(self.epoch, self.end, REPLAY_CHUNK).await?
        {
            for batch in batches(&chunk.bytes) {
                let batch = batch.ok().filter(|batch| batch.has_valid_crc());
                self.replay_batch(batch.ok_or(ErrorCode::CorruptMessage)?, &mut apply)?;
            }
            self.end = chunk.next;
            tokio::task::yield_now().await;
        }
        self.track(self.replica.commit_of_log(self.epoch)?);
        Ok(())
    }

    /// Appends `batch`, whole or not at all.
    pub async fn write(&mut self, batch: BatchBuilder) -> Result<(), Refusal> {
        self.append(batch, None).await
    }

    /// Whether [`write_in`](Self::write_in) would be let through now.
    pub fn check_permit(&self, producer: Producer, permit: Option<Permit>) -> Result<(), Refusal> {
        self.replica.check_permit(super::calls::unsequenced(producer), permit)
    }

    /// Appends `batch` to the producer's transaction.
    pub async fn write_in(
        &mut self,
        mut batch: BatchBuilder,
        producer: Producer,
        permit: Option<Permit>,
    ) -> Result<(), Refusal> {
        batch.in_transaction_of(producer);
        self.append(batch, permit).await
    }

    /// Whether the marker was written now, and not before. After an error nothing was written.
    pub async fn mark(&mut self, marker: Marker, sent: Option<Dispatch>) -> Result<bool, Refusal> {
        if sent.is_some_and(|sent| sent.leader_epoch != self.epoch) {
            return Err(ErrorCode::NotLeaderOrFollower.into());
        }
        let receipt = self.replica.write_marker(self.epoch, marker, sent).await?;
        self.track(receipt.pending);
        Ok(receipt.is_new)
    }

    pub fn hold(&mut self, effects: impl IntoIterator<Item = H>) {
        self.uncommitted.back_mut().map_or(&mut self.freed, |last| &mut last.held).extend(effects);
    }

    /// Takes the effects that have nothing left to wait for.
    pub(super) fn freed(&mut self) -> impl Iterator<Item = H> {
        self.freed.drain(..)
    }

    /// Waits for the next commit. It never ends while nothing is outstanding, and cancelling it
    /// loses nothing.
    pub(super) async fn commit(&mut self, patience: Duration) -> Result<(), Refusal> {
        let Some(oldest) = self.uncommitted.front_mut() else {
            return std::future::pending().await;
        };
        let outcome = timeout_at(oldest.began + patience, &mut oldest.pending).await;
        outcome.unwrap_or(Err(ErrorCode::RequestTimedOut))?;
        self.freed.extend(self.uncommitted.pop_front().into_iter().flat_map(|write| write.held));
        Ok(())
    }

    fn replay_batch<E: Display>(
        &self,
        batch: Batch,
        apply: &mut impl FnMut(Stored) -> Result<(), E>,
    ) -> Result<(), Refusal> {
        let header = batch.header();
        let mut show = |offset: Offset, stored: Stored| {
            if let Err(error) = apply(stored) {
                let (topic, partition) = (&**self.replica.topic(), self.replica.id().index);
                tracing::error!(topic, partition, %offset, %error, "skipped a record");
            }
        };
        if let Some(marker) = batch.marker() {
            show(header.base_offset(), Stored::Marker(marker));
        } else if !header.is_control() {
            let transaction =
                header.producer().filter(|_| header.is_transactional()).map(|it| it.id);
            batch.for_each_record(usize::MAX, |record| {
                let (key, value) = (record.key.unwrap_or_default(), record.value);
                show(record.offset, Stored::Record { key, value, transaction });
                ControlFlow::Continue(())
            })?;
        }
        Ok(())
    }

    async fn append(&mut self, batch: BatchBuilder, permit: Option<Permit>) -> Result<(), Refusal> {
        if !batch.is_empty() {
            let batch = batch.finish();
            let count = batch.header().record_count();
            let receipt = self.replica.append_in(self.epoch, batch, permit).await?;
            self.end = Offset(receipt.base.0 + i64::from(count));
            self.track(receipt.pending);
        }
        Ok(())
    }

    fn track(&mut self, pending: Option<Pending>) {
        let write = |pending| Write { pending, began: Instant::now(), held: Vec::new() };
        self.uncommitted.extend(pending.map(write));
    }
}
