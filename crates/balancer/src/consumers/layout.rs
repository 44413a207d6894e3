//! Who would hold what: the board on which moves are tried, and taken back.

use std::collections::BTreeMap;
use std::time::Duration;

use super::capacity::Capacity;
use super::restraint::Restraint;
use super::track::{PartitionTrack, Standing};
use super::{Assessed, Coupling, Member};

/// A backlog weighs as much as the rate that would clear it in this time.
const DRAIN_TIME: Duration = Duration::from_secs(120);

/// Places in [`Layout::hosts`] and [`Layout::units`].
pub(super) type HostId = usize;
pub(super) type UnitId = usize;

pub(super) struct Layout<'a> {
    pub hosts: Vec<Host<'a>>,
    pub units: Vec<Unit<'a>>,
    /// Each step taken: the unit, and where it was.
    steps: Vec<(UnitId, HostId)>,
}

/// A member.
pub(super) struct Host<'a> {
    pub member: &'a Member<'a>,
    pub standing: Standing,
    pub capacity: Capacity,
    /// Idle units are left out: they cost nothing where they are.
    pub units: Vec<UnitId>,
    pub demand: Demand,
    /// Before any move.
    pub first_demand: Demand,
}

/// Partitions that move together.
pub(super) struct Unit<'a> {
    pub partitions: Vec<&'a PartitionTrack>,
    pub demand: Demand,
    pub hold: Option<Hold>,
    /// Its owner now, and in the plan.
    pub home: HostId,
    pub host: HostId,
}

/// Why a unit must stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    /// A new owner would reset its position, and might skip the backlog.
    NoCommit,
    Pinned,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Demand {
    /// Records a second. The consumed rate would make a starved partition look cold.
    pub arrivals: f64,
    pub lag: f64,
}

impl Demand {
    pub fn weight(self) -> f64 {
        self.arrivals + self.lag / DRAIN_TIME.as_secs_f64()
    }

    pub fn plus(self, other: Self) -> Self {
        Self { arrivals: self.arrivals + other.arrivals, lag: self.lag + other.lag }
    }

    fn minus(self, other: Self) -> Self {
        Self { arrivals: self.arrivals - other.arrivals, lag: self.lag - other.lag }
    }
}

impl Host<'_> {
    pub fn load(&self) -> f64 {
        self.load_with(Demand::default())
    }

    pub fn load_with(&self, more: Demand) -> f64 {
        self.demand.plus(more).weight() / self.capacity.assumed
    }

    pub fn may_take(&self, unit: &Unit) -> bool {
        !matches!(self.standing, Standing::Unknown | Standing::Stalled)
            && unit.partitions.iter().all(|each| self.member.topics.contains(&each.topic))
    }
}

impl Unit<'_> {
    pub fn weight(&self) -> f64 {
        self.demand.weight()
    }

    pub fn has_moved(&self) -> bool {
        self.host != self.home
    }
}

impl<'a> Layout<'a> {
    pub fn new(
        members: &[Assessed<'a>],
        capacities: &[Capacity],
        coupling: Coupling,
        restraint: &Restraint,
    ) -> Self {
        let mut layout = Self { hosts: Vec::new(), units: Vec::new(), steps: Vec::new() };
        for (home, (each, &capacity)) in members.iter().zip(capacities).enumerate() {
            let first = layout.units.len();
            let units = bundles(each.track.partitions(), coupling).map(|partitions| Unit {
                demand: demand_of(&partitions, each),
                hold: hold_of(&partitions, restraint, capacity),
                partitions,
                home,
                host: home,
            });
            layout.units.extend(units.filter(|unit| unit.weight() > 0.0));
            let demands = layout.units[first..].iter().map(|unit| unit.demand);
            let demand = demands.fold(Demand::default(), Demand::plus);
            layout.hosts.push(Host {
                member: each.member,
                standing: each.standing,
                capacity,
                units: (first..layout.units.len()).collect(),
                demand,
                first_demand: demand,
            });
        }
        layout
    }

    pub fn shift(&mut self, unit: UnitId, to: HostId) {
        self.steps.push((unit, self.units[unit].host));
        self.put(unit, to);
    }

    /// How many steps were taken. It marks a point to rewind to.
    pub fn steps(&self) -> usize {
        self.steps.len()
    }

    pub fn rewind(&mut self, steps: usize) {
        for (unit, host) in self.steps.split_off(steps).into_iter().rev() {
            self.put(unit, host);
        }
    }

    pub fn moved(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.units.iter().filter(|unit| unit.has_moved())
    }

    /// The overloaded members, the worst first.
    pub fn overloaded(&self) -> Vec<HostId> {
        let is_overloaded = |id: &HostId| self.hosts[*id].standing == Standing::Overloaded;
        let load =
            |id: HostId| self.hosts[id].first_demand.weight() / self.hosts[id].capacity.assumed;
        let mut ids: Vec<_> = (0..self.hosts.len()).filter(is_overloaded).collect();
        ids.sort_by(|a, b| load(*b).total_cmp(&load(*a)));
        ids
    }

    /// The unit of a host that has the most traffic, and so the most state.
    pub fn busiest(&self, host: HostId) -> Option<UnitId> {
        let arrivals = |id: &UnitId| self.units[*id].demand.arrivals;
        let units = self.hosts[host].units.iter().copied();
        units.max_by(|a, b| arrivals(a).total_cmp(&arrivals(b)).then(a.cmp(b)))
    }

    fn put(&mut self, id: UnitId, to: HostId) {
        let unit = &mut self.units[id];
        let from = &mut self.hosts[std::mem::replace(&mut unit.host, to)];
        from.units.retain(|held| *held != id);
        from.demand = from.demand.minus(unit.demand);
        let to = &mut self.hosts[to];
        to.units.push(id);
        to.demand = to.demand.plus(unit.demand);
    }
}

fn bundles(
    partitions: &[PartitionTrack],
    coupling: Coupling,
) -> impl Iterator<Item = Vec<&PartitionTrack>> {
    let mut bundles = BTreeMap::<_, Vec<_>>::new();
    for each in partitions {
        let topic = (coupling == Coupling::None).then_some(&each.topic);
        bundles.entry((topic, each.index)).or_default().push(each);
    }
    bundles.into_values()
}

fn demand_of(partitions: &[&PartitionTrack], owner: &Assessed) -> Demand {
    let of = |p: &&PartitionTrack| Demand { arrivals: p.arrivals(), lag: owner.track.lag_of(p) };
    partitions.iter().map(of).fold(Demand::default(), Demand::plus)
}

fn hold_of(partitions: &[&PartitionTrack], restraint: &Restraint, owner: Capacity) -> Option<Hold> {
    if !partitions.iter().all(|each| each.is_resumable) {
        return Some(Hold::NoCommit);
    }
    partitions.iter().any(|each| restraint.pins(each, owner.assumed)).then_some(Hold::Pinned)
}
