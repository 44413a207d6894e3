//! One round after another: what is remembered between them, and which purpose comes first.

use std::collections::BTreeMap;

use carril_load::LoadReport;
use carril_metadata::settings::BalanceMode;
use carril_metadata::{Decision, Duty, Image, Measurement, Subject};
use carril_wire::{NodeId, Timestamp};

use super::cause::Cause;
use super::churn::Churn;
use super::cluster::{Cluster, Part};
use super::loads::Gauge;
use super::measure::Measure;
use super::news::News;
use super::proposal::{Baseline, Proposal};
use super::rates::{Rates, Span, Traffic};
use super::survey::{Horizon, Survey, absent_nodes};
use super::traffic::{Levelling, Streaks};
use super::{Plan, Round, disks, evacuation, fill, stalled, words};

/// The rounds from the end of a decision's moves until its effect is measured.
const SETTLING_ROUNDS: u32 = 4;
/// After this many, it is measured even if some rates are old.
const MAX_SETTLING_ROUNDS: u32 = 30;

/// Plans the moves of leaders and replicas. A dry run is a round of a clone.
#[derive(Clone, Default)]
pub struct Planner {
    rates: Rates,
    churn: Churn,
    streaks: Streaks,
    news: News,
    /// Since when this planner has seen each absent node absent.
    down_since: BTreeMap<NodeId, Timestamp>,
    /// For how many rounds each decision without a measured effect has had no move in flight.
    settling: BTreeMap<u64, u32>,
    /// A version of the metadata in which only traffic could call for a move.
    calm_at: Option<u64>,
}

impl Planner {
    /// Whether there is anything to do while `carril.balance.mode` is off.
    pub fn has_loose_ends(image: &Image) -> bool {
        let is_draining = |node: NodeId| image.duty(node) == Some(Duty::Drain);
        image.nodes().any(|node| is_draining(node.id))
            || image.moving().next().is_some()
            || unmeasured(image).next().is_some()
    }

    pub fn round(&mut self, round: Round) -> Plan {
        self.count_settling(round.image);
        if let Some(idle) = self.idle(&round) {
            (self.rates, self.streaks) = Default::default();
            return self.publish(&round, idle);
        }
        self.observe(&round);
        let mut cluster = self.survey(round, Horizon::Settled);
        let (proposal, filled) = self.decide(&round, &mut cluster);
        Plan { filled, measured: self.measure(round), ..self.publish(&round, proposal) }
    }

    /// Notes that a plan was carried out.
    pub fn carried_out(&mut self, plan: &Plan, now: Timestamp) {
        self.churn.remember(&plan.decision, &plan.steps, now);
    }

    fn publish(&mut self, round: &Round, proposal: Proposal) -> Plan {
        let (is_problem, plan) = (proposal.is_problem(round), proposal.into_plan(round));
        Plan {
            is_news: self.news.is_news(round.image, is_problem.then_some(&plan.decision)),
            ..plan
        }
    }

    /// A quiet cluster costs no look at its metadata.
    fn idle(&self, round: &Round) -> Option<Proposal> {
        let is_calm = self.calm_at == Some(round.image.version()) && self.settling.is_empty();
        let mut loads = round.reports.values().flat_map(|report| &report.partitions);
        // A leader that is new reports nothing of what may be heavy traffic.
        let is_known = self.rates.is_empty() || loads.all(|load| load.is_measured);
        if !is_calm || !is_known || missing(round).next().is_some() {
            return None;
        }
        let served = |report: &LoadReport| -> f64 {
            report.partitions.iter().map(|load| f64::from(Traffic::of(load).served)).sum()
        };
        let served: Vec<_> = round.reports.values().map(served).collect();
        let (peak, sum) = (served.iter().copied().fold(0.0, f64::max), served.iter().sum::<f64>());
        let value = if sum > 0.0 { peak * served.len() as f64 / sum } else { 1.0 };
        // Followers take in what other nodes lead, so only the sum rules replica traffic out.
        (sum < round.settings.balance_min_rate as f64)
            .then(|| at_ease(round, Baseline { measure: Measure::LeaderTraffic, value }))
    }

