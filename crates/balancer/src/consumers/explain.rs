//! Puts plans and abstentions into words and figures.

use std::time::Duration;

use carril_metadata::{Decision, Effect, Move, MoveKind, Subject, Verdict};

use super::layout::{Hold, Host, HostId, Layout, Unit};
use super::search::misplaced;
use super::track::Standing;
use super::{Assessed, Gauge, Health, HotKey, Observation, Tuning};

/// Why nothing moves.
#[derive(Debug)]
pub(super) enum Abstention {
    KeepingUp,
    Rebalancing,
    MissingSamples,
    /// A member has records waiting, and has not shown how it fares.
    AwaitingCommits,
    /// A member is behind, but not for long or not for good.
    Watching,
    Settling,
    OffsetsJumped,
    EveryoneLags,
    NoProgress(String),
    /// The worst member cannot be helped: the cause, and its description.
    Stuck(&'static str, String),
}

impl Abstention {
    pub fn without_overload(members: &[Assessed]) -> Self {
        let find = |standing| members.iter().find(|each| each.standing == standing);
        match find(Standing::Stalled) {
            Some(stalled) => Self::NoProgress(stalled.member.id.into()),
            None if find(Standing::Behind).is_some() => Self::Watching,
            None if find(Standing::Unknown).is_some() => Self::AwaitingCommits,
            None => Self::KeepingUp,
        }
    }

    pub fn without_moves(layout: &Layout) -> Self {
        let Some(&worst) = layout.overloaded().first() else { return Self::Watching };
        let (cause, obstacle) = obstacle(layout, worst);
        Self::Stuck(cause, format!("{} {obstacle}", plight(&layout.hosts[worst])))
    }

    pub fn health(&self) -> Health {
        match self {
            Self::KeepingUp => Health::Good,
            Self::OffsetsJumped | Self::EveryoneLags | Self::NoProgress(_) | Self::Stuck(..) => {
                Health::Bad
            }
            _ => Health::Unclear,
        }
    }

    fn words(&self) -> (&'static str, String) {
        let (cause, reason) = match self {
            Self::KeepingUp => ("keeping_up", "Every member keeps up."),
            Self::Rebalancing => ("rebalancing", "Partitions are changing hands."),
            Self::MissingSamples => {
                ("missing_samples", "The leader of a partition has not told where its log ends.")
            }
            Self::AwaitingCommits => {
                ("awaiting_commits", "A member's next commit will show whether it keeps up.")
            }
            Self::Watching => {
                ("watching", "A member is behind, but only just now, or it is catching up.")
            }
            Self::Settling => ("settling", "The last moves are being given time to work."),
            Self::OffsetsJumped => (
                "offsets_jumped",
                "A member is behind, but offsets have jumped, so its lag says little of its load.",
            ),
            Self::EveryoneLags => (
                "everyone_lags",
                "Every member is behind, so no move can help. \
                 The group needs more or faster members.",
            ),
            Self::NoProgress(member) => {
                let reason = format!(
                    "Member {member} commits nothing although records wait. \
                     Whatever stops it might stop the next owner too."
                );
                return ("no_progress", reason);
            }
            Self::Stuck(cause, reason) => (*cause, reason.as_str()),
        };
        (cause, reason.into())
    }
}

/// Writes the decisions about one observation.
pub(super) struct Report<'a> {
    pub seen: &'a Observation<'a>,
    pub tuning: Tuning,
    pub gauges: &'a [Gauge],
}

impl Report<'_> {
    pub fn lag(&self) -> f64 {
        self.gauges.iter().map(|gauge| gauge.lag).sum()
    }

    pub fn abstention(&self, abstention: &Abstention) -> Decision {
        let (cause, reason) = abstention.words();
        let later = |g: &Gauge| lag_after(self.tuning.horizon(), g.lag, g.arrivals - g.consumed);
        let predicted = match abstention.health() {
            Health::Bad => self.gauges.iter().map(later).sum(),
            Health::Good | Health::Unclear => self.lag(),
        };
        self.decision(Verdict::Abstain, cause, reason, predicted)
    }

    pub fn moves(&self, layout: &Layout) -> Decision {
        let moves: Vec<_> = layout.moved().flat_map(|unit| moves_of(layout, unit)).collect();
        let mut donors = layout.overloaded();
        donors.retain(|&donor| layout.moved().any(|unit| unit.home == donor));
        let (cause, reason) = summary(layout, &donors);
        // A window goes by before the partitions have changed hands and the commits show it.
        let time = self.tuning.horizon() - self.tuning.window();
        let later = |host: &Host| {
            let pace = if host.standing == Standing::Stalled { 0.0 } else { host.capacity.assumed };
            lag_after(time, host.demand.lag, host.demand.arrivals - pace)
        };
        let predicted = layout.hosts.iter().map(later).sum();
        Decision { moves, ..self.decision(Verdict::Move, cause, reason, predicted) }
    }

    fn decision(&self, verdict: Verdict, cause: &str, reason: String, predicted: f64) -> Decision {
        let seconds = self.tuning.horizon().as_secs();
        Decision {
            at: self.seen.now,
            subject: Subject::Group(self.seen.group_id.into()),
            verdict,
            cause: cause.into(),
            reason,
            moves: Vec::new(),
            unlisted_moves: 0,
            effect: Effect {
                measure: format!("the group's lag in records, over {seconds} s"),
                before: self.lag().round().into(),
                predicted: predicted.round().into(),
            },
            measured: None,
        }
    }
}

