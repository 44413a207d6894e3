//! A coordinator's partition: records go in, and replies come out once those are committed.
//!
//! Everything here holds for one leader epoch only, the one in which the state was replayed.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use carril_wire::batch::{BatchBuilder, batches};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Refusal};
use tokio::time::{Instant, timeout_at};

use crate::{Pending, Replica};

const REPLAY_CHUNK: usize = 1 << 20;

/// Holds replies of type `R` back until everything written before them is committed.
pub(super) struct Journal<R> {
    replica: Arc<Replica>,
    epoch: LeaderEpoch,
    /// The writes that are not committed yet, oldest first.
    uncommitted: VecDeque<Write<R>>,
}

struct Write<R> {
    pending: Pending,
    began: Instant,
    replies: Vec<R>,
}

impl<R> Journal<R> {
    /// Shows every record to `replay`, committed or not: this leader will commit them all, and
    /// until it has, replies wait.
    pub async fn open(
        replica: Arc<Replica>,
        epoch: LeaderEpoch,
        mut replay: impl FnMut(Offset, &[u8], Option<&[u8]>),
    ) -> Result<Self, Refusal> {
        let mut from = replica.stats().start;
        while let Some(chunk) = replica.read_as_leader(epoch, from, REPLAY_CHUNK).await? {
            for batch in batches(&chunk.bytes) {
                let batch = batch.ok().filter(|batch| batch.has_valid_crc());
                batch.ok_or(ErrorCode::CorruptMessage)?.for_each_record(usize::MAX, |record| {
                    replay(record.offset, record.key.unwrap_or_default(), record.value);
                    ControlFlow::Continue(())
                })?;
            }
            from = chunk.next;
            tokio::task::yield_now().await;
        }
        let pending = replica.commit_of_log(epoch)?;
        let mut journal = Self { replica, epoch, uncommitted: VecDeque::new() };
        journal.track(pending);
        Ok(journal)
    }

    /// Appends `batch`, whole or not at all.
    pub async fn write(&mut self, batch: BatchBuilder) -> Result<(), Refusal> {
        if !batch.is_empty() {
            let receipt = self.replica.append_in(self.epoch, batch.finish(), None).await?;
            self.track(receipt.pending);
        }
        Ok(())
    }

    /// Gives back the replies that can leave at once, and keeps them otherwise.
    pub fn hold(&mut self, mut replies: Vec<R>) -> Vec<R> {
        if let Some(last) = self.uncommitted.back_mut() {
            last.replies.append(&mut replies);
        }
        replies
    }

    /// The replies that the next commit frees. It never ends while nothing is outstanding, and
    /// cancelling it loses nothing.
    pub async fn committed(&mut self, patience: Duration) -> Result<Vec<R>, Refusal> {
        let Some(oldest) = self.uncommitted.front_mut() else {
            return std::future::pending().await;
        };
        let outcome = timeout_at(oldest.began + patience, &mut oldest.pending).await;
        outcome.unwrap_or(Err(ErrorCode::RequestTimedOut))?;
        Ok(self.uncommitted.pop_front().map(|write| write.replies).unwrap_or_default())
    }

    fn track(&mut self, pending: Option<Pending>) {
        let write = |pending| Write { pending, began: Instant::now(), replies: Vec::new() };
        self.uncommitted.extend(pending.map(write));
    }
}
