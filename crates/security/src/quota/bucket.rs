//! One quota's account, which all the connections that share the quota draw on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// The most that a throttle time can say.
const LONGEST_WAIT: Duration = Duration::from_millis(i32::MAX as u64);

/// In bytes, or in seconds of a thread's time.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub per_second: f64,
    /// How much can be saved up.
    pub burst: f64,
}

pub(super) struct Bucket(Mutex<Totals>);

/// Both totals run from the bucket's beginning, so a place in the queue is one number, and holds
/// good when the limit changes.
struct Totals {
    limit: Limit,
    earned: f64,
    spent: f64,
    as_of: Instant,
}

/// A place in a bucket's queue. What it booked is given back if it is dropped before it has come.
pub struct Turn {
    bucket: Arc<Bucket>,
    /// It comes when the bucket has earned this much.
    due: f64,
    refund: f64,
}

impl Bucket {
    pub fn full(limit: Limit, now: Instant) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Totals { limit, earned: limit.burst, spent: 0.0, as_of: now })))
    }

    /// A debt is kept, and paid off at the new rate.
    pub fn set_limit(&self, limit: Limit, now: Instant) {
        self.at(now).limit = limit;
    }

    /// Whether a new bucket would serve just as well.
    pub fn is_full(&self, now: Instant) -> bool {
        let totals = self.at(now);
        totals.earned >= totals.spent + totals.limit.burst
    }

    pub fn spend(&self, amount: f64, now: Instant) {
        self.at(now).spent += amount;
    }

    pub fn book(self: &Arc<Self>, amount: f64, now: Instant) -> Turn {
        let mut totals = self.at(now);
        let due = totals.spent;
        totals.spent += amount;
        Turn { bucket: self.clone(), due, refund: amount }
    }

    fn at(&self, now: Instant) -> MutexGuard<'_, Totals> {
        let mut totals = self.0.lock();
        // Another thread may have come by with a later time.
        let elapsed = now.saturating_duration_since(totals.as_of);
        let earned = totals.earned + totals.limit.per_second * elapsed.as_secs_f64();
        totals.earned = earned.min(totals.spent + totals.limit.burst);
        totals.as_of += elapsed;
        totals
    }
}

impl Turn {
    pub(super) fn is_in(&self, bucket: &Arc<Bucket>) -> bool {
        Arc::ptr_eq(&self.bucket, bucket)
    }

    /// How long until it comes. Once that is zero, it counts as taken.
    pub(super) fn wait(&mut self, now: Instant) -> Duration {
        let totals = self.bucket.at(now);
        // Refunds may have taken away what it was queued behind.
        let owed = self.due.min(totals.spent - self.refund) - totals.earned;
        let wait = match owed {
            ..=0.0 => Duration::ZERO,
            _ => {
                Duration::try_from_secs_f64(owed / totals.limit.per_second).unwrap_or(LONGEST_WAIT)
            }
        };
        if wait.is_zero() {
            self.refund = 0.0;
        }
        wait.min(LONGEST_WAIT)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if self.refund > 0.0 {
            self.bucket.0.lock().spent -= self.refund;
        }
    }
}
