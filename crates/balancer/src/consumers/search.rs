//! Finds few moves that bring overloaded members down to the lowest load within reach.
//!
//! A load is weight over capacity. For a given level of load, a member sheds units until it is
//! under it, and each goes to the least loaded member that stays under it, if need be after
//! passing on lighter units of its own. Bisection finds the lowest level for which that works.

use super::layout::{Demand, Host, HostId, Layout, Unit, UnitId};

/// A lower load is not worth more moves.
const GOAL: f64 = 0.75;
/// A plan must leave at most this part of a member's load.
const MIN_GAIN: f64 = 0.8;
const BISECTIONS: usize = 6;
/// The arrivals that a recipient may be given, over its capacity. The higher bound is for a donor
/// that is far worse off, so that a wrong guess of a capacity can be taken back.
const CEILINGS: (f64, f64) = (0.95, 1.05);
/// Only units this much lighter give way to another; trading like for like gains nothing.
const LIGHTER: f64 = 0.75;
/// Capacities, and weights, within this ratio are not told apart.
const ALIKE: f64 = 0.9;
const MAX_DONORS: usize = 64;
const MAX_STEPS: usize = 1000;
/// How many members are asked to make room for one unit.
const MAX_ASKED: usize = 4;

pub(super) fn relieve_overloaded(layout: &mut Layout) {
    let mut donors = layout.overloaded();
    donors.retain(|&id| layout.hosts[id].units.len() > 1 || misplaced(layout, id).is_some());
    for donor in donors.into_iter().take(MAX_DONORS) {
        let is_relieved = misplaced(layout, donor).is_some_and(|unit| {
            lowest_level(layout, donor, |attempt| attempt.promote(unit) && attempt.unload(donor))
        });
        if !is_relieved {
            lowest_level(layout, donor, |attempt| attempt.unload(donor));
        }
    }
}

/// A member's busiest unit stays with its state, unless it alone is too much for that member and
/// another has proved faster.
pub(super) fn misplaced(layout: &Layout, id: HostId) -> Option<UnitId> {
    let capacity = layout.hosts[id].capacity;
    layout.busiest(id).filter(|unit| {
        layout.units[*unit].demand.arrivals > CEILINGS.0 * capacity.assumed
            && layout.hosts.iter().any(|other| other.capacity.has_outdone(capacity))
    })
}

/// Leaves the layout as `works` makes it at the lowest level at which it does, if there is one.
fn lowest_level(layout: &mut Layout, donor: HostId, works: impl Fn(&mut Attempt) -> bool) -> bool {
    let (start, host) = (layout.steps(), &layout.hosts[donor]);
    let (mut low, mut high) = (GOAL, MIN_GAIN * host.load());
    let ceiling =
        (ALIKE * host.demand.arrivals / host.capacity.assumed).clamp(CEILINGS.0, CEILINGS.1);
    let mut reaches = |level| {
        layout.rewind(start);
        let is_reached = works(&mut Attempt { layout, level, ceiling });
        if !is_reached {
            layout.rewind(start);
        }
        is_reached
    };
    if reaches(GOAL) {
        return true;
    }
    if high <= GOAL || !reaches(high) {
        return false;
    }
    for _ in 0..BISECTIONS {
        let level = (low * high).sqrt();
        if reaches(level) { high = level } else { low = level }
    }
    reaches(high)
}

/// One try at one level.
struct Attempt<'l, 'a> {
    layout: &'l mut Layout<'a>,
    level: f64,
    ceiling: f64,
}

impl Attempt<'_, '_> {
    /// Whether the donor got under the level, or gave up all that it can.
    fn unload(&mut self, donor: HostId) -> bool {
        let kept = self.layout.busiest(donor);
        let mut offered = self.movable(donor, |id, _| Some(id) != kept);
        let mut is_all_taken = true;
        while self.layout.hosts[donor].load() > self.level {
            let Some(id) = self.pick(&mut offered, self.excess(donor)) else {
                return is_all_taken;
            };
            if self.layout.steps() >= MAX_STEPS {
                break;
            }
            if !self.place(id, |_| true) {
                is_all_taken = false;
                offered.retain(|other| !self.is_as_hard_to_place(*other, id));
            }
        }
        true
    }

    /// Gives a unit to a member that has proved faster than its owner.
    fn promote(&mut self, id: UnitId) -> bool {
        let unit = &self.layout.units[id];
        let capacity = self.layout.hosts[unit.host].capacity;
        unit.hold.is_none() && self.place(id, |host| host.capacity.has_outdone(capacity))
    }

