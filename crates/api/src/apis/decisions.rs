//! Puts the entries of an admin request before the controller.

use std::time::Duration;

use carril_controller::Call as Command;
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
pub(super) async fn decide<C: Command<Answer: Send> + Send + 'static>(
    call: &Call,
    timeout: Duration,
    commands: Vec<Result<C, Refusal>>,
) -> Vec<Result<C::Answer, Refusal>> {
    let deadline = Instant::now() + timeout;
    in_waves(commands, |command| {
        let asked = command.and_then(|command| match deadline - Instant::now() {
            Duration::ZERO => Err(ErrorCode::RequestTimedOut.into()),
            left => Ok(call.broker().admin(command, left)),
        });
        async move { asked?.await }
    })
    .await
}
