//! What is measured of one partition. While it has no traffic, it holds no memory.

use std::sync::Arc;

use carril_wire::Timestamp;

use crate::budget::Permit;
use crate::sample::Plan;
use crate::sketch::Sketch;
use crate::{KeyBudget, KeyShare, Meter, Rate, Sample};

/// A partition's meters and its sketch. Call [`Activity::tidy`] now and then until it is idle.
pub struct Activity {
    rng: fastrand::Rng,
    live: Option<Box<Live>>,
}

#[derive(Default)]
struct Live {
    written: Meter,
    read: Meter,
    /// Whether a key has been drawn, even if there was no room for a sketch.
    is_keyed: bool,
    sketch: Option<(Box<Sketch>, Permit)>,
}

impl Activity {
    pub fn new(seed: u64) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), live: None }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.live.is_none()
    }

    /// Prepares to draw keys from the next batch.
    pub fn sample(&mut self, now: Timestamp, budget: &KeyBudget) -> Sample {
        let written = self.live.as_ref().map(|live| &live.written);
        let min_count = match self.sketch() {
            Some(_) => 0.0,
            None => budget.min_records() - written.map_or(0.0, |meter| meter.records(now)),
        };
        let latest = written.map_or(0.0, |meter| meter.latest_records(now));
        Sample::new(Plan { min_count, latest, quota: budget.quota(), rng: self.rng.fork() })
    }

    #[inline]
    pub fn count_written(&mut self, now: Timestamp, records: u64, bytes: usize) {
        self.live.get_or_insert_default().written.add(now, records, bytes);
    }

    #[inline]
    pub fn count_read(&mut self, now: Timestamp, records: u64, bytes: usize) {
        self.live.get_or_insert_default().read.add(now, records, bytes);
    }

    /// Counts the keys that were drawn from a batch that has been counted as written.
    #[inline]
    pub fn count_keys(&mut self, now: Timestamp, sample: &Sample, budget: &Arc<KeyBudget>) {
        let Some(live) = self.live.as_mut().filter(|_| sample.total().records > 0.0) else {
            return;
        };
        if live.sketch.is_none() && !sample.picks().is_empty() {
            live.is_keyed = true;
            live.sketch = budget.permit().map(|permit| (Box::new(Sketch::new()), permit));
        }
        if let Some((sketch, _)) = &mut live.sketch {
            sketch.add(now, sample);
        }
    }

    pub fn written(&self, now: Timestamp) -> Rate {
        self.live.as_ref().map(|live| live.written.rate(now)).unwrap_or_default()
    }

    pub fn read(&self, now: Timestamp) -> Rate {
        self.live.as_ref().map(|live| live.read.rate(now)).unwrap_or_default()
    }

    /// The most frequent first.
    pub fn hot_keys(&self, now: Timestamp) -> Vec<KeyShare> {
        self.sketch().map(|sketch| sketch.hot_keys(now)).unwrap_or_default()
    }

    /// How busy it is, if it has a use for a sketch.
    pub fn demand(&self, now: Timestamp) -> Option<u32> {
        let live = self.live.as_ref().filter(|live| live.is_keyed)?;
        Some(live.written.records(now) as u32)
    }

    /// Frees what its traffic no longer calls for.
    pub fn tidy(&mut self, now: Timestamp, budget: &KeyBudget) {
        self.live.take_if(|live| live.written.is_idle(now) && live.read.is_idle(now));
        if let Some(live) = &mut self.live {
            let is_worthy =
                budget.is_enabled() && live.written.records(now) >= budget.min_records();
            live.sketch.take_if(|(sketch, _)| !is_worthy || !sketch.has_keys(now));
        }
    }

    fn sketch(&self) -> Option<&Sketch> {
        self.live.as_ref()?.sketch.as_ref().map(|(sketch, _)| &**sketch)
    }
}
