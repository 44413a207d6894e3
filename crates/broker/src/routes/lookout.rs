//! Watches what arrives in a source partition, and proposes the rules that spread its hot keys.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use carril_controller::Amendment;
use carril_load::Key;
use carril_metadata::{Feed, RouteMode, Rule};
use carril_router::{Census, Spreader, Window};
use carril_wire::{ErrorCode, Offset};
use tokio::time::{Instant, sleep};

use super::worker::{Alarm, Job};
use crate::{FirstBatch, Isolation, Read, Source};

const WINDOW: Duration = Duration::from_secs(1);
const SLICE_BYTES: usize = 128 << 10;

struct Lookout<'a> {
    job: Job<'a>,
    alarm: Alarm,
    spreader: Spreader,
    /// The keys that the spreader follows, as far as they have been seen.
    names: BTreeMap<u64, Key>,
}

impl Job<'_> {
    pub async fn look_out(self) {
        while self.orders().await.route.mode == RouteMode::Spread {
            let (spreader, names) = Default::default();
            let Err(_) = Lookout { job: self, alarm: Alarm::new(), spreader, names }.run().await;
            sleep(WINDOW).await;
        }
    }
}

impl Lookout<'_> {
    async fn run(mut self) -> Result<Infallible, ErrorCode> {
        let (mut from, mut began) = (self.job.extent(&self.alarm)?.watermark, Instant::now());
        loop {
            sleep(WINDOW).await;
            let (extent, now) = (self.job.extent(&self.alarm)?, Instant::now());
            let arrivals = from.max(extent.start)..extent.watermark;
            (from, began) = (extent.watermark, self.observe(arrivals, began..now).await?);
        }
    }

    /// Returns when the next window begins: at once, unless there is nothing to watch.
    async fn observe(
        &mut self,
        arrivals: Range<Offset>,
        time: Range<Instant>,
    ) -> Result<Instant, ErrorCode> {
        let orders = self.job.orders().await;
        let (span, hot_rate, lanes) =
            (time.end - time.start, orders.route.hot_rate, orders.route.lanes);
        let widths = &orders.feed().spread().map(|rule| (rule.key, rule.width)).collect();
        let rate = (arrivals.end.0 - arrivals.start.0) as f64 / span.as_secs_f64();
        let is_idle = arrivals.is_empty() && BTreeMap::is_empty(widths);
        let may_matter = rate > f64::from(hot_rate) || !BTreeMap::is_empty(widths);
        let census = &if may_matter { self.count(arrivals).await? } else { Census::default() };
        let changes = self.spreader.observe(&Window { span, census, hot_rate, lanes, widths });
        self.publish();
        self.propose(changes).await?;
        if is_idle {
            self.alarm.rung().await;
            return Ok(Instant::now());
        }
        Ok(time.end)
    }

    async fn count(&mut self, arrivals: Range<Offset>) -> Result<Census, ErrorCode> {
        let (worker, mut census) = (self.job.worker, Census::default());
        for slice in Census::slices(arrivals) {
            let read = Read {
                offset: slice.start,
                epoch: Some(worker.epoch),
                max_bytes: SLICE_BYTES,
                first: FirstBatch::Whole,
                from: Source::Leader,
                isolation: Isolation::Uncommitted,
            };
            let fetched = worker.replica.read(read, &self.alarm.watch).await?;
            census.draw(slice, &fetched.records, |hash, key| {
                if self.spreader.rate(hash).is_some() {
                    self.names.entry(hash).or_insert_with(|| Key::of(key));
                }
            });
        }
        Ok(census)
    }

    fn publish(&mut self) {
        self.names.retain(|hash, _| self.spreader.rate(*hash).is_some());
        let keys = self.names.iter().filter_map(|(hash, key)| {
            Some((*hash, (key.clone(), self.spreader.rate(*hash)? as f32)))
        });
        self.job.worker.figures.lock().keys = keys.collect();
    }

    /// A rule starts at the log's end, because an earlier leader may still be routing anything
    /// below it by the rules that it knows. Copying waits at that offset until the rule's fate is
    /// sure, so none is proposed while the controller is known to be away.
    async fn propose(&self, changes: Vec<(u64, u16)>) -> Result<(), ErrorCode> {
        let (Job { broker, worker }, orders) = (self.job, self.job.orders().await);
        let has_room = orders.feed().rules.len() + changes.len() <= Feed::MAX_RULES;
        if changes.is_empty() || !has_room || !broker.reaches_controller() {
            return Ok(());
        }
        let from = self.job.extent(&self.alarm)?.end;
        worker.fence.set(Some(from));
        let rules = changes.into_iter().map(|(key, width)| Rule { key, from, width });
        self.job.amend(&orders, Amendment::Rules(rules.collect())).await;
        worker.fence.set(None);
        Ok(())
    }
}