    fn place(&mut self, id: UnitId, is_wanted: impl Fn(&Host) -> bool) -> bool {
        if self.place_as_is(id, &is_wanted) {
            return true;
        }
        let mut hosts: Vec<_> = self.candidates(id).filter(|(_, host)| is_wanted(host)).collect();
        let (demand, start) = (self.layout.units[id].demand, self.layout.steps());
        hosts.retain(|(_, host)| self.has_room_without_lighter(host, id));
        hosts.sort_by(|(_, a), (_, b)| a.load_with(demand).total_cmp(&b.load_with(demand)));
        let asked: Vec<_> = hosts.into_iter().take(MAX_ASKED).map(|(host, _)| host).collect();
        asked.into_iter().any(|host| {
            self.layout.shift(id, host);
            let has_room = self.make_room(host, id);
            if !has_room {
                self.layout.rewind(start);
            }
            has_room
        })
    }

    fn place_as_is(&mut self, id: UnitId, is_wanted: impl Fn(&Host) -> bool) -> bool {
        let unit = &self.layout.units[id];
        let has_room = |host: &Host| {
            self.bears(host, host.demand.plus(unit.demand), host.units.len() + 1, unit)
        };
        let hosts = self.candidates(id).filter(|(_, host)| has_room(host) && is_wanted(host));
        let loads = hosts.map(|(id, host)| (id, host.load_with(unit.demand)));
        let best = loads.min_by(|a, b| a.1.total_cmp(&b.1));
        best.inspect(|(host, _)| self.layout.shift(id, *host)).is_some()
    }

    /// Passes on lighter units of a host that was just given `guest`, until it bears that.
    fn make_room(&mut self, id: HostId, guest: UnitId) -> bool {
        let limit = LIGHTER * self.layout.units[guest].weight();
        let mut offered = self.movable(id, |_, unit| unit.weight() < limit);
        loop {
            let host = &self.layout.hosts[id];
            if self.bears(host, host.demand, host.units.len(), &self.layout.units[guest]) {
                return true;
            }
            let picked = self.pick(&mut offered, self.excess(id));
            if !picked.is_some_and(|unit| self.place_as_is(unit, |_| true)) {
                return false;
            }
        }
    }

    fn has_room_without_lighter(&self, host: &Host, guest: UnitId) -> bool {
        let guest = &self.layout.units[guest];
        let units = host.units.iter().map(|id| &self.layout.units[*id]);
        let staying = units.filter(|u| u.hold.is_some() || u.weight() >= LIGHTER * guest.weight());
        let (demand, count) = staying
            .fold((guest.demand, 1), |(sum, count), unit| (sum.plus(unit.demand), count + 1));
        self.bears(host, demand, count, guest)
    }

    /// Whether `host` may hold `count` units, `guest` among them. A unit that is too heavy for any
    /// level may have a member to itself, if that one is no slower than its owner.
    fn bears(&self, host: &Host, demand: Demand, count: usize, guest: &Unit) -> bool {
        let capacity = host.capacity.assumed;
        let is_light =
            demand.weight() <= self.level * capacity && demand.arrivals <= self.ceiling * capacity;
        is_light || count == 1 && capacity >= ALIKE * self.layout.hosts[guest.home].capacity.assumed
    }

    fn candidates(&self, id: UnitId) -> impl Iterator<Item = (HostId, &Host<'_>)> {
        let unit = &self.layout.units[id];
        let hosts = self.layout.hosts.iter().enumerate();
        hosts.filter(move |(id, host)| *id != unit.host && host.may_take(unit))
    }

    /// The lightest first.
    fn movable(&self, host: HostId, is_offered: impl Fn(UnitId, &Unit) -> bool) -> Vec<UnitId> {
        let units = &self.layout.units;
        let mut ids = self.layout.hosts[host].units.clone();
        ids.retain(|id| units[*id].hold.is_none() && is_offered(*id, &units[*id]));
        ids.sort_by(|a, b| units[*a].weight().total_cmp(&units[*b].weight()).then(a.cmp(b)));
        ids
    }

    /// Takes one that moves anyway, else the lightest that covers `excess`, else the heaviest.
    fn pick(&self, offered: &mut Vec<UnitId>, excess: f64) -> Option<UnitId> {
        let units = &self.layout.units;
        let last = offered.len().checked_sub(1)?;
        let moving = offered.iter().rposition(|id| units[*id].has_moved());
        let covering = offered.partition_point(|id| units[*id].weight() < excess);
        Some(offered.remove(moving.unwrap_or(covering.min(last))))
    }

    fn excess(&self, host: HostId) -> f64 {
        let host = &self.layout.hosts[host];
        host.demand.weight() - self.level * host.capacity.assumed
    }

    fn is_as_hard_to_place(&self, unit: UnitId, refused: UnitId) -> bool {
        let (unit, refused) = (&self.layout.units[unit], &self.layout.units[refused]);
        unit.weight() >= ALIKE * refused.weight()
            && unit.partitions[0].topic == refused.partitions[0].topic
    }
}
