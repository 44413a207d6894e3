//! Runs the cores against disk, peers and the clock.
//!
//! [`Broker`] is the entry point. It reaches the machine only through an [`Environment`], so the
//! simulator runs this very code. It knows nothing of clients' wire versions.

mod agenda;
mod backoff;
mod balance;
mod broker;
mod client_stats;
mod clock;
mod control;
mod coordinator;
mod data_dir;
mod environment;
mod error;
mod forward;
mod hosting;
mod latest;
mod load;
mod machine;
mod peer;
mod producer_ids;
mod push;
mod replica;
mod session;
mod tasks;
mod upkeep;
mod view;
mod watch;

pub use balance::{GroupOutlook, MemberLoad, Outlook};
pub use broker::{Broker, NodeStats};
pub use carril_log::FirstBatch;
pub use carril_replication::FollowerLag;
pub use client_stats::{ApiStats, ClientStats, LATENCY_BOUNDS};
pub use control::{QuorumMember, QuorumReport, VoterChange};
pub use environment::{Environment, Network, Stream};
pub use error::StartError;
pub use load::{Consumption, HotSpots, HotTopics};
pub use replica::{
    Acks, Fetched, Leading, Located, Pending, Rates, Read, Receipt, Replica, ReplicaStats, Seek,
    Source, Traffic,
};
pub use view::View;
pub use watch::{Watch, Watcher};
