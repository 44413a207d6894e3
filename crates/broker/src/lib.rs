//! Runs the cores against disk, peers and the clock.
//!
//! [`Broker`] is the entry point. It reaches the machine only through an [`Environment`], so the
//! simulator runs this very code. It knows nothing of clients' wire versions.

mod access;
mod agenda;
mod asking;
pub mod audit;
mod authenticator;
mod backoff;
mod balance;
mod broker;
pub mod cleaner;
mod client_stats;
mod clock;
mod control;
mod coordinator;
mod data_dir;
mod delegation;
mod environment;
mod error;
mod forward;
mod hosting;
pub mod inspect;
mod latest;
mod load;
mod machine;
pub mod offline;
mod peer;
mod producer_ids;
mod push;
mod replica;
pub mod routes;
mod session;
mod sweeper;
mod tasks;
pub mod transactions;
mod upkeep;
mod view;
mod watch;

pub use authenticator::{Authenticator, Exchange, SigningKeys};
pub use balance::{GroupOutlook, MemberLoad, Outlook};
pub use broker::{Broker, NodeStats};
pub use carril_log::{Aborted, FirstBatch, ProducerState};
pub use carril_replication::FollowerLag;
pub use client_stats::{ApiStats, ClientStats, LATENCY_BOUNDS, ListenerStats};
pub use control::{QuorumMember, QuorumReport, VoterChange};
pub use delegation::take_delegated_time;
pub use environment::{Environment, Network, Stream};
pub use error::StartError;
pub use load::{Consumption, HotSpots, HotTopics};
pub use peer::refuse_peer;
pub use replica::{
    Acks, Dispatch, Fetched, Isolation, Leading, Located, Pending, Permit, Rates, Read, Receipt,
    Replica, ReplicaStats, Seek, Source, Traffic,
};
pub use view::View;
pub use watch::{Watch, Watcher};
