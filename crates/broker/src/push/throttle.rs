//! Limits the rate at which replicas catch up.

use parking_lot::Mutex;
use tokio::time::Instant;

/// How many seconds of unused rate are kept. It covers the pause of a starved link.
const BURST_SECONDS: f64 = 0.5;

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
            Balance {
                bytes: balance.map_or(0.0, earned).min((rate as f64 * BURST_SECONDS).max(1.0)),
                at,
            }
        });
        balance.map_or(u64::MAX, |balance| balance.bytes as u64)
    }

    pub fn spend(&self, bytes: usize) {
        if let Some(balance) = self.0.lock().as_mut() {
            balance.bytes -= bytes as f64;
        }
    }
}
