//! What the cluster has agreed on: metadata records, the [`Image`] they build, and the table of
//! settings.
//!
//! It does not know who decides on a record, or why.

pub mod access;
mod annex;
mod decision;
mod history;
mod image;
mod node;
mod record;
mod route;
pub mod settings;
mod topic;

pub use decision::{Decision, Effect, Figure, Measurement, Move, MoveKind, Subject, Verdict};
pub use history::History;
pub use image::Image;
pub use node::{Address, BadAddress, Duty, Listener, Node, NodeState};
pub use record::{BadMetadata, Change, Overrides, Record, Resource};
pub use route::{Checkpoint, Feed, Pause, Remedy, Route, RouteEnd, RouteMode, RouteStart, Rule};
pub use topic::{
    INTERNAL_TOPICS, OFFSETS_TOPIC, Partition, TRANSACTIONS_TOPIC, Topic, is_internal,
};
