//! Counts requests and connections for the metrics page.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use carril_broker::{ApiStats, LATENCY_BOUNDS};
use carril_wire::ErrorCode;

/// Room for Kafka's error codes. The code -1 takes the slot of 0, which is no error.
const ERROR_SLOTS: usize = 160;

pub(crate) struct Meter {
    /// The last is for requests above every bound.
    buckets: [AtomicU64; LATENCY_BOUNDS.len() + 1],
    micros: AtomicU64,
    errors: [AtomicU64; ERROR_SLOTS],
}

/// How an authentication, or the session that it began, has ended.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Succeeded,
    Renewed,
    Refused,
    TlsFailed,
    OutOfTurn,
    TimedOut,
    Unavailable,
    Expired,
}

/// In the order of [`Outcome`].
const OUTCOMES: [&str; 8] = [
    "succeeded",
    "renewed",
    "refused",
    "tls_failed",
    "out_of_turn",
    "timed_out",
    "unavailable",
    "expired",
];

#[derive(Default)]
pub(crate) struct Outcomes([AtomicU64; OUTCOMES.len()]);

impl Outcomes {
    pub fn count(&self, outcome: Outcome) {
        self.0[outcome as usize].fetch_add(1, Relaxed);
    }

    pub fn read(&self) -> Vec<(&'static str, u64)> {
        OUTCOMES.into_iter().zip(self.0.iter().map(|count| count.load(Relaxed))).collect()
    }
}

impl Meter {
    pub fn new() -> Self {
        let errors = [const { AtomicU64::new(0) }; ERROR_SLOTS];
        Self { buckets: Default::default(), micros: AtomicU64::new(0), errors }
    }

    pub fn count_request(&self, latency: Duration) {
        self.buckets[LATENCY_BOUNDS.partition_point(|bound| *bound < latency)]
            .fetch_add(1, Relaxed);
        self.micros.fetch_add(((latency.as_nanos() + 500) / 1000) as u64, Relaxed);
    }

    pub fn count_code(&self, code: i16) {
        if code != 0 {
            let slot = usize::try_from(code).ok().filter(|slot| *slot < ERROR_SLOTS);
            self.errors[slot.unwrap_or(0)].fetch_add(1, Relaxed);
        }
    }

    pub fn read(&self, name: &'static str) -> ApiStats {
        let mut total = 0;
        let latency_buckets = std::array::from_fn(|bucket| {
            total += self.buckets[bucket].load(Relaxed);
            total
        });
        let errors = (0..).zip(&self.errors).map(|(slot, count)| (slot, count.load(Relaxed)));
        let seen = errors.filter(|(_, count)| *count > 0);
        ApiStats {
            name,
            requests: total + self.buckets[LATENCY_BOUNDS.len()].load(Relaxed),
            errors: seen.map(|(slot, count)| (code_name(slot), count)).collect(),
            latency_buckets,
            latency_sum: Duration::from_micros(self.micros.load(Relaxed)),
        }
    }
}

fn code_name(code: i16) -> String {
    let code = ErrorCode::try_from_code(code).unwrap_or(ErrorCode::UnknownServerError);
    let mut name = String::new();
    for letter in format!("{code:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}
