//! Measures how fast a committed offset advances.
//!
//! The rate runs from one commit to another, so it is steady however seldom they come, and does
//! not depend on when it is read.

use std::time::Duration;

use carril_wire::{Offset, Timestamp};

/// The rate is taken over one to two of these, or over the last two commits if that is longer.
const WINDOW: Duration = Duration::from_secs(10);
/// A reader has stopped once two commits are overdue, with this much to spare.
const SLACK: Duration = Duration::from_secs(3);
const MAX_SILENCE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    from: Point,
    /// Takes the place of `from` when it is old enough.
    next_from: Point,
    latest: Point,
    latest_gap: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    offset: Offset,
    at: Timestamp,
}

impl Pace {
    pub fn new(offset: Offset, at: Timestamp) -> Self {
        let point = Point { offset, at };
        Self { from: point, next_from: point, latest: point, latest_gap: Duration::ZERO }
    }

    /// An offset that goes back, or that follows one which names no position, starts afresh.
    pub fn note(&mut self, offset: Offset, at: Timestamp) {
        if offset < self.latest.offset || self.latest.offset < Offset(0) {
            *self = Self::new(offset, at);
        } else if offset > self.latest.offset {
            (self.latest_gap, self.latest) = (at - self.latest.at, Point { offset, at });
            if at - self.next_from.at >= WINDOW || at - self.from.at > 3 * WINDOW {
                (self.from, self.next_from) = (self.next_from, self.latest);
            }
        }
    }

    /// Records a second.
    pub fn rate(&self, now: Timestamp) -> f32 {
        let span = self.latest.at - self.from.at;
        let has_stopped = now - self.latest.at > MAX_SILENCE.min(2 * self.latest_gap + SLACK);
        if has_stopped || span.is_zero() {
            return 0.0;
        }
        self.latest.offset.0.abs_diff(self.from.offset.0) as f32 / span.as_secs_f32()
    }
}
