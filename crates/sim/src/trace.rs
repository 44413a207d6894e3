//! The story of the run on this thread: a hash of all that happened, and the first violation.

use std::cell::RefCell;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Once;
use std::time::Duration;

use tokio::time::Instant;

use crate::Invariant;

thread_local! {
    static STORY: RefCell<Option<Story>> = const { RefCell::new(None) };
}

pub(crate) struct Story {
    began: Instant,
    pub hash: DefaultHasher,
    pub violation: Option<Violation>,
}

#[derive(Debug)]
pub(crate) struct Violation {
    pub at: Duration,
    pub invariant: Invariant,
    pub detail: String,
}

/// Adds a line to the trace.
macro_rules! note {
    ($($line:tt)*) => { $crate::trace::write_line(format_args!($($line)*)) };
}

/// Fails the run unless the condition holds.
macro_rules! require {
    ($holds:expr, $invariant:ident, $($detail:tt)*) => {
        match $holds {
            true => {}
            false => $crate::trace::violate($crate::Invariant::$invariant, format!($($detail)*)),
        }
    };
}

pub(crate) use {note, require};

/// Call it within the runtime.
pub(crate) fn begin() {
    static HOOK: Once = Once::new();
    HOOK.call_once(catch_panics);
    STORY.set(Some(Story { began: Instant::now(), hash: DefaultHasher::new(), violation: None }));
}

pub(crate) fn end() -> Story {
    STORY.take().expect("a run has begun")
}

/// The simulated time since the run began.
pub(crate) fn elapsed() -> Duration {
    with_story(|story| story.began.elapsed()).unwrap_or_default()
}

pub(crate) fn write_line(line: fmt::Arguments<'_>) {
    tracing::info!(target: "sim", "{line}");
    absorb(line.to_string());
}

/// Adds an event to the hash alone.
pub(crate) fn absorb(event: impl Hash) {
    with_story(|story| (story.began.elapsed(), event).hash(&mut story.hash));
}

pub(crate) fn violate(invariant: Invariant, detail: String) {
    let violation = Violation { at: elapsed(), invariant, detail };
    with_story(|story| _ = story.violation.get_or_insert(violation));
}

pub(crate) fn is_violated() -> bool {
    with_story(|story| story.violation.is_some()).unwrap_or(false)
}

pub(crate) fn digest(story: &Story) -> u64 {
    story.hash.finish()
}

fn with_story<T>(visit: impl FnOnce(&mut Story) -> T) -> Option<T> {
    STORY.with_borrow_mut(|story| story.as_mut().map(visit))
}

/// Tokio keeps a task's panic to itself, so it is caught on its way there.
fn catch_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        violate(Invariant::NothingPanics, panic.to_string());
        report(panic);
    }));
}
