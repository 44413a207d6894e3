//! Keeps a worker's progress where its successor finds it.
//!
//! The route's group has it to the second, and shows it to lag tools, but anyone can change or
//! delete a group. The floor in the metadata is older, and is the route's alone.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_controller::Amendment;
use carril_metadata::{Checkpoint, Feed};
use carril_router::note;
use carril_wire::{ErrorCode, Refusal};
use tokio::time::{Instant, sleep, sleep_until};

use super::offsets::Noted;
use super::worker::{Alarm, Job};
use crate::backoff::Backoff;

const COMMIT_REST: Duration = Duration::from_secs(1);
/// The coordinator may be failing over too, and is likely back sooner than a replay from the floor
/// would end.
const RECALL_PATIENCE: Duration = Duration::from_secs(2);
/// Bounds a replay when the group is of no use.
const FLOOR_INTERVAL: Duration = Duration::from_mins(5);
const FLOOR_REST: Duration = Duration::from_secs(2);

impl Job<'_> {
    /// The worker's own progress, or else the checkpoint that an earlier one left in the group.
    pub async fn recall(self) -> Result<Option<Checkpoint>, Refusal> {
        if let Some(own) = &*self.worker.progress.get() {
            return Ok(Some(own.clone()));
        }
        let (deadline, mut backoff) = (Instant::now() + RECALL_PATIENCE, Backoff::default());
        loop {
            match self.fetch().await {
                Err(_) if Instant::now() < deadline => backoff.wait().await,
                outcome => return outcome,
            }
        }
    }

    async fn fetch(self) -> Result<Option<Checkpoint>, Refusal> {
        let (route, index) = (self.orders().await.route, self.worker.index());
        let mut found =
            self.broker.fetch_noted(route.group(), &route.source.name, Some(index)).await?;
        let found = found.remove(&index);
        Ok(found.and_then(|at| note::read(route.target.id, index, at.offset, &at.note)))
    }

    pub async fn keep_group(self) {
        let mut committed = None;
        loop {
            let progress = self.worker.progress.wait_for(|now| **now != committed).await;
            if let Some(checkpoint) = &*progress
                && self.commit(checkpoint).await.is_ok()
            {
                committed = Some(checkpoint.clone());
            }
            sleep(COMMIT_REST).await;
        }
    }

    /// An offset whose note is too long still serves lag tools.
    async fn commit(self, checkpoint: &Checkpoint) -> Result<(), Refusal> {
        let (route, index) = (self.orders().await.route, self.worker.index());
        let commit = |note| {
            let offsets = BTreeMap::from([(index, Noted { offset: checkpoint.offset, note })]);
            self.broker.commit_noted(route.group(), &route.source.name, offsets)
        };
        match commit(note::write(route.target.id, index, checkpoint)).await {
            Err(refusal) if refusal.code == ErrorCode::OffsetMetadataTooLarge => {
                commit(String::new()).await
            }
            outcome => outcome,
        }
    }

    /// Raises the floor now and then, and at once when the source no longer reaches down to it or
    /// rules pile up.
    pub async fn keep_floor(self) {
        let (alarm, mut due) = (Alarm::new(), Instant::now() + FLOOR_INTERVAL);
        loop {
            sleep(FLOOR_REST).await;
            let (orders, progress) = (self.orders().await, self.worker.progress.get());
            let Feed { floor, rules, .. } = orders.feed();
            let is_ahead = |own: &&Checkpoint| own.supersedes(floor) && own.offset > floor.offset;
            let Some(ahead) = Option::as_ref(&progress).filter(is_ahead) else {
                self.worker.progress.after(&progress).await;
                continue;
            };
            let is_cut_off = self.extent(&alarm).is_ok_and(|extent| extent.start > floor.offset);
            if is_cut_off || rules.len() > Feed::MAX_RULES / 2 || Instant::now() >= due {
                self.amend(&orders, Amendment::Advance(ahead.clone())).await;
                due = Instant::now() + FLOOR_INTERVAL;
            } else {
                tokio::select! {
                    biased;
                    () = alarm.rung() => {}
                    () = sleep_until(due) => {}
                }
            }
        }
    }
}
