//! Work that a request hands to the disk's threads, timed so that its client can be charged.
//!
//! The time is left on the thread that waited for the work. Whoever serves the request is running
//! there at that moment, and can pick it up before another task does.

use std::cell::Cell;
use std::time::{Duration, Instant};

use carril_bulk::without_rests;
use carril_disk::{Disk, blocking};

thread_local! {
    static DELEGATED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long the work took whose results this thread has received since it last asked.
pub fn take_delegated_time() -> Duration {
    DELEGATED.take()
}

/// Like [`blocking`]. Waiting for a free thread does not count, nor does resting.
pub(crate) async fn delegate<T: Send + 'static>(
    disk: &dyn Disk,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    let timed = || {
        let began = without_rests(Instant::now());
        (job(), without_rests(Instant::now()) - began)
    };
    let (outcome, took) = blocking(disk, timed).await;
    DELEGATED.set(DELEGATED.get() + took);
    outcome
}
