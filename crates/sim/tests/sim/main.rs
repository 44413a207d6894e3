//! The random runs, and scripted scenarios on the same simulator.

mod balancing;
mod compaction;
mod disks;
mod failover;
mod membership;
mod moves;
mod random;
mod replication;
mod routes;
mod stage;
mod transactions;
