//! What one purpose comes to: moves with their reasons, or why there are none.

use carril_metadata::settings::BalanceMode;
use carril_metadata::{Decision, Effect, Move, MoveKind, Subject, Verdict};

use super::cause::Cause;
use super::cluster::{Cluster, Layout, Part};
use super::measure::Measure;
use super::rates::Span;
use super::{Plan, Round, Step};

pub(super) struct Proposal {
    pub cause: Cause,
    reason: String,
    effect: Effect,
    moves: Vec<Move>,
    steps: Vec<Step>,
}

/// A measure, as it was before any move was tried.
#[derive(Clone, Copy)]
pub(super) struct Baseline {
    pub measure: Measure,
    pub value: f64,
}

impl Baseline {
    pub fn of(cluster: &Cluster, measure: Measure) -> Self {
        Self { measure, value: measure.take(cluster, Span::Recent) }
    }

    pub fn abstain(self, cause: Cause, reason: impl Into<String>) -> Proposal {
        let (measure, before) = (self.measure.phrase().into(), self.value.into());
        let effect = Effect { measure, before, predicted: before };
        Proposal { cause, reason: reason.into(), effect, moves: Vec::new(), steps: Vec::new() }
    }

    /// The moves that were tried on `cluster`. `explain` is given each with its two nodes.
    pub fn propose(
        self,
        cluster: &Cluster,
        cause: Cause,
        reason: String,
        explain: impl Fn(&Part, usize, usize) -> String,
    ) -> Proposal {
        let mut proposal = self.abstain(cause, reason);
        proposal.effect.predicted = self.measure.take(cluster, Span::Recent).into();
        for (part, before) in &cluster.changes {
            proposal.add(cluster, &cluster.parts[*part], before, &explain);
        }
        proposal
    }
}

/// Who hands what to whom between two layouts.
fn handovers(before: &Layout, after: &Layout) -> Vec<(MoveKind, usize, usize)> {
    let gone = before.replicas.iter().filter(|host| !after.replicas.contains(host));
    let new = after.replicas.iter().filter(|host| !before.replicas.contains(host));
    let copies: Vec<_> = gone.zip(new).map(|(from, to)| (MoveKind::Replica, *from, *to)).collect();
    match before.leader.zip(after.leader) {
        Some((from, to)) if copies.is_empty() && from != to => vec![(MoveKind::Leader, from, to)],
        _ => copies,
    }
}

impl Proposal {
    pub fn has_moves(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Why the settings keep these moves from being made, if they do.
    pub fn veto(&self, round: &Round) -> Option<&'static str> {
        let is_asked_for = self.cause == Cause::Drain;
        if self.cause == Cause::MoveStalled {
            None
        } else if round.settings.balance_paused {
            Some("Nothing moves while the balancer is paused.")
        } else if round.settings.balance_mode != BalanceMode::Auto && !is_asked_for {
            Some("Nothing moves unless carril.balance.mode is auto.")
        } else {
            None
        }
    }

    /// Whether something is amiss that this does not mend.
    pub fn is_problem(&self, round: &Round) -> bool {
        if self.has_moves() { self.veto(round).is_some() } else { self.cause.is_problem() }
    }

    pub fn into_plan(self, round: &Round) -> Plan {
        let veto = self.veto(round).filter(|_| self.has_moves());
        let (verdict, reason, steps) = match veto {
            Some(veto) => (Verdict::Advise, format!("{} {veto}", self.reason), Vec::new()),
            None if self.has_moves() => (Verdict::Move, self.reason, self.steps),
            None => (Verdict::Abstain, self.reason, Vec::new()),
        };
        let decision = Decision {
            at: round.time_of_day,
            subject: Subject::Nodes,
            verdict,
            cause: self.cause.word().into(),
            reason,
            moves: self.moves,
            unlisted_moves: 0,
            effect: self.effect,
            measured: None,
        };
        let decision = decision.abridged();
        Plan { decision, steps, is_news: false, filled: Vec::new(), measured: Vec::new() }
    }

    fn add(
        &mut self,
        cluster: &Cluster,
        part: &Part,
        before: &Layout,
        explain: impl Fn(&Part, usize, usize) -> String,
    ) {
        let (handovers, id) =
            (handovers(before, &part.layout), |host: usize| cluster.hosts[host].id);
        if handovers.is_empty() {
            return;
        }
        self.moves.extend(handovers.into_iter().map(|(kind, from, to)| Move {
            kind,
            topic: part.topic.into(),
            partition: part.id.index,
            from: id(from).to_string(),
            to: id(to).to_string(),
            reason: explain(part, from, to),
        }));
        self.steps.push(Step {
            partition: part.id,
            partition_epoch: part.state.partition_epoch,
            replicas: part.layout.replicas.iter().map(|host| id(*host)).collect(),
        });
    }
}
