//! The placement planner, run round after round against the real controller.

mod duties;
mod random;
mod restraint;
mod traffic;
mod world;
