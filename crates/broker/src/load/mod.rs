//! Reports this node's load, and gathers that of the others.

mod backlog;
mod consumption;
mod hot;
mod meters;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_load::LoadReport;
use carril_wire::NodeId;

use crate::peer::question::{LedTraffic, ReportLoad};
use crate::{Broker, Rates};
pub use consumption::Consumption;
pub use hot::{HotSpots, HotTopics};
pub(crate) use meters::Meters;

/// How long another node's figures are waited for.
const PATIENCE: Duration = Duration::from_secs(1);
/// A report also waits for the disk.
const REPORT_PATIENCE: Duration = Duration::from_secs(2);

impl Broker {
    /// The load of every node that is not fenced. Those that do not answer in time are left out.
    pub async fn load_reports(self: &Arc<Self>) -> BTreeMap<NodeId, LoadReport> {
        let answers = self.ask_each(ReportLoad, REPORT_PATIENCE).await;
        answers.into_iter().filter_map(|(node, answer)| Some((node, answer??))).collect()
    }

    /// For each node that is not fenced, the sum over the partitions that it leads. `None` stands
    /// for no answer in time.
    pub async fn led_traffic(self: &Arc<Self>) -> BTreeMap<NodeId, Option<Rates>> {
        self.ask_each(LedTraffic, PATIENCE).await
    }

    /// `None` if the disk cannot be measured, since a guess could get it filled.
    pub(crate) async fn own_load_report(&self) -> Option<LoadReport> {
        let space = self.space().await.ok()?;
        let (view, now) = (self.view(), self.services.clock.steady());
        let partitions = view.replicas().filter_map(|replica| replica.load(now)).collect();
        // As `df` has it: blocks that cannot be had are neither used nor free.
        let disk_total = space.used.saturating_add(space.usable);
        Some(LoadReport { partitions, disk_total, disk_free: space.usable })
    }

    pub(crate) fn own_led_traffic(&self) -> Rates {
        let (view, mut sum) = (self.view(), Rates::default());
        for replica in view.replicas() {
            if let Some(rates) = replica.rates().filter(|_| replica.led_epoch().is_some()) {
                sum.written += rates.written;
                sum.read += rates.read;
            }
        }
        sum
    }

    pub(crate) async fn keep_meters(self: Arc<Self>) {
        tokio::join!(biased; self.follow_hot_keys_setting(), self.sweep_meters(), self.follow_commits());
    }
}
