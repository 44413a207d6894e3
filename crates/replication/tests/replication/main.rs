//! The replication core, against logs that are lists of epochs.

mod agreement;
mod leading;
mod model;
