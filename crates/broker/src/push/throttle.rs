//! Limits the rate at which replicas catch up.

use parking_lot::Mutex;
use tokio::time::Instant;

/// How many seconds of unused rate are kept. Live traffic would feel a larger burst.
const BURST_SECONDS: f64 = 0.05;
/// A slow rate keeps more, to cover the long pause of a link that has starved for a large batch.
const SLOW_BURST_SECONDS: f64 = 0.5;
const MAX_SLOW_BURST_BYTES: f64 = (2 << 20) as f64;

/// Which of the two rates apply to a replica.
#[derive(Clone, Copy, Default)]
pub(crate) struct Throttles {
    pub leader: bool,
    pub follower: bool,
}

/// How many bytes of one replica a message may carry.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub bytes: usize,
    /// In a move by the balancer: of the records that were there before it began.
    pub backlog_bytes: Option<usize>,
}

/// A token bucket that may go into debt, since a batch is sent whole. The rate is an argument, so
/// a new one takes effect at once.
#[derive(Default)]
pub(super) struct Throttle(Mutex<Option<Balance>>);

#[derive(Clone, Copy)]
struct Balance {
    bytes: f64,
    at: Instant,
}

impl Throttle {
    /// The bytes that may be sent now.
    pub fn allowance(&self, rate: Option<u64>) -> u64 {
        let (mut balance, at) = (self.0.lock(), Instant::now());
        *balance = rate.map(|rate| {
            let earned = |last: Balance| last.bytes + (at - last.at).as_secs_f64() * rate as f64;
            Balance { bytes: balance.map_or(0.0, earned).min(burst(rate as f64)), at }
        });
        balance.map_or(u64::MAX, |balance| balance.bytes as u64)
    }

    pub fn spend(&self, bytes: usize) {
        if let Some(balance) = self.0.lock().as_mut() {
            balance.bytes -= bytes as f64;
        }
    }
}

fn burst(rate: f64) -> f64 {
    (rate * SLOW_BURST_SECONDS).clamp(1.0, MAX_SLOW_BURST_BYTES).max(rate * BURST_SECONDS)
}
