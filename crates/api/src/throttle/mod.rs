//! Applies client quotas to a connection.
//!
//! The [`Gate`] holds a request back before its body is read, and the [`Pacer`] charges for it and
//! tells the client how long to pause. While the cluster has no quota, each costs one test.

mod gate;
mod head;
mod pacer;
mod responses;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use carril_broker::take_delegated_time;
use carril_metadata::access::QuotaKind;
use carril_security::quota::Allowance;
use parking_lot::Mutex;

pub(crate) use gate::Gate;
pub(crate) use head::HEAD_BYTES;
pub(crate) use pacer::Pacer;
pub(crate) use responses::Throttled;

/// Whatever waits looks again this often, in case its quota has changed.
const LONGEST_NAP: Duration = Duration::from_millis(500);

/// What a connection's gate and its requests have in common.
#[derive(Default)]
pub(crate) struct Throttle {
    /// Whether a quota applied to the latest request.
    is_limited: AtomicBool,
    tab: Mutex<Option<Box<Tab>>>,
}

struct Tab {
    allowance: Allowance,
    /// Time on the node's threads that has not been charged yet.
    unbilled: Duration,
    /// Set while the connection has the thread, if its time counts.
    running_since: Option<Instant>,
    /// Whether the latest request has been charged for.
    is_billed: bool,
}

impl Throttle {
    pub fn is_limited(&self) -> bool {
        self.is_limited.load(Relaxed)
    }

    /// How many bytes of records one fetch should take, at most.
    pub fn fetch_room(&self) -> usize {
        let room = || self.with(|tab, now| tab.allowance.fetch_room(now));
        self.is_limited().then(room).flatten().unwrap_or(usize::MAX)
    }

    fn with<T>(&self, act: impl FnOnce(&mut Tab, Instant) -> T) -> Option<T> {
        self.tab.lock().as_mut().map(|tab| act(tab, Instant::now()))
    }
}

impl Tab {
    fn new(allowance: Allowance) -> Box<Self> {
        Box::new(Self { allowance, unbilled: Duration::ZERO, running_since: None, is_billed: true })
    }

    fn start_clock(&mut self, now: Instant) {
        if self.running_since.is_none() && self.allowance.has(QuotaKind::Request) {
            // What is there was done for other tasks.
            take_delegated_time();
            self.running_since = Some(carril_bulk::without_rests(now));
        }
    }

    fn stop_clock(&mut self, now: Instant) {
        if let Some(since) = self.running_since.take() {
            self.unbilled += carril_bulk::without_rests(now) - since + take_delegated_time();
        }
    }

    fn bill(&mut self, now: Instant) {
        self.stop_clock(now);
        self.allowance.spend_time(std::mem::take(&mut self.unbilled), now);
        self.is_billed = true;
        self.start_clock(now);
    }
}

/// Leaving does not cancel the bill.
impl Drop for Tab {
    fn drop(&mut self) {
        if !self.unbilled.is_zero() {
            self.bill(Instant::now());
        }
    }
}
