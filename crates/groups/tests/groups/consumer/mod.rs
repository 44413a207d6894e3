//! Groups with the consumer protocol.

mod actors;
mod assignors;
mod crew;
mod limits;
mod membership;
mod migration;
mod offsets;
mod simulation;
mod steering;
mod topics;
