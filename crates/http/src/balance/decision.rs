//! A decision of the balancer, as JSON.

use carril_metadata::{self as stored, MoveKind, Subject, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A plan or an abstention.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// Its number in the history; `None` in a dry run.
    pub id: Option<u64>,
    pub time_ms: i64,
    /// `None` if it is about leaders and replicas.
    pub group: Option<String>,
    /// `move`, `advise` or `abstain`.
    pub verdict: String,
    pub cause: String,
    pub reason: String,
    pub moves: Vec<Move>,
    pub unlisted_moves: usize,
    pub effect: Effect,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// `consumer`, `leader` or `replica`.
    pub kind: String,
    pub topic: String,
    pub partition: i32,
    pub from: String,
    pub to: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub measure: String,
    pub before: f64,
    pub predicted: f64,
    /// `None` until the decision has had time to work.
    pub measured: Option<f64>,
    pub measured_time_ms: Option<i64>,
}

impl Decision {
    pub(super) fn of(id: Option<u64>, decision: &stored::Decision) -> Self {
        let stored::Decision { effect, measured, .. } = decision;
        let verdict = match decision.verdict {
            Verdict::Move => "move",
            Verdict::Advise => "advise",
            Verdict::Abstain => "abstain",
        };
        Self {
            id,
            time_ms: decision.at.0,
            group: match &decision.subject {
                Subject::Nodes => None,
                Subject::Group(group) => Some(group.clone()),
            },
            verdict: verdict.to_owned(),
            cause: decision.cause.clone(),
            reason: decision.reason.clone(),
            moves: decision.moves.iter().cloned().map(Move::from).collect(),
            unlisted_moves: decision.unlisted_moves,
            effect: Effect {
                measure: effect.measure.clone(),
                before: effect.before.into(),
                predicted: effect.predicted.into(),
                measured: measured.map(|measured| measured.value.into()),
                measured_time_ms: measured.map(|measured| measured.at.0),
            },
        }
    }
}

impl From<stored::Move> for Move {
    fn from(stored::Move { kind, topic, partition, from, to, reason }: stored::Move) -> Self {
        let kind = match kind {
            MoveKind::Consumer => "consumer",
            MoveKind::Leader => "leader",
            MoveKind::Replica => "replica",
        };
        Self { kind: kind.to_owned(), topic, partition, from, to, reason }
    }
}
