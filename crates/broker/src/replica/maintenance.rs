//! Keeps a replica's log durable, within its retention, and sound.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use carril_disk::blocking;
use carril_log::{Log, LogError, SyncJob};
use carril_metadata::is_internal;
use carril_wire::{ErrorCode, Offset, Timestamp};

use super::{Health, Replica, State};
use crate::agenda::Booking;
use crate::backoff::Backoff;

/// Keeps a checkpoint or sync that fails, as on a full disk, from being tried in a tight loop.
const MIN_RETRY: Duration = Duration::from_millis(100);
/// The time of day may jump, so a distant expiry is looked at again now and then.
pub(super) const MAX_DEADLINE_WAIT: Duration = Duration::from_mins(10);

impl Replica {
    /// Moves the log's start to `before`, or to the watermark, and waits until that is durable here
    /// and known to every in-sync replica. Returns the lowest start among them.
    pub async fn delete_records(
        self: &Arc<Self>,
        before: Option<Offset>,
    ) -> Result<Offset, ErrorCode> {
        let start = self.trim(before)?;
        let replica = self.clone();
        blocking(&*self.services.disk, move || replica.checkpoint()).await?;
        let mut backoff = Backoff::default();
        loop {
            let lowest = {
                let state = self.state.lock();
                state.role.leader()?.low_watermark(state.log.start())
            };
            match lowest.filter(|lowest| *lowest >= start) {
                Some(lowest) => return Ok(lowest),
                None => backoff.wait().await,
            }
        }
    }

    fn trim(self: &Arc<Self>, before: Option<Offset>) -> Result<Offset, ErrorCode> {
        let state = &mut *self.state.lock();
        state.role.leader()?;
        let start = before.unwrap_or(state.watermark);
        if is_internal(&self.topic) {
            return Err(ErrorCode::InvalidTopicException);
        } else if !self.tuning.load().topic.cleanup_policy.delete {
            return Err(ErrorCode::PolicyViolation);
        } else if start < Offset(0) || start > state.watermark {
            return Err(ErrorCode::OffsetOutOfRange);
        }
        state.trim_before(start);
        self.settle(state);
        self.book_checkpoint(state, self.services.clock.steady());
        Ok(start)
    }

    /// Applies retention and takes a checkpoint. Followers leave retention to their leader. Blocks.
    pub(crate) fn tend(self: &Arc<Self>) {
        {
            let state = &mut *self.state.lock();
            state.checkpoint = Booking::default();
            self.apply_retention(state);
            if state.log.is_resting() {
                self.shed_slack(state);
            }
        }
        _ = self.checkpoint();
        self.book_maintenance(&mut self.state.lock(), self.services.clock.steady());
    }

    fn shed_slack(self: &Arc<Self>, state: &mut State) {
        if let Err(error) = state.log.shed_slack() {
            self.trouble(state, &error);
        }
    }

    /// Only at the last checkpoint of each retention interval. A longer interval is what gives
    /// readers time for records that were written with old timestamps.
    fn apply_retention(self: &Arc<Self>, state: &mut State) {
        let (tuning, clock) = (self.tuning.load(), &self.services.clock);
        let now = clock.steady();
        if now - state.retention_checked + tuning.checkpoint_delay < tuning.retention_check {
            return;
        }
        state.retention_checked = now;
        let due = state.log.retention_due(clock.wall(), state.watermark);
        if let Some(start) = due.filter(|_| state.role.leader().is_ok()) {
            state.trim_before(start);
            self.settle(state);
        }
    }

    /// Closes the replica. Returns whether all of its log is sound and durable. Blocks.
    pub(crate) fn shut(self: &Arc<Self>) -> bool {
        let is_sound = self.state.lock().is_fit();
        self.close();
        self.shed_slack(&mut self.state.lock());
        _ = self.checkpoint();
        let state = self.state.lock();
        is_sound && state.log.damaged_from().is_none() && state.log.synced() >= state.log.end()
    }

    /// Checks a slice of what earlier runs wrote. `None` once all is checked. Blocks.
    pub(crate) fn scrub(self: &Arc<Self>) -> Option<usize> {
        let job = {
            let mut state = self.state.lock();
            self.notice_damage(&mut state);
            match state.health {
                Health::Sound if !state.is_lent => state.log.scrub_job()?,
                Health::Sound | Health::Damaged => return Some(0),
                Health::Closed => return None,
            }
        };
        Some(job.run().map_err(|error| self.trouble(&mut self.state.lock(), &error)).unwrap_or(0))
    }

