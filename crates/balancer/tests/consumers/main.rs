//! The consumer planner against simulated groups, each over many seeds.

mod abstaining;
mod client;
mod moving;
mod restraint;
mod scale;
mod world;
