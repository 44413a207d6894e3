//! The settings and the fixed bounds of one coordinator.

use std::time::Duration;

pub const MAX_ID_BYTES: usize = 1024;
/// Each change writes them all again, in one record.
pub const MAX_PARTITIONS_PER_TRANSACTION: usize = 10_000;
/// Over all open transactions of a coordinator.
pub const MAX_OPEN_PARTITIONS: usize = 250_000;
/// Requests that wait for the markers of their id's last transaction.
pub const MAX_WAITING: usize = 512;
/// After this long such a request is told to come back.
pub const MAX_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The longest timeout that a producer may ask for.
    pub max_timeout: Duration,
    /// How long an id without an open transaction is remembered.
    pub id_expiration: Duration,
    pub max_ids: usize,
}
