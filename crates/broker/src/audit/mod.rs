//! Logs who was denied what, and who changed what, on the node that received the request.

mod complaints;
mod deeds;

use std::fmt::{self, Display, Write};
use std::time::Duration;

use carril_metadata::access::Operation;
use carril_security::{Caller, Resource};
use carril_wire::ErrorCode;
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{info, warn};

use crate::Broker;

pub use complaints::Complaints;
pub use deeds::Deed;

const WINDOW: Duration = Duration::from_secs(10);
const MAX_LINES: usize = 100;
/// So that one client which keeps trying cannot hide the denials of others.
const MAX_LINES_PER_CALLER: usize = 10;
const MAX_TEXT_BYTES: usize = 4096;

/// One node's denials.
#[derive(Default)]
pub(crate) struct Denials(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    total: u64,
    /// Since the last line.
    unlogged: u64,
    window_ends: Option<Instant>,
    /// The caller of each line in this window.
    logged: Vec<Caller>,
}

/// Counts a denial, and logs it unless there have been too many. `request` is the API or the route.
pub fn denied(
    broker: &Broker,
    caller: &Caller,
    operation: Operation,
    resource: Resource<'_>,
    request: &str,
) {
    let admitted = broker.denials.0.lock().admit(caller, Instant::now());
    if let Some(unlogged) = admitted {
        warn!(
            principal = %caller.principal,
            host = %caller.host,
            request = %printable(request),
            unlogged = (unlogged > 0).then_some(unlogged),
            "denied {operation} on {}",
            printable(resource),
        );
    }
}

/// Logs a change that has been made, such as `created topic "orders"`.
pub fn changed(caller: &Caller, what: impl Display) {
    info!(principal = %caller.principal, host = %caller.host, "{}", printable(what));
}

/// Logs a change that was asked for, and whose fate this node has not learnt.
pub fn attempted(caller: &Caller, what: impl Display) {
    let what = printable(what);
    info!(principal = %caller.principal, host = %caller.host, "{what} (it may not have taken effect)");
}

/// Whether a change that ends with this code may have been made all the same. The caller chooses
/// the timeout, so these must not go unlogged.
pub fn leaves_doubt(code: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(code, RequestTimedOut | NotCoordinator | CoordinatorNotAvailable | NotLeaderOrFollower)
}

impl Denials {
    pub fn total(&self) -> u64 {
        self.0.lock().total
    }
}

impl Tally {
    /// If this denial gets a line, the number of those before it that got none.
    fn admit(&mut self, caller: &Caller, now: Instant) -> Option<u64> {
        self.total += 1;
        if self.window_ends.is_none_or(|end| end <= now) {
            self.window_ends = Some(now + WINDOW);
            self.logged.clear();
        }
        let own = || self.logged.iter().filter(|other| *other == caller).count();
        if self.logged.len() >= MAX_LINES || own() >= MAX_LINES_PER_CALLER {
            self.unlogged += 1;
            return None;
        }
        self.logged.push(caller.clone());
        Some(std::mem::take(&mut self.unlogged))
    }
}

/// `text` on one line of bounded length.
fn printable(text: impl Display) -> String {
    let mut line = Line(String::new());
    if write!(line, "{text}").is_err() {
        line.0.push_str("...");
    }
    line.0
}

struct Line(String);

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for letter in text.chars() {
            match letter {
                _ if self.0.len() >= MAX_TEXT_BYTES => return Err(fmt::Error),
                _ if letter.is_control() => self.0.extend(letter.escape_default()),
                _ => self.0.push(letter),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use carril_security::Principal;

    use super::*;

    fn caller(name: impl ToString) -> Caller {
        Caller::new(Principal::user(&name.to_string()), [127, 0, 0, 1].into())
    }

    #[test]
    fn a_persistent_caller_leaves_room_for_others_and_what_is_left_out_is_told() {
        let (mut tally, now) = (Tally::default(), Instant::now());
        let lines = (0..1000).filter_map(|_| tally.admit(&caller("noisy"), now)).count();
        assert_eq!(lines, MAX_LINES_PER_CALLER);
        assert_eq!(tally.admit(&caller("quiet"), now), Some(990));
        assert_eq!(tally.admit(&caller("noisy"), now + WINDOW), Some(0));
        assert_eq!(tally.total, 1002);
    }

    #[test]
    fn many_callers_cannot_flood_the_log() {
        let (mut tally, now) = (Tally::default(), Instant::now());
        assert_eq!((0..1000).filter_map(|n| tally.admit(&caller(n), now)).count(), MAX_LINES);
    }

    #[test]
    fn a_callers_text_neither_breaks_a_line_nor_makes_it_long() {
        assert_eq!(printable("a\nb\u{1b}[2J"), r"a\nb\u{1b}[2J");
        assert_eq!(printable("x".repeat(1 << 20)).len(), MAX_TEXT_BYTES + "...".len());
    }
}
