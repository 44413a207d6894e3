//! Finds a partition's most frequent keys in fixed memory, with the Space-Saving algorithm.
//!
//! Each second has a summary of its own, so nothing older than four seconds has any weight,
//! however heavy it was.

use carril_wire::Timestamp;

use crate::KeyShare;
use crate::key::Stem;
use crate::sample::{Pick, Sample, Weight};

const SECONDS: usize = 4;
const COUNTERS: usize = 32;
/// A rarer key may lose its counter at any time, so its figure would mean little.
const MIN_SHARE: f32 = 1.0 / COUNTERS as f32;
/// Fewer draws of one key may be chance.
const MIN_DRAWS: u32 = 5;

pub(crate) struct Sketch([Summary; SECONDS]);

/// One second. The arrays that every draw searches are kept apart from the rest.
struct Summary {
    second: i64,
    total: Weight,
    used: usize,
    hashes: [u64; COUNTERS],
    /// Each key's records plus those of the keys that it displaced: the most that it can have.
    ceilings: [u32; COUNTERS],
    tallies: [Tally; COUNTERS],
    stems: [Stem; COUNTERS],
}

/// What was drawn of a key since it got its counter: the least that it has.
#[derive(Clone, Copy, Default)]
struct Tally {
    draws: u32,
    weight: Weight,
}

type Counter<'a> = (u64, Tally, &'a Stem);

impl Sketch {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Summary::new()))
    }

    pub fn add(&mut self, now: Timestamp, sample: &Sample) {
        let second = second_of(now);
        let summary = &mut self.0[second.rem_euclid(SECONDS as i64) as usize];
        if summary.second != second {
            (summary.second, summary.total, summary.used) = (second, Weight::default(), 0);
        }
        summary.total += sample.total();
        sample.picks().iter().for_each(|pick| summary.add(pick));
    }

    pub fn has_keys(&self, now: Timestamp) -> bool {
        self.current(now).any(|summary| summary.used > 0)
    }

    /// The most frequent first.
    pub fn hot_keys(&self, now: Timestamp) -> Vec<KeyShare> {
        let mut total = Weight::default();
        self.current(now).for_each(|summary| total += summary.total);
        let mut counters = self.merged(now);
        counters.retain(|(_, Tally { draws, weight }, _)| {
            *draws >= MIN_DRAWS && weight.records >= MIN_SHARE * total.records
        });
        counters.sort_by(|(_, a, _), (_, b, _)| b.weight.records.total_cmp(&a.weight.records));
        let share = |(hash, Tally { weight, .. }, stem): Counter<'_>| KeyShare {
            key: stem.to_key(hash),
            of_records: (weight.records / total.records).min(1.0),
            of_bytes: (weight.bytes / total.bytes).min(1.0),
        };
        counters.into_iter().map(share).collect()
    }

    fn merged(&self, now: Timestamp) -> Vec<Counter<'_>> {
        let mut counters: Vec<_> = self.current(now).flat_map(Summary::counters).collect();
        counters.sort_unstable_by_key(|(hash, ..)| *hash);
        counters.dedup_by(|(hash, tally, _), (kept_hash, kept, _)| {
            let is_same = hash == kept_hash;
            if is_same {
                kept.add(tally.draws, tally.weight);
            }
            is_same
        });
        counters
    }

    fn current(&self, now: Timestamp) -> impl Iterator<Item = &Summary> {
        self.0.iter().filter(move |summary| summary.second > second_of(now) - SECONDS as i64)
    }
}

impl Summary {
    fn new() -> Self {
        Self {
            second: i64::MIN,
            total: Weight::default(),
            used: 0,
            hashes: [0; COUNTERS],
            ceilings: [0; COUNTERS],
            tallies: [Tally::default(); COUNTERS],
            stems: [Stem::EMPTY; COUNTERS],
        }
    }

    fn add(&mut self, pick: &Pick) {
        let known = self.hashes[..self.used].iter().position(|hash| *hash == pick.hash);
        let slot = known.unwrap_or_else(|| self.admit(pick));
        self.ceilings[slot] = self.ceilings[slot].saturating_add(pick.weight.records as u32);
        self.tallies[slot].add(1, pick.weight);
    }

    /// A new key gets a free counter, or else the lowest.
    fn admit(&mut self, pick: &Pick) -> usize {
        let slot = if self.used < COUNTERS {
            self.ceilings[self.used] = 0;
            self.used += 1;
            self.used - 1
        } else {
            let lowest = self.ceilings.iter().copied().fold(u32::MAX, u32::min);
            self.ceilings.iter().position(|ceiling| *ceiling == lowest).unwrap_or_default()
        };
        (self.hashes[slot], self.stems[slot]) = (pick.hash, pick.stem);
        self.tallies[slot] = Tally::default();
        slot
    }

    fn counters(&self) -> impl Iterator<Item = Counter<'_>> {
        (0..self.used).map(|slot| (self.hashes[slot], self.tallies[slot], &self.stems[slot]))
    }
}

impl Tally {
    fn add(&mut self, draws: u32, weight: Weight) {
        self.draws += draws;
        self.weight += weight;
    }
}

fn second_of(time: Timestamp) -> i64 {
    time.0 / 1000
}
