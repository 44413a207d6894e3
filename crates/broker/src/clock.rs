//! The broker's two times.

use carril_wire::Timestamp;
use tokio::time::Instant;

pub(crate) struct Clock {
    wall: Box<dyn Fn() -> Timestamp + Send + Sync>,
    origin: (Instant, Timestamp),
}

impl Clock {
    pub fn new(wall: Box<dyn Fn() -> Timestamp + Send + Sync>) -> Self {
        Self { origin: (Instant::now(), wall()), wall }
    }

    /// The time of day, for comparing with records' timestamps.
    pub fn wall(&self) -> Timestamp {
        (self.wall)()
    }

    /// The time of day at start plus the time since, for timeouts: it never jumps.
    pub fn steady(&self) -> Timestamp {
        self.origin.1 + self.origin.0.elapsed()
    }

    /// Waits until [`Clock::steady`] reaches `deadline`, or for ever without one.
    pub async fn sleep_until(&self, deadline: Option<Timestamp>) {
        match deadline.and_then(|deadline| self.origin.0.checked_add(deadline - self.origin.1)) {
            Some(deadline) => tokio::time::sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    }
}
