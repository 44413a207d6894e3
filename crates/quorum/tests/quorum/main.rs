//! The quorum through its public interface, on simulated disks and a paused clock.

mod chaos;
mod cluster;
mod disk;
mod elections;
mod members;
mod replication;
