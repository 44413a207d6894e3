//! What the balancer decided and why, as it is stored.
//!
//! The encoding is positional, so these types never change. They hold no record's key.

use serde::{Deserialize, Serialize};

use carril_wire::Timestamp;

/// One plan that was carried out or advised, or one abstention.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// The time of day.
    pub at: Timestamp,
    pub subject: Subject,
    pub verdict: Verdict,
    /// A word for programs, such as `everyone_lags`. It stays the same from release to release.
    pub cause: String,
    /// Plain sentences for people.
    pub reason: String,
    /// At most [`Decision::MAX_MOVES`] once it is stored.
    pub moves: Vec<Move>,
    /// The moves that were cut from the list.
    pub unlisted_moves: usize,
    pub effect: Effect,
    pub measured: Option<Measurement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    /// Leaders and replicas.
    Nodes,
    /// The members of a consumer group.
    Group(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// The moves are made, or in a plan, would be.
    Move,
    /// The moves would help, but a setting forbids them.
    Advise,
    /// Nothing moves.
    Abstain,
}

/// One partition changes hands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub kind: MoveKind,
    pub topic: String,
    pub partition: i32,
    /// A node's or a member's id.
    pub from: String,
    pub to: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MoveKind {
    Consumer,
    Leader,
    Replica,
}

/// What a decision is expected to do to one measure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    /// A phrase with its unit, such as "busiest node's leader traffic over the mean".
    pub measure: String,
    pub before: Figure,
    pub predicted: Figure,
}

/// The measure of an [`Effect`], taken once the decision has had time to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    pub at: Timestamp,
    pub value: Figure,
}

/// A number, kept in thousandths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Figure(i64);

impl From<f64> for Figure {
    fn from(value: f64) -> Self {
        Self((value * 1000.0).round() as i64)
    }
}

impl From<Figure> for f64 {
    fn from(figure: Figure) -> Self {
        figure.0 as f64 / 1000.0
    }
}

impl Decision {
    pub const MAX_MOVES: usize = 50;

    /// Cuts the list of moves to what is stored and shown.
    pub fn abridged(mut self) -> Self {
        self.unlisted_moves += self.moves.len().saturating_sub(Self::MAX_MOVES);
        self.moves.truncate(Self::MAX_MOVES);
        self
    }
}
