//! Groups with the consumer protocol.

mod actors;
mod assignors;
pub mod crew;
mod limits;
pub mod membership;
mod migration;
mod offsets;
mod sight;
mod simulation;
mod steering;
mod topics;
