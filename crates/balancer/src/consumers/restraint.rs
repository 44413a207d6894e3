//! Keeps one plan from chasing another: pins what has moved, and spaces plans out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use carril_metadata::Decision;
use carril_wire::Timestamp;

use super::explain::Abstention;
use super::track::{PartitionTrack, Standing};
use super::{Assessed, Tuning};

const MAX_DOUBLINGS: u32 = 5;
/// A moved partition whose traffic grows this many times, to this part of its owner's capacity,
/// is a new hot spot. Moving it again undoes nothing.
const NEW_HEAT_FACTOR: f64 = 3.0;
const NEW_HEAT_SHARE: f64 = 0.25;

#[derive(Debug, Default)]
pub(super) struct Restraint {
    pins: BTreeMap<String, BTreeMap<i32, Pin>>,
    last_plan: Option<LastPlan>,
    /// How many plans in a row have left one of their members overloaded.
    failures: u32,
    jumped_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
struct Pin {
    at: Timestamp,
    /// Records a second when it moved. Unknown for an earlier planner's move.
    arrivals: Option<f64>,
}

#[derive(Debug)]
struct LastPlan {
    at: Timestamp,
    next_at: Timestamp,
    /// The members that gave or took, until the plan is reviewed.
    parties: Option<BTreeSet<String>>,
}

impl Restraint {
    pub fn carried_out(
        &mut self,
        decision: &Decision,
        arrivals: &BTreeMap<(&str, i32), f64>,
        tuning: Tuning,
    ) {
        let (at, mut parties) = (decision.at, BTreeSet::new());
        for each in &decision.moves {
            let arrivals = arrivals.get(&(each.topic.as_str(), each.partition)).copied();
            let pins = self.pins.entry(each.topic.clone()).or_default();
            pins.insert(each.partition, Pin { at, arrivals });
            parties.extend([each.from.clone(), each.to.clone()]);
        }
        let next_at = at + pause(tuning) * (1 << self.failures.min(MAX_DOUBLINGS));
        self.last_plan = Some(LastPlan { at, next_at, parties: Some(parties) });
    }

    pub fn offsets_jumped(&mut self, now: Timestamp) {
        self.jumped_at = Some(now);
    }

    /// Lets pins expire, and judges the last plan once it has had time to work.
    pub fn review(&mut self, now: Timestamp, members: &[Assessed], tuning: Tuning) {
        self.pins.retain(|_, pins| {
            pins.retain(|_, pin| now - pin.at < tuning.cooldown);
            !pins.is_empty()
        });
        let is_visible = members.iter().any(|each| each.track.age() >= 2 * tuning.window());
        let due = self.last_plan.as_mut().filter(|plan| now - plan.at >= pause(tuning));
        if let Some(parties) = due.and_then(|plan| plan.parties.take_if(|_| is_visible)) {
            let mut overloaded = members.iter().filter(|m| m.standing == Standing::Overloaded);
            let has_failed = overloaded.any(|each| parties.contains(each.member.id));
            self.failures = if has_failed { self.failures.saturating_add(1) } else { 0 };
        }
    }

    pub fn allows_plan(&self, now: Timestamp, tuning: Tuning) -> Result<(), Abstention> {
        match &self.last_plan {
            _ if self.jumped_at.is_some_and(|at| now - at < 2 * tuning.horizon()) => {
                Err(Abstention::OffsetsJumped)
            }
            Some(plan) if now < plan.next_at || plan.parties.is_some() => Err(Abstention::Settling),
            _ => Ok(()),
        }
    }

    /// `capacity` is that of the partition's owner.
    pub fn pins(&self, partition: &PartitionTrack, capacity: f64) -> bool {
        let pin = self.pins.get(&partition.topic).and_then(|pins| pins.get(&partition.index));
        let is_new_heat = |then: f64| {
            partition.arrivals() > (NEW_HEAT_FACTOR * then).max(NEW_HEAT_SHARE * capacity)
        };
        pin.is_some_and(|pin| !pin.arrivals.is_some_and(is_new_heat))
    }
}

/// The least time between two plans.
fn pause(tuning: Tuning) -> Duration {
    3 * tuning.window()
}
