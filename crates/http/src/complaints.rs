//! Keeps strangers from flooding the log.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(10);
const MAX_LINES: u32 = 50;

/// The lines of one kind.
#[derive(Default)]
pub(crate) struct Complaints(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    window_ends: Option<Instant>,
    logged: u32,
    unlogged: u64,
}

impl Complaints {
    /// Calls `log` unless there have been too many lines. It gets the number of those left out.
    pub fn make(&self, log: impl FnOnce(Option<u64>)) {
        let (mut tally, now) = (self.0.lock(), Instant::now());
        if tally.window_ends.is_none_or(|end| end <= now) {
            (tally.window_ends, tally.logged) = (Some(now + WINDOW), 0);
        }
        if tally.logged == MAX_LINES {
            tally.unlogged += 1;
            return;
        }
        tally.logged += 1;
        log(Some(std::mem::take(&mut tally.unlogged)).filter(|&count| count > 0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_cut_and_the_next_line_counts_the_rest() {
        let (complaints, mut lines) = (Complaints::default(), Vec::new());
        (0..MAX_LINES + 7).for_each(|_| complaints.make(|unlogged| lines.push(unlogged)));
        tokio::time::advance(WINDOW).await;
        complaints.make(|unlogged| lines.push(unlogged));
        assert_eq!(lines, [&[None; MAX_LINES as usize][..], &[Some(7)]].concat());
    }
}
