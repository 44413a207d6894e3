//! Decides when a connection has been idle or stalled for too long.
//!
//! Its one timer is only ever moved forward when it fires, so a request costs no registration.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use carril_metadata::settings::Settings;
use tokio::time::{Instant, Sleep};

use crate::fault::Fault;

/// While others wait for memory, a connection that holds some has one in so many parts of the read
/// timeout to make progress.
const HURRY: u32 = 10;

/// What a sleeping connection is waiting for.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    /// The client, to send the rest of a frame.
    pub awaits_frame: bool,
    /// The broker, for a reply or for memory.
    pub awaits_broker: bool,
    /// It holds memory of the budget, and is not in the queue for more.
    pub holds_memory: bool,
}

pub(super) enum Verdict {
    Wait,
    Idle,
    Close(Fault),
}

pub(super) struct Patience {
    timer: Pin<Box<Sleep>>,
    max_idle: Duration,
    read_timeout: Duration,
    last_progress: Instant,
    last_review: Instant,
    stalled_since: Option<Instant>,
}

impl Patience {
    pub fn new(settings: &Settings) -> Self {
        let (now, max_idle) = (Instant::now(), settings.connections_max_idle);
        Self {
            timer: Box::pin(tokio::time::sleep(max_idle)),
            max_idle,
            read_timeout: settings.request_read_timeout,
            last_progress: now,
            last_review: now,
            stalled_since: None,
        }
    }

    /// A request has moved on.
    pub fn progress(&mut self, now: Instant) {
        self.last_progress = now;
        self.stalled_since = None;
    }

    /// The client has taken part of a long reply.
    pub fn activity(&mut self) {
        self.last_progress = Instant::now();
    }

    /// Ready when it is time for [`Self::review`], at `latest` at the latest.
    pub fn poll(
        &mut self,
        cx: &mut Context,
        situation: Situation,
        latest: Option<Instant>,
    ) -> Poll<()> {
        let is_stalled = situation.awaits_frame || situation.holds_memory;
        self.stalled_since = is_stalled.then(|| self.stalled_since.unwrap_or_else(Instant::now));
        let due = self.next_review(situation);
        let due = latest.map_or(due, |latest| latest.min(due));
        if due < self.timer.deadline() || self.timer.deadline() <= self.last_review {
            self.timer.as_mut().reset(due);
        }
        self.timer.as_mut().poll(cx)
    }

    pub fn review(&mut self, situation: Situation, settings: &Settings) -> Verdict {
        (self.max_idle, self.read_timeout) =
            (settings.connections_max_idle, settings.request_read_timeout);
        self.last_review = Instant::now().max(self.timer.deadline());
        if situation.awaits_frame && self.stalled_for() >= self.read_timeout {
            Verdict::Close(Fault::Stalled(self.read_timeout))
        } else if !situation.awaits_broker && self.last_review - self.last_progress >= self.max_idle
        {
            Verdict::Idle
        } else {
            Verdict::Wait
        }
    }

    /// The fault of holding memory for too long, as of the last review, were others to need it.
    pub fn hoarding(&self, situation: Situation) -> Option<Fault> {
        let limit = self.read_timeout / HURRY;
        (situation.holds_memory && self.stalled_for() >= limit).then_some(Fault::Hoarding(limit))
    }

    fn stalled_for(&self) -> Duration {
        self.stalled_since.map_or(Duration::ZERO, |since| self.last_review - since)
    }

    fn next_review(&self, situation: Situation) -> Instant {
        let idle = if situation.awaits_broker { self.last_review } else { self.last_progress };
        let stall = |since: Instant| since.max(self.last_review) + self.read_timeout / HURRY;
        self.stalled_since.map(stall).into_iter().fold(idle + self.max_idle, Instant::min)
    }
}
