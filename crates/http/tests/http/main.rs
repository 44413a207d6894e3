//! The HTTP side of a real broker that runs in this process, on a disk in memory.

mod access;
mod console;
mod health;
mod limits;
mod metrics;
mod node;
mod quorum;
mod rights;
mod secured;
