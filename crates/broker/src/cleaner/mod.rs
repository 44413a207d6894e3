//! Compacts this node's replicas in the background, one at a time.
//!
//! A replica comes up some time after it has changed, and when one of its deadlines passes.

mod agreement;

use std::sync::Arc;
use std::time::Duration;

use carril_controller::UpgradeLogs;
use carril_disk::blocking;
use carril_log::Expired;
use carril_wire::Offset;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::replica::{Cleaning, Step};
use crate::{Broker, Replica};
pub(crate) use agreement::{Cleaned, CleanedOffsets, CleanedUpTo};

/// The least and the most time before something that did not work is tried again.
const MIN_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_mins(10);
const UPGRADE_PATIENCE: Duration = Duration::from_secs(5);

/// What the cleaner has done since the node started, and what it has yet to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CleanerStats {
    /// Of the segments that may be compacted and have not been.
    pub backlog_bytes: u64,
    /// The replicas for which a pass is due.
    pub partitions_waiting: u64,
    pub bytes_read: u64,
    /// By how much logs have shrunk.
    pub bytes_removed: u64,
    /// Passes that were completed.
    pub runs: u64,
    /// Passes that a storage error ended.
    pub failures: u64,
}

#[derive(Default)]
pub(crate) struct Cleaner {
    /// All but the backlog.
    done: Mutex<CleanerStats>,
}

impl Broker {
    /// Looks at every compacted replica, but at no file.
    pub fn cleaner_stats(&self) -> CleanerStats {
        let mut stats = *self.cleaner.done.lock();
        for backlog in self.view().replicas().filter_map(|replica| replica.compaction_backlog()) {
            stats.backlog_bytes += backlog.bytes;
            stats.partitions_waiting += u64::from(backlog.is_due);
        }
        stats
    }

    pub(crate) async fn clean_logs(self: Arc<Self>) {
        self.ready().await;
        loop {
            let due = self.services.compactions.next(&self.services.clock).await;
            if let Some(replica) = due.upgrade()
                && let Some(wait) = self.clean(&replica).await
            {
                replica.revisit_in(wait);
            }
            tokio::task::yield_now().await;
        }
    }

    /// Returns when to look again even if nothing changes.
    async fn clean(self: &Arc<Self>, replica: &Arc<Replica>) -> Option<Duration> {
        let backlog = replica.review_compaction()?;
        // The controller refuses that policy for a source, but cannot see a node's own settings.
        if self.image().routes().any(|route| route.source.id == replica.id().topic) {
            return Some(self.retry_delay());
        }
        let agreed = match backlog.expired {
            Some(expired) => self.compacted_everywhere(replica, expired.until).await,
            None => Offset(0),
        };
        if !backlog.is_due && backlog.expired.is_none_or(|expired| agreed < expired.least) {
            return backlog.expired.map(|expired| self.patience_with(expired));
        }
        self.upgrade_logs().await;
        let is_done = self.run_pass(replica, agreed).await;
        Some(if is_done { Duration::ZERO } else { self.retry_delay() })
    }

    /// A replica that stays away is asked for ever more rarely.
    fn patience_with(&self, expired: Expired) -> Duration {
        let waited = self.services.clock.wall() - expired.since;
        (waited / 4).min(MAX_RETRY).max(self.view().settings.log_cleaner_backoff)
    }

    fn retry_delay(&self) -> Duration {
        self.view().settings.log_cleaner_backoff.max(MIN_RETRY)
    }

    /// Waits until the cluster has shut out the releases that would mishandle a compacted log.
    async fn upgrade_logs(&self) {
        while !self.image().has_upgraded_logs() {
            match self.forwarder.submit(UpgradeLogs, UPGRADE_PATIENCE).await {
                Ok(_) => return,
                Err(refusal) => tracing::debug!(%refusal, "compaction has to wait"),
            }
            sleep(self.retry_delay()).await;
        }
    }

    /// Returns whether the pass was completed.
    async fn run_pass(&self, replica: &Arc<Replica>, agreed: Offset) -> bool {
        let budget = self.view().settings.log_cleaner_dedupe_buffer_size;
        let (budget, mut rng) = (usize::try_from(budget).unwrap_or(usize::MAX), self.rng());
        let (replica, secret) = (replica.clone(), [rng.u64(..), rng.u64(..)]);
        let begin = move || Cleaning::begin(replica, agreed, budget, secret);
        let mut step = blocking(self.disk(), begin).await;
        while let Step::Ongoing(cleaning, slice) = step {
            self.cleaner.done.lock().bytes_read += slice.read as u64;
            self.pace(slice.read + slice.written).await;
            step = blocking(self.disk(), move || cleaning.step()).await;
        }
        self.cleaner.count(&step);
        matches!(step, Step::Done { .. })
    }

    /// A new limit ends the wait, which under a very low one could last for days.
    async fn pace(&self, bytes: usize) {
        let rate = self.view().settings.log_cleaner_io_max_rate;
        if rate > 0 {
            let changed = self.views.wait_for(|view| view.settings.log_cleaner_io_max_rate != rate);
            _ = timeout(Duration::from_secs_f64(bytes as f64 / rate as f64), changed).await;
        }
    }
}

impl Cleaner {
    fn count(&self, last: &Step) {
        let mut done = self.done.lock();
        match *last {
            Step::Done { removed_bytes } => {
                done.runs += 1;
                done.bytes_removed += removed_bytes;
            }
            Step::Failed => done.failures += 1,
            Step::Ongoing(..) | Step::Overtaken => {}
        }
    }
}
