//! Drives a transaction coordinator as its driver would.

mod ending;
mod fencing;
mod limits;
mod simulation;
mod stage;
mod waiting;
