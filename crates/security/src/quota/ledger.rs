//! The quotas in force on a node, and what has been drawn on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use carril_metadata::Image;
use carril_metadata::access::QuotaKind;
use parking_lot::Mutex;

use super::allowance::Share;
use super::bucket::Limit;
use super::precedence::resolve;
use super::table::{Key, Table};
use crate::Principal;

const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Connections keep the buckets that they find here, so a request does not take its lock.
#[derive(Default)]
pub struct Ledger {
    edition: AtomicU64,
    books: Mutex<Books>,
    reported: Mutex<Option<Instant>>,
    /// By kind of quota, here and below.
    throttled: [AtomicU64; 3],
    throttled_micros: [AtomicU64; 3],
    held_micros: [AtomicU64; 3],
}

#[derive(Default)]
struct Books {
    image: Arc<Image>,
    window: Duration,
    editions: u64,
    table: Table,
}

/// The figures since the start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaStats {
    pub kinds: [Throttling; 3],
    pub buckets: usize,
    /// How often a client id had to share a bucket for want of room.
    pub overflows: u64,
}

/// What one kind of quota has cost clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Throttling {
    pub kind: QuotaKind,
    /// Requests after which a connection had to pause.
    pub requests: u64,
    pub paused: Duration,
    /// How long requests and replies waited for their turns.
    pub held: Duration,
}

impl Ledger {
    /// Puts an image's quotas in force. A `window`'s worth of each can be saved up.
    pub fn follow(&self, image: &Arc<Image>, window: Duration) {
        let mut books = self.books.lock();
        let is_changed = window != books.window || image.has_other_quotas(&books.image);
        (books.image, books.window) = (image.clone(), window);
        if is_changed {
            books.editions += 1;
            let has_quotas = image.quotas().len() > 0;
            self.edition.store(if has_quotas { books.editions } else { 0 }, Relaxed);
        }
        if image.quotas().len() == 0 {
            books.table.clear();
        }
    }

    /// Zero while there is no quota at all. Otherwise it changes whenever one does.
    pub fn edition(&self) -> u64 {
        self.edition.load(Relaxed)
    }

    pub fn stats(&self) -> QuotaStats {
        let kinds = QuotaKind::EACH.map(|kind| {
            let read = |counters: &[AtomicU64; 3]| counters[kind as usize].load(Relaxed);
            Throttling {
                kind,
                requests: read(&self.throttled),
                paused: Duration::from_micros(read(&self.throttled_micros)),
                held: Duration::from_micros(read(&self.held_micros)),
            }
        });
        let table = &self.books.lock().table;
        QuotaStats { kinds, buckets: table.len(), overflows: table.overflows }
    }

    /// Whether a throttled client may be named in the log now.
    pub fn may_report(&self, now: Instant) -> bool {
        let mut reported = self.reported.lock();
        reported.take_if(|last| now >= *last + REPORT_INTERVAL);
        reported.is_none() && reported.replace(now).is_none()
    }

    /// A client's share in each kind of quota, and the edition that gives them.
    pub(super) fn shares(
        &self,
        user: &Principal,
        client_id: &str,
        now: Instant,
    ) -> ([Option<Share>; 3], u64) {
        let mut books = self.books.lock();
        let settings = resolve(&books.image, user.name(), client_id);
        let shares = QuotaKind::EACH.map(|kind| {
            let (level, setting) = settings[kind as usize]?;
            let per_second = if kind == QuotaKind::Request { setting / 100.0 } else { setting };
            let limit = Limit { per_second, burst: per_second * books.window.as_secs_f64() };
            let key = Key::new(kind, level, user, client_id);
            Some(Share { bucket: books.table.open(key, user, limit, now), burst: limit.burst })
        });
        (shares, self.edition())
    }

    pub(super) fn count_pause(&self, kind: QuotaKind, pause: Duration) {
        self.throttled[kind as usize].fetch_add(1, Relaxed);
        self.throttled_micros[kind as usize].fetch_add(pause.as_micros() as u64, Relaxed);
    }

    pub fn count_hold(&self, kind: QuotaKind, hold: Duration) {
        self.held_micros[kind as usize].fetch_add(hold.as_micros() as u64, Relaxed);
    }
}