    fn observe(&mut self, round: &Round) {
        self.rates.observe(round.image, round.reports);
        self.churn.update(round);
        let since = |node| (node, self.down_since.get(&node).copied().unwrap_or(round.now));
        self.down_since = absent_nodes(round.image).into_iter().map(since).collect();
    }

    fn survey<'a>(&self, round: Round<'a>, horizon: Horizon) -> Cluster<'a> {
        let Self { rates, churn, down_since, .. } = self;
        Survey { round, rates, churn, down_since, horizon }.cluster()
    }

    /// Returns the new nodes that are full, too.
    fn decide(&mut self, round: &Round, cluster: &mut Cluster) -> (Proposal, Vec<NodeId>) {
        self.calm_at = None;
        let halt = stalled::withdraw(cluster).or_else(|| unreported(round, cluster));
        if let Some(proposal) = halt {
            self.streaks = Streaks::default();
            return (proposal, Vec::new());
        }
        self.streaks.observe(cluster);
        let is_on = round.settings.balance_mode != BalanceMode::Off;
        let mut found = Findings { round, all: Vec::new() };
        found.add(|| evacuation::rebuild(cluster).filter(|_| is_on));
        found.add(|| evacuation::drain(cluster));
        let filled = if is_on { found.add_fill(cluster) } else { Vec::new() };
        let is_calm = found.all.is_empty() && filled.is_empty() && awaited(cluster).is_none();
        if is_calm && round.image.moving().next().is_none() {
            self.calm_at = Some(round.image.version());
        }
        if is_on && cluster.hosts.len() > 1 {
            self.add_load(&mut found, cluster);
        }
        let rest = || at_ease(round, Baseline::of(cluster, Measure::LeaderTraffic));
        (found.conclude().unwrap_or_else(rest), filled)
    }

    fn add_load(&self, found: &mut Findings, cluster: &mut Cluster) {
        let (budget, veto) = (self.churn.budget(found.round), load_veto(cluster));
        let mut busy = vec![Gauge::LeaderTraffic, Gauge::ReplicaTraffic];
        busy.retain(|gauge| cluster.is_busy(*gauge));
        for &gauge in &busy {
            found.add(|| {
                Some(
                    Levelling::new(cluster, gauge, &self.streaks, budget)
                        .run(cluster, veto.as_ref()),
                )
            });
            // Leader moves may yet make copies needless.
            if found.all.last().is_some_and(|last| last.cause == Cause::NotPersistent) {
                return;
            }
        }
        if !busy.is_empty() && veto.is_none() {
            found.add(|| disks::relieve(cluster, budget));
        }
    }

    fn count_settling(&mut self, image: &Image) {
        let rounds = |id| self.settling.get(&id).map_or(1, |rounds| rounds.saturating_add(1));
        self.settling = unmeasured(image).map(|(id, ..)| (id, rounds(id))).collect();
        for (_, decision) in image.moving() {
            self.settling.remove(&decision);
        }
    }

    fn measure(&self, round: Round) -> Vec<(u64, Measurement)> {
        let rounds = |id| self.settling.get(&id).copied().unwrap_or(0);
        let due: Vec<_> =
            unmeasured(round.image).filter(|d| rounds(d.0) >= SETTLING_ROUNDS).collect();
        if due.is_empty() {
            return Vec::new();
        }
        let cluster = self.survey(round, Horizon::Present);
        let is_fresh = led(&cluster).all(|part| part.estimate.is_measured);
        let ripe = due.into_iter().filter(|(id, measure)| {
            is_fresh || !measure.is_of_traffic() || rounds(*id) >= MAX_SETTLING_ROUNDS
        });
        let take = |measure: Measure| measure.take(&cluster, Span::Latest).into();
        ripe.map(|(id, of)| (id, Measurement { at: round.time_of_day, value: take(of) })).collect()
    }
}

/// What the purposes have come to so far, in their order.
struct Findings<'r, 'a> {
    round: &'r Round<'a>,
    all: Vec<Proposal>,
}

impl Findings<'_, '_> {
    fn is_made(&self, proposal: &Proposal) -> bool {
        proposal.has_moves() && proposal.veto(self.round).is_none()
    }

    fn is_decided(&self) -> bool {
        self.all.last().is_some_and(|last| self.is_made(last))
    }

