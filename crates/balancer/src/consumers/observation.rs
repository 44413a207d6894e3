//! What a planner is told of its group.

use std::collections::BTreeSet;
use std::time::Duration;

use carril_load::Backlog;
use carril_wire::{Offset, Timestamp};

use super::Gauge;

const MIN_WINDOW: Duration = Duration::from_secs(3);
const MAX_WINDOW: Duration = Duration::from_secs(12);

/// One look at a group.
#[derive(Clone, Debug)]
pub struct Observation<'a> {
    pub group_id: &'a str,
    /// When the backlogs were read, which is after the commits were, on the commits' clock.
    pub now: Timestamp,
    pub generation: i32,
    /// Whether no rebalance and no move is under way.
    pub is_settled: bool,
    pub coupling: Coupling,
    /// In the same order throughout a generation, as are their partitions.
    pub members: Vec<Member<'a>>,
}

/// Which partitions must keep a common owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coupling {
    None,
    /// Partition N of all topics, because joins rely on it.
    ByIndex,
}

#[derive(Clone, Debug)]
pub struct Member<'a> {
    pub id: &'a str,
    /// What it subscribes to.
    pub topics: &'a BTreeSet<String>,
    pub partitions: Vec<Reading<'a>>,
}

/// One partition that a member owns.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    pub topic: &'a str,
    pub index: i32,
    /// The committed offset, and when it arrived.
    pub commit: Option<(Offset, Timestamp)>,
    /// `None` if the leader did not answer.
    pub backlog: Option<Backlog>,
}

/// The settings that a planner obeys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// A member is behind when its lag exceeds what arrived in this time.
    pub min_lag: Duration,
    /// How long a moved partition stays with its new owner.
    pub cooldown: Duration,
}

impl Observation<'_> {
    pub(super) fn is_complete(&self) -> bool {
        self.members.iter().flat_map(|member| &member.partitions).all(|each| each.backlog.is_some())
    }
}

impl Member<'_> {
    /// What one look tells, for when there is nothing to compare it with.
    pub(super) fn rough_gauge(&self) -> Gauge {
        let mut gauge = Gauge::default();
        for reading in &self.partitions {
            let Some(backlog) = reading.backlog else { continue };
            let position = reading.commit.map_or(backlog.watermark, |(offset, _)| offset);
            gauge.arrivals += f64::from(backlog.arrivals.unwrap_or(0.0));
            gauge.lag += records_between(position.max(backlog.start), backlog.watermark);
        }
        gauge
    }
}

impl Tuning {
    /// How long after a decision its effect is measured.
    pub fn horizon(self) -> Duration {
        5 * self.window()
    }

    /// How long a member must be behind before it counts, and over how long rates are taken.
    pub(super) fn window(self) -> Duration {
        self.min_lag.saturating_mul(6).clamp(MIN_WINDOW, MAX_WINDOW)
    }
}

/// Zero if `to` is the lower.
pub(super) fn records_between(from: Offset, to: Offset) -> f64 {
    to.0.saturating_sub(from.0).max(0) as f64
}
