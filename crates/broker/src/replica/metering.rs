//! Measures a replica's traffic, and says what waits in it.
//!
//! The meters have a lock of their own, so that a sample or a fetch never waits for an append.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use carril_load::{Activity, Backlog, Heat, PartitionLoad, Rate, SPAN, Sample};
use carril_wire::{Offset, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Replica, Role, State};

/// Traffic over the last few seconds. Peers exchange it in a positional encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub written: Rate,
    pub read: Rate,
}

impl Replica {
    /// `None` while it is idle.
    pub fn rates(&self) -> Option<Rates> {
        let (now, activity) = (self.services.clock.steady(), self.activity.lock());
        let rates = || Rates { written: activity.written(now), read: activity.read(now) };
        (!activity.is_idle()).then(rates)
    }

    /// The part of the written records that the most frequent key has, if one stands out.
    pub fn top_key_share(&self) -> Option<f32> {
        let keys = self.activity.lock().hot_keys(self.services.clock.steady());
        keys.first().map(|top| top.of_records)
    }

    /// Counts records that really left for a consumer. A parked fetch may read them more than once.
    pub fn count_sent(self: &Arc<Self>, bytes: usize, records: u64) {
        self.bytes_out.fetch_add(bytes as u64, Relaxed);
        self.records_out.fetch_add(records, Relaxed);
        let now = self.services.clock.steady();
        self.metering(|activity| activity.count_read(now, records, bytes));
    }

    /// `None` unless it leads, here and below.
    pub(crate) fn led_watermark(&self) -> Option<Offset> {
        let state = self.state.lock();
        state.role.leader().ok().map(|_| state.watermark)
    }

    pub(crate) fn load(&self, now: Timestamp) -> Option<PartitionLoad> {
        let state = self.state.lock();
        let (is_measured, size) = (state.led_for(now)? >= SPAN, state.log.size());
        let activity = self.activity.lock();
        let (written, read) = (activity.written(now), activity.read(now));
        Some(PartitionLoad { id: self.id, written, read, size, is_measured })
    }

    pub(crate) fn backlog(&self, offset: Offset, now: Timestamp) -> Option<Backlog> {
        let state = self.state.lock();
        let (is_measured, start) = (state.led_for(now)? >= SPAN, state.log.start());
        let (oldest, watermark) = (offset.max(start), state.watermark);
        let age = (oldest < watermark).then(|| now - state.timeline.arrival(oldest));
        drop(state);
        Some(Backlog {
            start,
            watermark,
            arrivals: is_measured.then(|| self.activity.lock().written(now).records),
            age: age.unwrap_or_default(),
            top_key_share: self.top_key_share().unwrap_or_default(),
        })
    }

    pub(crate) fn heat(&self, now: Timestamp) -> Option<Heat> {
        let activity = self.activity.lock();
        let written = Some(activity.written(now)).filter(|rate| rate.records > 0.0)?;
        let keys = activity.hot_keys(now);
        drop(activity);
        self.led_epoch().map(|_| Heat { id: self.id, written, keys })
    }

    pub(crate) fn key_demand(&self, now: Timestamp) -> Option<u32> {
        self.activity.lock().demand(now)
    }

    /// Returns whether it still has meters.
    pub(crate) fn tidy_meters(&self, now: Timestamp) -> bool {
        let mut activity = self.activity.lock();
        activity.tidy(now, &self.services.meters.keys);
        !activity.is_idle()
    }

    pub(super) fn sample(&self) -> Sample {
        let budget = &self.services.meters.keys;
        if !budget.is_enabled() {
            return Sample::default();
        }
        let now = self.services.clock.steady();
        self.activity.lock().sample(now, budget)
    }

    /// Calls `count`, which leaves the replica with meters.
    #[inline]
    pub(super) fn metering(self: &Arc<Self>, count: impl FnOnce(&mut Activity)) {
        let mut activity = self.activity.lock();
        if activity.is_idle() {
            self.services.meters.enlist(self);
        }
        count(&mut activity);
    }

    /// A new epoch under the same leader does not interrupt its measurements.
    pub(super) fn note_role(&self, state: &mut State) {
        let leads = matches!(state.role, Role::Leading(_));
        let since = || state.leads_since.unwrap_or_else(|| self.services.clock.steady());
        state.leads_since = leads.then(since);
    }
}

impl State {
    fn led_for(&self, now: Timestamp) -> Option<Duration> {
        self.role.leader().ok().and(self.leads_since).map(|since| now - since)
    }
}
