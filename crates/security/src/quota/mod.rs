//! Holds clients to their quotas, with token buckets that may go into debt.
//!
//! A node has one [`Ledger`], and each connection an [`Allowance`] on it. Work is booked before it
//! is done and waits for its [`Turn`], which comes when all that was booked earlier is paid for. So
//! a client gains nothing by opening more connections, or by ignoring its throttle time.

mod allowance;
mod bucket;
mod ledger;
mod precedence;
mod table;
#[cfg(test)]
mod tests;

pub use allowance::{Allowance, Pause};
pub use bucket::Turn;
pub use ledger::{Ledger, QuotaStats, Throttling};
