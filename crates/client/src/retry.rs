//! How long to go on after a failure.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Client, Error};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A node that has just started may not know of a topic yet.
const PATIENCE_FOR_A_TOPIC: Duration = Duration::from_secs(3);

/// One run of failures.
pub(crate) struct Retry {
    client: Client,
    patience: Duration,
    since: Option<Instant>,
}

impl Retry {
    pub fn new(client: Client, patience: Duration) -> Self {
        Self { client, patience, since: None }
    }

    /// Pauses before the next attempt, or gives the error back if there is to be none.
    pub async fn after(&mut self, error: Error) -> Result<(), Error> {
        let patience = match error {
            Error::NoTopic(_) => self.patience.min(PATIENCE_FOR_A_TOPIC),
            _ if error.is_passing() => self.patience,
            _ => return Err(error),
        };
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if waited >= patience {
            return Err(error);
        }
        self.client.ask_elsewhere();
        sleep(waited.clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
        Ok(())
    }

    pub fn reset(&mut self) {
        self.since = None;
    }
}
