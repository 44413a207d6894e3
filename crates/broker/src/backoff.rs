//! Pauses between attempts.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(5);
const LONGEST: Duration = Duration::from_millis(250);

/// A pause that doubles, but stays short enough not to show in a failover.
#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    pub fn next(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST, LONGEST);
        self.0
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next()).await;
    }
}
