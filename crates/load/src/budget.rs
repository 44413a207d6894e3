//! Bounds the memory and the work that all of a node's sketches take together.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

/// Each takes 11 KiB.
pub const MAX_SKETCHES: usize = 1024;
/// The rest is kept free for partitions that become busier than these.
const MAX_SETTLED: usize = MAX_SKETCHES * 3 / 4;
/// The records in a meter's span below which no partition has a sketch: five a second.
const MIN_RECORDS: u32 = 20;
/// The records to draw in half a second: from all partitions, and at least and at most from one.
const NODE_QUOTA: usize = 16_384;
const MIN_QUOTA: usize = 32;
const MAX_QUOTA: usize = 128;

/// Says which partitions get a sketch, and how many records each may draw.
#[derive(Debug)]
pub struct KeyBudget {
    is_enabled: AtomicBool,
    sketches: AtomicUsize,
    min_records: AtomicU32,
}

/// The right to one sketch, which is given back when it is dropped.
pub(crate) struct Permit(Arc<KeyBudget>);

impl Default for KeyBudget {
    fn default() -> Self {
        Self { is_enabled: true.into(), sketches: 0.into(), min_records: MIN_RECORDS.into() }
    }
}

impl KeyBudget {
    pub fn set_enabled(&self, is_enabled: bool) {
        self.is_enabled.store(is_enabled, Relaxed);
    }

    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.is_enabled.load(Relaxed)
    }

    pub fn sketches(&self) -> usize {
        self.sketches.load(Relaxed)
    }

    /// Takes the [`demand`](crate::Activity::demand) of each partition, and sets the bar for a
    /// sketch so that the busiest have one.
    pub fn ration(&self, mut demands: Vec<u32>) {
        let surplus = demands.len().checked_sub(MAX_SETTLED + 1);
        let bar = surplus.map_or(0, |rank| demands.select_nth_unstable(rank).1.saturating_add(1));
        self.min_records.store(bar.max(MIN_RECORDS), Relaxed);
    }

    pub(crate) fn min_records(&self) -> f32 {
        self.min_records.load(Relaxed) as f32
    }

    pub(crate) fn quota(&self) -> f32 {
        (NODE_QUOTA as f32 / self.sketches().max(1) as f32)
            .clamp(MIN_QUOTA as f32, MAX_QUOTA as f32)
    }

    pub(crate) fn permit(self: &Arc<Self>) -> Option<Permit> {
        let one_more = |count| (count < MAX_SKETCHES).then_some(count + 1);
        self.sketches.try_update(Relaxed, Relaxed, one_more).ok().map(|_| Permit(self.clone()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.sketches.fetch_sub(1, Relaxed);
    }
}
