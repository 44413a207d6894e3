//! How a command fails: one line for the person, and a status for a script.

use std::fmt::Display;

/// For `carril --help`.
pub const STATUSES: &str = "\
Exit codes:
  0  done                                4  no such topic, group, node, route or user
  1  refused, or failed otherwise        5  not logged in, or not allowed
  2  a mistake in the command line       6  a check found trouble
  3  no node answers; try again          7  not confirmed, so nothing was changed
  serve, health, hot, balance, voter and node drain give 1 for all but what they cannot parse.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Failed = 1,
    Usage = 2,
    Unavailable = 3,
    NotFound = 4,
    Denied = 5,
    Faulty = 6,
    Declined = 7,
}

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    /// Not yet escaped.
    pub message: String,
}

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// For the commands whose every failure scripts know as 1. A container's health check, for
    /// one, may give no other.
    pub fn plain(message: impl Display) -> Self {
        Self::new(Status::Failed, message)
    }
}
