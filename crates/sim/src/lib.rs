//! Runs real brokers under seeded faults, in simulated time.
//!
//! [`simulate`] is the entry point: it gives a script a [`Cluster`] on one paused runtime and checks
//! every [`Invariant`] meanwhile. [`chaos`] and [`exactly_once_chaos`] draw faults at random.
//! Nothing here touches a real disk, socket or clock, so a seed always replays exactly.

mod audit;
mod clients;
mod cluster;
mod convergence;
mod invariant;
mod ledger;
mod machine;
mod nemesis;
mod network;
mod offsets;
mod once;
mod run;
mod seeds;
mod trace;

pub use clients::{Clients, read_log};
pub use cluster::Cluster;
pub use invariant::Invariant;
pub use ledger::Record;
pub use machine::Machine;
pub use nemesis::{chaos, exactly_once_chaos};
pub use network::Network;
pub use once::{Entry, read_committed};
pub use run::{Failure, simulate};
pub use seeds::{first_failure, wanted_seeds};
