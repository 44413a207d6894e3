//! Puts the entries of an admin request before the controller.

use std::time::Duration;

use carril_broker::audit::Deed;
use carril_wire::{ErrorCode, Refusal};
use tokio::time::Instant;

use super::fields::millis;
use super::walk::in_waves;
use crate::call::Call;

/// For requests that carry no timeout.
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Some clients send zero or less and mean that they do not care to wait, not that it should fail.
pub(super) fn timeout(timeout_ms: i32) -> Duration {
    millis(timeout_ms).filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT)
}

/// The outcome of each command, or the refusal that it came with, all within one timeout.
pub(super) async fn decide<C: Deed>(
    call: &Call,
    timeout: Duration,
    commands: Vec<Result<C, Refusal>>,
) -> Vec<Result<C::Answer, Refusal>> {
    Deadline::after(timeout).for_each(commands, |it, left| decide_one(call, it, left)).await
}

pub(super) fn decide_one<C: Deed>(
    call: &Call,
    command: C,
    timeout: Duration,
) -> impl Future<Output = Result<C::Answer, Refusal>> {
    call.broker().admin_as(call.caller(), command, timeout)
}

/// When a request's time is up.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Instant);

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self(Instant::now() + timeout)
    }

    /// Starts each entry that has not been refused, with the time that is left.
    pub async fn for_each<E, T, F: Future<Output = Result<T, Refusal>>>(
        self,
        entries: Vec<Result<E, Refusal>>,
        start: impl Fn(E, Duration) -> F,
    ) -> Vec<Result<T, Refusal>> {
        in_waves(entries, |entry| {
            let asked = entry.and_then(|entry| match self.0 - Instant::now() {
                Duration::ZERO => Err(ErrorCode::RequestTimedOut.into()),
                left => Ok(start(entry, left)),
            });
            async move { asked?.await }
        })
        .await
    }
}
