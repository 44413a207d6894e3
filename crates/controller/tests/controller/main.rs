//! The controller, driven through its public interface.

mod access;
mod cluster;
mod configs;
mod elections;
mod encoding;
mod group_configs;
mod liveness;
mod nodes;
mod placement;
mod reassignment;
mod recovery;
mod relocation;
mod routes;
mod simulation;
mod topics;
