//! A count that only rises, as it stood at its latest few samples.

use std::collections::VecDeque;
use std::time::Duration;

use carril_wire::Timestamp;

/// At most `POINTS` samples, the oldest first.
#[derive(Debug, Default)]
pub(super) struct Curve<const POINTS: usize>(VecDeque<(Timestamp, f64)>);

impl<const POINTS: usize> Curve<POINTS> {
    /// A sample that is no later than the last only corrects that one's count.
    pub fn push(&mut self, at: Timestamp, count: f64) {
        if let Some(last) = self.0.back_mut().filter(|(last, _)| *last >= at) {
            last.1 = count;
            return;
        }
        if self.0.len() == POINTS {
            self.0.pop_front();
        }
        self.0.push_back((at, count));
    }

    pub fn first(&self) -> Option<(Timestamp, f64)> {
        self.0.front().copied()
    }

    pub fn last(&self) -> Option<(Timestamp, f64)> {
        self.0.back().copied()
    }

    pub fn longest_gap(&self) -> Option<Duration> {
        self.steps().map(|(earlier, later)| later.0 - earlier.0).max()
    }

    /// The rise over the `span` that ends at `end`. Before the first sample, the mean rate holds.
    pub fn rise(&self, end: Timestamp, span: Duration) -> f64 {
        let covered = self.first().map_or(Duration::ZERO, |(first, _)| span.min(end - first));
        let start = Timestamp(end.0 - covered.as_millis() as i64);
        let unseen = (span - covered).as_secs_f64() * self.rate(Duration::MAX);
        self.at(end) - self.at(start) + unseen
    }

    /// The rise a second up to the last sample, from the latest one that is `span` older or else
    /// from the first.
    pub fn rate(&self, span: Duration) -> f64 {
        let Some((first, last)) = self.first().zip(self.last()) else { return 0.0 };
        let start = self.0.iter().rev().find(|(at, _)| last.0 - *at >= span);
        rate_between(start.copied().unwrap_or(first), last)
    }

    fn at(&self, time: Timestamp) -> f64 {
        match self.steps().find(|(_, later)| later.0 >= time) {
            Some((from, to)) => from.1 + rate_between(from, to) * (time - from.0).as_secs_f64(),
            None => self.last().map_or(0.0, |(_, count)| count),
        }
    }

    fn steps(&self) -> impl Iterator<Item = ((Timestamp, f64), (Timestamp, f64))> {
        self.0.iter().copied().zip(self.0.iter().copied().skip(1))
    }
}

/// Zero if no time has passed.
pub(super) fn rate_between(earlier: (Timestamp, f64), later: (Timestamp, f64)) -> f64 {
    let span = later.0 - earlier.0;
    if span.is_zero() { 0.0 } else { (later.1 - earlier.1) / span.as_secs_f64() }
}
