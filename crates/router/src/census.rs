//! Estimates how many records each key has in a stretch of the source, from a bounded sample.
//!
//! It is taken of the newest records and not of those being copied, so a backlog does not sway it.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use carril_wire::Offset;
use carril_wire::batch::{Record, batches};

use crate::key_hash;

const SLICES: i64 = 8;
const MAX_SLICE_RECORDS: usize = 1024;
const MAX_SLICE_BYTES: usize = 1 << 20;
const MAX_INFLATED_BYTES: usize = 2 << 20;
/// Fewer draws of one key may be chance, unless they stand for little more than themselves.
const MIN_DRAWS: u32 = 8;

/// The keys that were drawn, by their hashes.
#[derive(Debug, Default)]
pub struct Census(BTreeMap<u64, Tally>);

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    draws: u32,
    records: f64,
}

/// What has been drawn of one slice.
struct Drawn {
    hashes: Vec<u64>,
    left: Range<Offset>,
    records: usize,
    bytes: usize,
}

impl Census {
    /// The parts of a stretch to draw from, so that one producer's run does not pass for the whole.
    pub fn slices(Range { start, end }: Range<Offset>) -> impl Iterator<Item = Range<Offset>> {
        let edge = move |n| Offset(start.0 + (end.0 - start.0) * n / SLICES);
        (0..SLICES).map(move |n| edge(n)..edge(n + 1)).filter(|slice| !slice.is_empty())
    }

    /// Draws from the batches at the start of a slice, and shows `seen` each key with its hash.
    pub fn draw(&mut self, slice: Range<Offset>, records: &[u8], mut seen: impl FnMut(u64, &[u8])) {
        let mut drawn = Drawn { hashes: Vec::new(), left: slice.clone(), records: 0, bytes: 0 };
        let data = batches(records).map_while(Result::ok).filter(|b| !b.header().is_control());
        for batch in data {
            let walk = batch.for_each_record(MAX_INFLATED_BYTES, |one| drawn.take(&one, &mut seen));
            if walk.is_err() || drawn.is_full() {
                break;
            }
        }
        let weight =
            (slice.end.0 - slice.start.0) as f64 / (drawn.left.start.0 - slice.start.0) as f64;
        for hash in drawn.hashes {
            let tally = self.0.entry(hash).or_default();
            (tally.draws, tally.records) = (tally.draws + 1, tally.records + weight);
        }
    }

    pub fn records(&self, key: u64) -> f64 {
        self.0.get(&key).map_or(0.0, |tally| tally.records)
    }

    /// The keys whose figures can be relied on, each with its records.
    pub(crate) fn sure(&self) -> impl Iterator<Item = (u64, f64)> {
        let is_sure =
            |Tally { draws, records }| draws >= MIN_DRAWS || records < 2.0 * f64::from(draws);
        self.0.iter().filter(move |(_, tally)| is_sure(**tally)).map(|(key, t)| (*key, t.records))
    }
}

impl Drawn {
    fn take(&mut self, record: &Record<'_>, seen: &mut impl FnMut(u64, &[u8])) -> ControlFlow<()> {
        if record.offset >= self.left.end {
            self.left.start = self.left.end;
        } else if record.offset >= self.left.start {
            self.left.start = Offset(record.offset.0 + 1);
            (self.records, self.bytes) = (self.records + 1, self.bytes + record.raw.len());
            if let Some(key) = record.key {
                let hash = key_hash(key);
                self.hashes.push(hash);
                seen(hash, key);
            }
        }
        if self.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn is_full(&self) -> bool {
        self.left.is_empty() || self.records >= MAX_SLICE_RECORDS || self.bytes >= MAX_SLICE_BYTES
    }
}
