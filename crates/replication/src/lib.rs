//! One partition's replication: what a leader sends each follower, who is in sync, and how far
//! the high watermark may move.
//!
//! [`Leader`] is the entry point. The leader pushes; a follower only carries out a [`Step`] and
//! reports its [`Position`]. This crate knows no socket, file or clock.

mod leader;
mod progress;
mod step;

pub use leader::{Assignment, FollowerLag, Lane, Leader, Member, Proposal, Ticket, Urgency};
pub use step::{Epochs, Position, Step, truncation_point};
