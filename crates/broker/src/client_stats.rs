//! Figures of the Kafka clients' traffic: their listener counts them, and the HTTP one shows them.

use std::time::Duration;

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

/// The figures at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClientStats {
    /// Every advertised API.
    pub apis: Vec<ApiStats>,
    /// Those with TLS or SASL.
    pub listeners: Vec<ListenerStats>,
    pub open_connections: usize,
    /// Connections turned away at `max.connections`.
    pub refused_connections: u64,
    /// Connections turned away at `max.connections.per.ip`.
    pub refused_by_address: u64,
    /// Connections closed to make room, because they had not authenticated.
    pub displaced_connections: u64,
    /// Connections closed for something that their client did.
    pub faulted_connections: u64,
    /// How much of `queued.max.request.bytes` is in use.
    pub request_bytes: usize,
    pub fetch_sessions: usize,
}

/// One listener's figures since the start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenerStats {
    pub name: String,
    /// How many have had each outcome.
    pub authentications: Vec<(&'static str, u64)>,
    /// In seconds since 1970.
    pub certificate_expiry: Option<i64>,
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
