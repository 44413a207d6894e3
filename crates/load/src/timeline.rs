//! Remembers when a log's records arrived, by this node's clock and in little memory.
//!
//! Records' own timestamps would not do: a producer may date them to last year, and reading one
//! can mean waiting for the disk.

use std::ops::Range;

use carril_wire::{Offset, Timestamp};

const MAX_STRETCHES: usize = 48;
/// Appends within this time share a stretch from the start.
const GRAIN_MS: i64 = 250;

/// Precise about recent records and coarser about old ones: neighbouring stretches are joined
/// where the result is shortest for its age.
#[derive(Clone, Debug)]
pub struct Timeline {
    /// What the log held before counts as having arrived then.
    opened: Timestamp,
    stretches: Vec<Stretch>,
    end: Offset,
}

/// The records from `base` up to the next stretch, which are taken to have come at an even pace.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    base: Offset,
    first: Timestamp,
    last: Timestamp,
}

impl Timeline {
    pub fn new(opened: Timestamp) -> Self {
        Self { opened, stretches: Vec::new(), end: Offset(0) }
    }

    /// Notes an append. One that follows a truncation takes the place of what was cut off.
    #[inline]
    pub fn note(&mut self, offsets: Range<Offset>, now: Timestamp) {
        if offsets.is_empty() {
            return;
        }
        if offsets.start < self.end {
            self.stretches.retain(|stretch| stretch.base < offsets.start);
        }
        self.end = offsets.end;
        match self.stretches.last_mut() {
            Some(open) if now.0 - open.first.0 < GRAIN_MS => open.last = now,
            _ => self.begin(Stretch { base: offsets.start, first: now, last: now }),
        }
    }

    pub fn arrival(&self, offset: Offset) -> Timestamp {
        let later = self.stretches.partition_point(|stretch| stretch.base <= offset);
        let Some(Stretch { base, first, last }) = self.stretches[..later].last() else {
            return self.opened;
        };
        let end = self.stretches.get(later).map_or(self.end, |next| next.base);
        let part = (offset.0 - base.0) as f64 / (end.0 - base.0 - 1).max(1) as f64;
        *first + (*last - *first).mul_f64(part.min(1.0))
    }

    fn begin(&mut self, stretch: Stretch) {
        if self.stretches.len() == MAX_STRETCHES {
            self.join_two(stretch.first);
        } else {
            self.stretches.reserve_exact(1);
        }
        self.stretches.push(stretch);
    }

    fn join_two(&mut self, now: Timestamp) {
        let blur = |pair: &[Stretch]| {
            (pair[1].last.0 - pair[0].first.0) as f32 / (now.0 - pair[1].last.0).max(1) as f32
        };
        let blurs = self.stretches.windows(2).map(blur).enumerate();
        if let Some((index, _)) = blurs.min_by(|(_, a), (_, b)| a.total_cmp(b)) {
            self.stretches[index].last = self.stretches.remove(index + 1).last;
        }
    }
}
