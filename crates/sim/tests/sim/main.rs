//! The random runs, and scripted scenarios on the same simulator.

mod balancing;
mod disks;
mod failover;
mod membership;
mod moves;
mod random;
mod replication;
mod stage;
