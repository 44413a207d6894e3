//! How long a round of joins stays open for members that are not there yet.
//!
//! An empty group's first round lasts for `group.initial.rebalance.delay.ms`, again and again while
//! members keep coming. Any other newcomer may be one of a crowd, so the round stays open until
//! arrivals pause; the slower they come, the longer the pause must be.

use std::time::Duration;

use carril_wire::Timestamp;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// Also the widest gap at which two newcomers count as one crowd.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A steady stream of newcomers must not keep everyone from working.
const LONGEST_GATHERING: Duration = Duration::from_secs(10);

/// The pace of newcomers, remembered across rounds.
#[derive(Default)]
pub struct Arrivals {
    last: Option<Timestamp>,
    quiet_at: Timestamp,
}

impl Arrivals {
    pub fn note_lone(&mut self, now: Timestamp) {
        *self = Self { last: Some(now), quiet_at: now };
    }

    pub fn note_another(&mut self, now: Timestamp) {
        let gap = self.last.replace(now).map(|last| now - last).filter(|gap| *gap <= LONGEST_PAUSE);
        let pause = (gap.unwrap_or_default() * 3).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.quiet_at = self.quiet_at.max(now + pause);
    }
}

/// The gathering of one generation.
pub struct Round {
    opened: Timestamp,
    /// When to go on without the members that have not rejoined.
    pub deadline: Timestamp,
    initial_delay: Option<InitialDelay>,
}

/// `group.initial.rebalance.delay.ms`: wait one period, and another after each that saw a newcomer.
struct InitialDelay {
    period: Duration,
    until: Timestamp,
}

impl Round {
    pub fn new(now: Timestamp, timeout: Duration) -> Self {
        Self { opened: now, deadline: now + timeout, initial_delay: None }
    }

    /// The round that an empty group starts with.
    pub fn first(now: Timestamp, timeout: Duration, period: Duration) -> Self {
        let initial_delay =
            (!period.is_zero()).then(|| InitialDelay { period, until: now + period });
        Self { initial_delay, ..Self::new(now, timeout.max(period)) }
    }

    pub fn note_new_member(&mut self, now: Timestamp) {
        if let Some(InitialDelay { period, until }) = &mut self.initial_delay
            && *until - now <= *period
        {
            *until = *until + *period;
        }
    }

    /// When the round closes if every member has joined.
    pub fn closes_at(&self, arrivals: &Arrivals) -> Timestamp {
        let gathered = match &self.initial_delay {
            Some(delay) => delay.until,
            None => arrivals.quiet_at.min(self.opened + LONGEST_GATHERING),
        };
        gathered.min(self.deadline)
    }
}