    /// Applies `remedy` to a damaged log and takes the role again. Returns whether that worked. Blocks.
    pub(crate) fn mend(self: &Arc<Self>, remedy: fn(&mut Log) -> Result<(), LogError>) -> bool {
        let state = &mut self.state.lock();
        if state.health != Health::Damaged {
            return true;
        }
        let outcome = self.lending_log(state, remedy).map_err(|error| self.trouble(state, &error));
        if outcome.is_ok() && state.health == Health::Damaged {
            state.health = Health::Sound;
            self.take_role(state);
        }
        outcome.is_ok()
    }

    /// A replica with damage serves nobody until it is mended.
    pub(super) fn notice_damage(self: &Arc<Self>, state: &mut State) {
        if state.health == Health::Sound && state.log.damaged_from().is_some() {
            state.health = Health::Damaged;
            state.rest();
            self.services.counts.damaged_replicas.fetch_add(1, Relaxed);
            self.services.repairs.book(self, &mut Booking::default(), self.services.clock.steady());
        }
    }

    pub(super) fn book_checkpoint(self: &Arc<Self>, state: &mut State, now: Timestamp) {
        let due = now + self.tuning.load().checkpoint_delay;
        self.services.checkpoints.book(self, &mut state.checkpoint, due);
        self.book_compaction(state, now);
    }

    /// Books the next visit, unless nothing can become due before the log or its role changes.
    pub(super) fn book_maintenance(self: &Arc<Self>, state: &mut State, now: Timestamp) {
        let (wall, leads) = (self.services.clock.wall(), state.role.leader().is_ok());
        let has_surplus = leads && state.log.retention_due(wall, state.watermark).is_some();
        if state.health == Health::Closed {
            return;
        }
        self.book_compaction(state, now);
        if has_surplus || state.log.has_slack() || state.log.is_dirty(state.watermark) {
            let retry = self.tuning.load().checkpoint_delay.max(MIN_RETRY);
            self.services.checkpoints.book(self, &mut state.checkpoint, now + retry);
        } else if let Some(expiry) = state.log.retention_deadline().filter(|_| leads) {
            let wait =
                (expiry - wall).max(self.tuning.load().retention_check).min(MAX_DEADLINE_WAIT);
            self.services.checkpoints.book(self, &mut state.checkpoint, now + wait);
        }
    }

    /// Starts the sync that `flush.messages` asks for. Batches that arrive meanwhile share the next.
    pub(super) fn sync_if_due(self: &Arc<Self>, state: &mut State) {
        if state.is_syncing || state.counted() == state.log.end() {
            return;
        }
        state.is_syncing = true;
        let replica = self.clone();
        self.services.tasks.on_data(self.id.index, async move {
            let syncing = replica.clone();
            if !blocking(&*replica.services.disk, move || syncing.sync()).await {
                tokio::time::sleep(MIN_RETRY).await;
            }
            let state = &mut *replica.state.lock();
            state.is_syncing = false;
            replica.settle(state);
        });
    }

    fn sync(self: &Arc<Self>) -> bool {
        let job = {
            let state = &mut *self.state.lock();
            if let Err(error) = state.log.settle() {
                // A follower's answer for all of its partitions waits for this sync.
                let code = self.trouble(state, &error);
                state.awaiting_sync.fail(code);
            }
            // A checkpoint may have come first.
            let Some(job) = state.log.begin_sync() else {
                return state.counted() == state.log.end();
            };
            job
        };
        self.services.counts.syncs.fetch_add(1, Relaxed);
        self.finish(job).is_ok()
    }

    pub(super) fn checkpoint(self: &Arc<Self>) -> Result<(), ErrorCode> {
        let job = {
            let state = &mut *self.state.lock();
            self.notice_damage(state);
            state.log.begin_checkpoint(state.watermark)
        };
        job.map_or(Ok(()), |job| self.finish(job))
    }

    fn finish(self: &Arc<Self>, job: SyncJob) -> Result<(), ErrorCode> {
        let synced = job.run();
        let state = &mut *self.state.lock();
        let outcome = state.log.finish_sync(synced).map_err(|error| self.trouble(state, &error));
        self.settle(state);
        outcome
    }
}