    fn add(&mut self, purpose: impl FnOnce() -> Option<Proposal>) {
        if !self.is_decided() {
            self.all.extend(purpose());
        }
    }

    /// Returns the new nodes that are full. Shares are unknown while a node is away.
    fn add_fill(&mut self, cluster: &mut Cluster) -> Vec<NodeId> {
        if self.is_decided() || awaited(cluster).is_some() {
            return Vec::new();
        }
        let Some(proposal) = fill::fill(cluster) else {
            return fill::newcomers(cluster)
                .into_iter()
                .map(|host| cluster.hosts[host].id)
                .collect();
        };
        self.all.push(proposal);
        Vec::new()
    }

    /// Moves that are made, or else advice, a problem, or something under way.
    fn conclude(mut self) -> Option<Proposal> {
        let rank = |found: &Proposal| {
            let is_rest = found.cause == Cause::Balanced;
            (!self.is_made(found), !found.has_moves(), !found.cause.is_problem(), is_rest)
        };
        let first = (0..self.all.len()).min_by_key(|at| rank(&self.all[*at]))?;
        Some(self.all.swap_remove(first))
    }
}

/// This planner's decisions that lack a measured effect.
fn unmeasured(image: &Image) -> impl Iterator<Item = (u64, Measure)> {
    let is_open =
        |decision: &Decision| decision.measured.is_none() && decision.subject == Subject::Nodes;
    let open = image.history().iter().filter(move |(_, decision)| is_open(decision));
    open.filter_map(|(id, decision)| Some((id, Measure::named(&decision.effect.measure)?)))
}

fn led<'c, 'a>(cluster: &'c Cluster<'a>) -> impl Iterator<Item = &'c Part<'a>> {
    cluster.parts.iter().filter(|part| part.state.leader.is_some())
}

/// The active nodes without a report.
fn missing(round: &Round) -> impl Iterator<Item = NodeId> {
    let nodes = round.image.nodes().map(|node| node.id);
    nodes.filter(|id| round.image.is_active(*id) && !round.reports.contains_key(id))
}

fn unreported(round: &Round, cluster: &Cluster) -> Option<Proposal> {
    missing(round).next()?;
    let reason =
        format!("Nothing moves without a load report from {}.", words::nodes(missing(round)));
    Some(Baseline::of(cluster, Measure::LeaderTraffic).abstain(Cause::MissingReports, reason))
}

/// A node that is down and may yet return to its replicas.
fn awaited(cluster: &Cluster) -> Option<NodeId> {
    let mut away = cluster.hosts.iter().filter(|host| !host.is_up() && host.has_replicas);
    away.find(|host| !host.is_gone()).map(|host| host.id)
}

/// Why the load that is seen may not be the load to plan for.
fn load_veto(cluster: &Cluster) -> Option<(Cause, String)> {
    if let Some(node) = awaited(cluster) {
        let why = format!("Nothing moves for load until node {node} is back, or presumed dead.");
        return Some((Cause::NodeDown, why));
    }
    // New topics are not measured at first, but they are small.
    let trifle = led(cluster).map(Part::size).sum::<f64>() / 100.0;
    let unknown = || led(cluster).filter(|part| !part.estimate.is_known());
    let unknown = unknown().next().filter(|_| unknown().map(Part::size).sum::<f64>() > trifle);
    let part = led(cluster).find(|part| part.is_unreported()).or(unknown)?;
    let why =
        format!("Nothing moves for load until the leader of {} reports its rates.", part.name());
    Some((Cause::StaleReports, why))
}

/// Why load is not looked at.
fn at_ease(round: &Round, baseline: Baseline) -> Proposal {
    if round.settings.balance_mode == BalanceMode::Off {
        baseline.abstain(Cause::Off, "Load is not looked at while carril.balance.mode is off.")
    } else if round.image.nodes().count() < 2 {
        baseline.abstain(Cause::SingleNode, "There is no other node to move anything to.")
    } else {
        let rate = words::bytes(round.settings.balance_min_rate as f64);
        let reason =
            format!("No node has the {rate}/s of traffic that carril.balance.min.rate asks for.");
        baseline.abstain(Cause::LowTraffic, reason)
    }
}
