//! Counts requests and connections for the metrics page.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use carril_wire::ErrorCode;

/// The inclusive upper bounds of the latency histogram's buckets.
pub const LATENCY_BOUNDS: [Duration; 14] = [
    Duration::from_micros(50),
    Duration::from_micros(100),
    Duration::from_micros(250),
    Duration::from_micros(500),
    Duration::from_millis(1),
    Duration::from_micros(2500),
    Duration::from_millis(5),
    Duration::from_millis(10),
    Duration::from_millis(25),
    Duration::from_millis(100),
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(5),
    Duration::from_secs(30),
];

/// Room for Kafka's error codes. The code -1 takes the slot of 0, which is no error.
const ERROR_SLOTS: usize = 160;

/// The door's figures at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DoorStats {
    /// Every advertised API.
    pub apis: Vec<ApiStats>,
    pub open_connections: usize,
    /// Connections turned away at `max.connections`.
    pub refused_connections: u64,
    /// Connections closed for something that their client did.
    pub faulted_connections: u64,
    /// How much of `queued.max.request.bytes` is in use.
    pub request_bytes: usize,
    pub fetch_sessions: usize,
}

/// One API's figures since the start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiStats {
    /// Kafka's name, such as `ListOffsets`.
    pub name: &'static str,
    /// The requests that have been served.
    pub requests: u64,
    /// How often replies held each code, by Kafka's name, such as `OFFSET_OUT_OF_RANGE`.
    pub errors: Vec<(String, u64)>,
    /// For each of [`LATENCY_BOUNDS`], the requests that took at most that long.
    pub latency_buckets: [u64; LATENCY_BOUNDS.len()],
    pub latency_sum: Duration,
}

pub(crate) struct Meter {
    /// The last is for requests above every bound.
    buckets: [AtomicU64; LATENCY_BOUNDS.len() + 1],
    micros: AtomicU64,
    errors: [AtomicU64; ERROR_SLOTS],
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
