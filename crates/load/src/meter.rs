//! Measures a rate over the last four seconds. Only its own events drive it.
//!
//! An event is shared between the two ticks around it, and the oldest and the newest second count
//! less towards their ends. With sharp edges, one large batch a second would be counted now three
//! times and now five.

use std::time::Duration;

use carril_wire::Timestamp;

use crate::Rate;

const TICK_MS: i64 = 250;
/// The coming tick and the latest one, which both still gather events.
const OPEN: usize = 2;
/// What each closed tick adds to the rate, in quarters.
const TAPER: [u8; 15] = [1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 3, 2, 1];
/// The sum of [`TAPER`], in seconds.
const TAPERED_SECONDS: f32 = 12.0;
const TICKS: usize = OPEN + TAPER.len();

/// How long an event has a part in the rate.
pub const SPAN: Duration = Duration::from_millis(TICKS as u64 * TICK_MS as u64);

#[derive(Clone, Debug, Default)]
pub struct Meter {
    latest: i64,
    /// The amounts at each tick, the newest first.
    ticks: [Rate; TICKS],
}

impl Meter {
    /// Counts one request.
    #[inline]
    pub fn add(&mut self, now: Timestamp, records: u64, bytes: usize) {
        self.advance(now);
        let amount = Rate { records: records as f32, bytes: bytes as f32, requests: 1.0 };
        let lateness = (now.0 - self.latest * TICK_MS).max(0) as f32 / TICK_MS as f32;
        self.ticks[0] += amount * lateness;
        self.ticks[1] += amount * (1.0 - lateness);
    }

    pub fn rate(&self, now: Timestamp) -> Rate {
        let closed = self.by_age(now).filter_map(|(age, at)| Some((age.checked_sub(OPEN)?, at)));
        closed.map(|(age, at)| at * f32::from(TAPER[age])).sum::<Rate>() * TAPERED_SECONDS.recip()
    }

    /// The records of the whole [`SPAN`], up to this moment.
    pub(crate) fn records(&self, now: Timestamp) -> f32 {
        self.by_age(now).map(|(_, at)| at.records).sum()
    }

    /// The records of about the last half second.
    pub(crate) fn latest_records(&self, now: Timestamp) -> f32 {
        self.by_age(now).take_while(|(age, _)| *age <= OPEN).map(|(_, at)| at.records).sum()
    }

    pub(crate) fn is_idle(&self, now: Timestamp) -> bool {
        self.ticks_until(now) == TICKS
    }

    fn by_age(&self, now: Timestamp) -> impl Iterator<Item = (usize, Rate)> {
        (self.ticks_until(now)..TICKS).zip(self.ticks.iter().copied())
    }

    /// Threads read the clock before they take their turn, so `now` may be a little behind.
    #[inline]
    fn ticks_until(&self, now: Timestamp) -> usize {
        (now.0 / TICK_MS - self.latest).clamp(0, TICKS as i64) as usize
    }

    #[inline]
    fn advance(&mut self, now: Timestamp) {
        let passed = self.ticks_until(now);
        if passed > 0 {
            self.ticks.copy_within(..TICKS - passed, passed);
            self.ticks[..passed].fill(Rate::default());
            self.latest = now.0 / TICK_MS;
        }
    }
}
