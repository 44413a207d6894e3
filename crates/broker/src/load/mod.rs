//! Reports this node's load, and gathers that of the others.

mod backlog;
mod consumption;
mod hot;
mod meters;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_disk::blocking;
use carril_load::LoadReport;
use carril_wire::{NodeId, Timestamp};

use crate::peer::question::{LedTraffic, ReportLoad};
use crate::{Broker, Rates, View};
pub use consumption::Consumption;
pub use hot::{HotSpots, HotTopics};
pub(crate) use meters::Meters;

/// How long another node's figures are waited for.
const PATIENCE: Duration = Duration::from_secs(1);
/// A report also waits for the disk.
const REPORT_PATIENCE: Duration = Duration::from_secs(2);

impl Broker {
    /// The load of every node that is not fenced. Those that do not answer in time are left out.
    pub(crate) async fn load_reports(self: &Arc<Self>) -> BTreeMap<NodeId, LoadReport> {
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
        let loads = |view: &View, now| view.replicas().filter_map(|r| r.load(now)).collect();
        let partitions = self.read_replicas(loads).await;
        // As `df` has it: blocks that cannot be had are neither used nor free.
        let disk_total = space.used.saturating_add(space.usable);
        Some(LoadReport { partitions, disk_total, disk_free: space.usable })
    }

    pub(crate) async fn own_led_traffic(&self) -> Rates {
        self.read_replicas(|view, _| led_traffic(view)).await
    }

    /// Runs `read` on another thread. This one sends heartbeats, while replicas are many and each
    /// may be locked for as long as a write to the disk takes.
    pub(crate) async fn read_replicas<T: Send + 'static>(
        &self,
        read: impl FnOnce(&View, Timestamp) -> T + Send + 'static,
    ) -> T {
        let (view, services) = (self.view(), self.services.clone());
        blocking(self.disk(), move || read(&view, services.clock.steady())).await
    }

    pub(crate) async fn keep_meters(self: Arc<Self>) {
        tokio::join!(biased; self.follow_hot_keys_setting(), self.sweep_meters(), self.follow_commits());
    }
}

pub(crate) fn led_traffic(view: &View) -> Rates {
    let mut sum = Rates::default();
    for replica in view.replicas() {
        if let Some(rates) = replica.rates().filter(|_| replica.led_epoch().is_some()) {
            sum.written += rates.written;
            sum.read += rates.read;
        }
    }
    sum
}
