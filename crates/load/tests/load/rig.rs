//! One partition, written as a broker would write it.

use std::sync::Arc;

use carril_load::{Activity, Key, KeyBudget};
use carril_wire::batch::{Record, Sampler};
use carril_wire::{Offset, Timestamp};

pub const START: Timestamp = Timestamp(1_700_000_000_000);
pub const HOT: u64 = u64::MAX;

/// Batches of `count` records, one every `gap_ms`.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub count: i32,
    pub gap_ms: i64,
}

pub struct Rig {
    pub activity: Activity,
    pub budget: Arc<KeyBudget>,
    pub now: Timestamp,
    pub written: u64,
    pub drawn: u64,
}

impl Rig {
    pub fn new(seed: u64) -> Self {
        Self::sharing(seed, Arc::default())
    }

    pub fn sharing(seed: u64, budget: Arc<KeyBudget>) -> Self {
        let now = Timestamp(START.0 + (seed * 37 % 1000) as i64);
        Self { activity: Activity::new(seed), budget, now, written: 0, drawn: 0 }
    }

    /// `key_of` gets the record's offset.
    pub fn write(&mut self, count: i32, key_of: &mut impl FnMut(u64) -> Option<u64>) {
        let mut sample = self.activity.sample(self.now, &self.budget);
        let mut wanted = sample.begin(count);
        while let Some(index) = wanted.filter(|index| *index < count) {
            let key = key_of(self.written + index as u64).map(u64::to_be_bytes);
            let (key, value) = (key.as_ref().map(|key| &key[..]), Some(&[0; 84][..]));
            let (offset, timestamp) = (Offset(0), self.now);
            wanted = sample.take(Record { offset, timestamp, key, value, headers: &[], raw: &[] });
            self.drawn += 1;
        }
        self.activity.count_written(self.now, count as u64, count as usize * 100);
        self.activity.count_keys(self.now, &sample, &self.budget);
        self.written += count as u64;
    }

    pub fn run(&mut self, flow: Flow, ms: i64, mut key_of: impl FnMut(u64) -> Option<u64>) {
        for _ in 0..ms / flow.gap_ms {
            self.write(flow.count, &mut key_of);
            self.pass(flow.gap_ms);
        }
    }

    /// Tidies once a second.
    pub fn pass(&mut self, ms: i64) {
        let before = self.now.0;
        self.now.0 += ms;
        if self.now.0 / 1000 > before / 1000 {
            self.activity.tidy(self.now, &self.budget);
        }
    }

    pub fn share_of(&self, key: u64) -> f32 {
        let (key, keys) = (Key::Whole(key.to_be_bytes().into()), self.activity.hot_keys(self.now));
        keys.iter().find(|hot| hot.key == key).map_or(0.0, |hot| hot.of_records)
    }
}

#[track_caller]
pub fn assert_near(found: f32, expected: f32, tolerance: f32, case: impl std::fmt::Debug) {
    assert!((found - expected).abs() <= tolerance, "{found}, not {expected}, in {case:?}");
}