fn lag_after(time: Duration, lag: f64, growth: f64) -> f64 {
    (lag + growth * time.as_secs_f64()).max(0.0)
}

fn summary(layout: &Layout, donors: &[HostId]) -> (&'static str, String) {
    let Some((&worst, others)) = donors.split_first() else { return ("overloaded", String::new()) };
    let host = &layout.hosts[worst];
    let (cause, outcome) = match hot_key(layout, worst) {
        Some(advice) => ("hot_key", format!("The plan takes its other partitions away. {advice}")),
        None => {
            let left = figure(host.demand.arrivals);
            ("overloaded", format!("The plan leaves it {left} records/s."))
        }
    };
    let more = match others.len() {
        0 => String::new(),
        1 => " One more member is relieved too.".into(),
        count => format!(" {count} more members are relieved too."),
    };
    (cause, format!("{} {outcome}{more}", plight(host)))
}

fn plight(host: &Host) -> String {
    format!(
        "Member {} gets {} records/s, handles {}, and is {:.0} records behind.",
        host.member.id,
        figure(host.first_demand.arrivals),
        figure(host.capacity.assumed),
        host.first_demand.lag,
    )
}

fn obstacle(layout: &Layout, id: HostId) -> (&'static str, String) {
    let kept = layout.busiest(id).filter(|_| misplaced(layout, id).is_none());
    let offered = layout.hosts[id].units.iter().filter(|unit| Some(**unit) != kept);
    let holds: Vec<_> = offered.map(|unit| layout.units[*unit].hold).collect();
    let (cause, obstacle) = match hot_key(layout, id) {
        Some(advice) => return ("hot_key", advice),
        None if holds.is_empty() => (
            "one_partition",
            "It has one busy partition, which no other member is known to read faster.",
        ),
        None if holds.contains(&Some(Hold::NoCommit)) => (
            "no_committed_offset",
            "A partition without a committed offset in its log cannot move: \
             a new owner might skip its backlog.",
        ),
        None if holds.contains(&Some(Hold::Pinned)) => (
            "cooling_down",
            "Its partitions moved a short while ago, and stay for carril.assignment.cooldown.ms.",
        ),
        None => (
            "no_room",
            "No other member has room for its partitions. The group needs more or faster members.",
        ),
    };
    (cause, obstacle.into())
}

/// Says so if a key of the member's busiest unit is more than any member has handled.
fn hot_key(layout: &Layout, id: HostId) -> Option<String> {
    let partitions = layout.units[layout.busiest(id)?].partitions.iter().copied();
    let capacities = layout.hosts.iter().map(|host| host.capacity);
    let HotKey { topic, index, rate, .. } = HotKey::among(partitions, capacities)?;
    Some(format!(
        "A single key brings {} records/s to {topic}-{index}, more than any member has handled: \
         only spreading the key will help. `carril hot` names it.",
        figure(rate),
    ))
}

fn moves_of(layout: &Layout, unit: &Unit) -> Vec<Move> {
    let (from, to) = (&layout.hosts[unit.home], &layout.hosts[unit.host]);
    let purpose = match from.standing {
        Standing::Overloaded => "Relieves an overloaded member of",
        _ => "Makes room for a busier partition by passing on",
    };
    let reason = format!(
        "{purpose} {} records/s and a lag of {:.0}. The new owner will get {} records/s, \
         and should handle {}.",
        figure(unit.demand.arrivals),
        unit.demand.lag,
        figure(to.demand.arrivals),
        figure(to.capacity.assumed),
    );
    let moves = unit.partitions.iter().map(|each| Move {
        kind: MoveKind::Consumer,
        topic: each.topic.clone(),
        partition: each.index,
        from: from.member.id.into(),
        to: to.member.id.into(),
        reason: reason.clone(),
    });
    moves.collect()
}

/// A rate, with a decimal only where it matters.
fn figure(rate: f64) -> String {
    let rate = rate.max(0.0);
    format!("{rate:.*}", usize::from(rate < 10.0))
}
