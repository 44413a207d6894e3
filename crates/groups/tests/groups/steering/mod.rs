//! The coordinator moving partitions between the members of a classic group.

pub mod clients;
mod commits;
mod moves;
mod sharing;
mod simulation;
mod survey;
pub mod team;
