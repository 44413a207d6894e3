//! The coordinator, driven through its public interface.

mod calls;
mod consumer;
mod failover;
mod gathering;
mod limits;
mod log;
mod offsets;
mod rebalancing;
mod simulation;
mod stage;
mod static_members;
mod steering;
mod transactions;
