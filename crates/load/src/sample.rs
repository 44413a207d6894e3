//! Draws some of a batch's keys while it is checked. They count only if it is then appended.

use std::cell::Cell;
use std::ops::AddAssign;

use carril_wire::batch::{Record, Sampler};

use crate::key::{Stem, hash};

/// About what a record takes besides its key and value.
const RECORD_OVERHEAD: usize = 8;

thread_local! {
    // Lent to one sample after another, so that none allocates.
    static SPARE: Cell<Vec<Pick>> = const { Cell::new(Vec::new()) };
}

/// One record from each block of `stride`. Its place in the block is random, so keys that repeat
/// in a pattern cannot fall into step with it. The default draws nothing.
#[derive(Default)]
pub struct Sample {
    plan: Option<Plan>,
    stride: i32,
    next_block: i32,
    picks: Vec<Pick>,
    /// What all drawn records stand for, with a key or without.
    total: Weight,
}

pub(crate) struct Plan {
    /// The fewest records that a batch must bring for the partition to be worth a look.
    pub min_count: f32,
    /// The records of the last half second, and how many to draw in such a time.
    pub latest: f32,
    pub quota: f32,
    pub rng: fastrand::Rng,
}

pub(crate) struct Pick {
    pub hash: u64,
    pub stem: Stem,
    pub weight: Weight,
}

/// The traffic that drawn records stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    pub records: f32,
    pub bytes: f32,
}

impl Sample {
    pub(crate) fn new(plan: Plan) -> Self {
        let mut sample = Self::default();
        sample.plan = Some(plan);
        sample
    }

    pub(crate) fn picks(&self) -> &[Pick] {
        &self.picks
    }

    pub(crate) fn total(&self) -> Weight {
        self.total
    }

    fn draw(&mut self) -> Option<i32> {
        let block = self.next_block;
        self.next_block = block.saturating_add(self.stride);
        block.checked_add(self.plan.as_mut()?.rng.i32(0..self.stride))
    }
}

impl Sampler for Sample {
    fn begin(&mut self, count: i32) -> Option<i32> {
        let plan = self.plan.as_ref().filter(|plan| count as f32 >= plan.min_count)?;
        self.stride = (((plan.latest + count as f32) / plan.quota) as i32).saturating_add(1);
        (self.next_block, self.total) = (0, Weight::default());
        self.picks.clear();
        self.draw()
    }

    fn take(&mut self, Record { key, value, .. }: Record<'_>) -> Option<i32> {
        let size = RECORD_OVERHEAD + key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len);
        let weight =
            Weight { records: self.stride as f32, bytes: self.stride as f32 * size as f32 };
        self.total += weight;
        if let Some(key) = key {
            if self.picks.capacity() == 0 {
                self.picks = SPARE.take();
            }
            self.picks.push(Pick { hash: hash(key), stem: Stem::of(key), weight });
        }
        self.draw()
    }
}

impl Drop for Sample {
    #[inline]
    fn drop(&mut self) {
        if self.picks.capacity() > 0 {
            self.picks.clear();
            // A thread that is ending has no place for it.
            _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.picks)));
        }
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
    }
}
