//! Consumer groups as an operator sees them: their lag, their members and their past.

mod census;
mod examine;
mod history;
mod reset;

use std::sync::Arc;
use std::time::Duration;

use carril_groups::Rebalancing;
use carril_load::Backlog;
use carril_metadata::OFFSETS_TOPIC;
use carril_wire::{ErrorCode, Offset, Refusal};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::Broker;
use crate::backoff::Backoff;
use crate::peer::question::Question;
pub(crate) use census::CountGroups;
use census::Counted;
pub use census::{Census, GroupFigures};
pub(crate) use examine::ExamineGroup;
pub use examine::{Examined, GroupMember, PartitionLag};
pub use history::{LagPoint, Rebalance};
use history::{Lags, Rebalances};
pub(crate) use reset::{AlterGroup, Locate};
pub use reset::{Reset, ResetTo};

/// A coordinator waits for the partitions' leaders, or for its own records to be committed.
const COORDINATOR_PATIENCE: Duration = Duration::from_secs(6);
const TAKEOVER_PATIENCE: Duration = Duration::from_secs(4);
const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);
/// Stretches the interval, so that sampling takes a few thousandths of a core at most.
const INTERVAL_PER_OFFSET: Duration = Duration::from_micros(400);
/// Groups without members are sampled for this long after a coordinator's last record.
const WATCH_AFTER_WRITE: Duration = Duration::from_mins(15);

/// What a node keeps of the groups that it coordinates.
#[derive(Default)]
pub(crate) struct GroupWatch {
    /// A coordinator has loaded its groups, or has written.
    pub stirred: Notify,
    counted: tokio::sync::Mutex<Option<Counted>>,
    lags: Mutex<Lags>,
    rebalances: Mutex<Rebalances>,
}

/// How far a group is behind, in one partition or in several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lag {
    pub records: u64,
    /// How long the oldest of them has waited.
    pub seconds: f32,
}

impl Lag {
    /// Records that retention has removed are not waited for.
    fn behind(offset: Offset, backlog: &Backlog) -> Self {
        let records = backlog.watermark.0.saturating_sub(offset.max(backlog.start).0);
        Self { records: records.max(0).unsigned_abs(), seconds: backlog.age.as_secs_f32() }
    }

    /// The lag of all the parts together. `None` if one is unknown.
    pub fn total(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        parts.into_iter().try_fold(Self::default(), |sum, part| {
            let Self { records, seconds } = part?;
            Some(Self {
                records: sum.records.saturating_add(records),
                seconds: sum.seconds.max(seconds),
            })
        })
    }
}

impl Broker {
    /// Samples the groups' lag while any has members or has lately written, and otherwise sleeps.
    pub(crate) async fn sample_lags(self: Arc<Self>) {
        let watch = &self.group_watch;
        loop {
            watch.stirred.notified().await;
            let (mut stirred_at, mut interval) = (Instant::now(), SAMPLE_INTERVAL);
            loop {
                sleep(interval).await;
                if watch.stirred.notified().now_or_never().is_some() {
                    stirred_at = Instant::now();
                }
                let (census, offsets) = self.own_census().await;
                watch.lags.lock().note(self.time_of_day(), &census);
                interval = SAMPLE_INTERVAL.max(INTERVAL_PER_OFFSET.mul_f64(offsets as f64));
                let is_recent = stirred_at.elapsed() < WATCH_AFTER_WRITE;
                if !census.groups.iter().any(|group| is_recent || group.members > 0) {
                    break;
                }
            }
        }
    }

    pub(crate) fn note_rebalancing(&self, group: &str, event: Rebalancing) {
        self.group_watch.rebalances.lock().note(self.time_of_day(), group, event);
    }

    /// Tries again for a moment while the group changes nodes. Unlike a client's search for a
    /// coordinator, it does not create the offsets topic.
    async fn ask_coordinator<T, Q: Question<Answer = Result<T, Refusal>> + Clone>(
        self: &Arc<Self>,
        group: &str,
        question: Q,
    ) -> Result<T, Refusal> {
        if self.view().image.topic_named(OFFSETS_TOPIC).is_none() {
            return Err(ErrorCode::GroupIdNotFound.into());
        }
        let (deadline, mut backoff) = (Instant::now() + TAKEOVER_PATIENCE, Backoff::default());
        loop {
            let node = self.find_coordinator(group).await?;
            match self.ask_one(node, question.clone(), COORDINATOR_PATIENCE).await? {
                Err(refusal) if is_takeover(&refusal) && Instant::now() >= deadline => {
                    let cause = format!("node {node} is still taking the group over; try again");
                    return Err(Refusal::new(refusal.code, cause));
                }
                Err(refusal) if is_takeover(&refusal) => backoff.wait().await,
                answer => return answer,
            }
        }
    }
}

fn is_takeover(refusal: &Refusal) -> bool {
    use ErrorCode::{CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator};
    matches!(refusal.code, NotCoordinator | CoordinatorNotAvailable | CoordinatorLoadInProgress)
}
