//! Finds the moves that level one kind of traffic.
//!
//! It relieves the busiest node by the best single move, or where there is none by two: a swap, or a
//! relay through a second node to a third. Last comes a trade of one heavy partition for several
//! light ones. Each step leaves every node that it touches below where the busiest of them was, so
//! no run of steps can lead in a circle.

use super::cluster::{Cluster, Part};
use super::loads::{Gauge, Loads};
use super::rates::Span;

/// What a replica move costs apart from its bytes.
const COPY_OVERHEAD: f64 = (16 << 20) as f64;
/// Pairs are needed only where partitions are heavy, and a node has few of those.
const PAIRED_PARTITIONS: usize = 32;
const PAIRED_TARGETS: usize = 4;
/// How many trades are compared.
const TRADES: usize = 16;
/// A node that could not be relieved is looked at again, since the others have changed.
const PASSES: usize = 3;

/// What may be moved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Means {
    /// A leadership, to a replica that is in sync.
    Election,
    /// A leader's replica, and with it the leadership.
    LeaderCopy,
    FollowerCopy,
}

impl Means {
    pub fn gauge(self) -> Gauge {
        if self == Self::FollowerCopy { Gauge::ReplicaTraffic } else { Gauge::LeaderTraffic }
    }
}

#[derive(Clone, Copy)]
struct Shift {
    part: usize,
    weight: f64,
    from: usize,
    to: usize,
}

struct Search<'c, 'a> {
    cluster: &'c mut Cluster<'a>,
    means: Means,
    loads: Loads,
    /// By host: the weights and partitions that it could give, the heaviest first.
    offers: Vec<Vec<(f64, usize)>>,
    /// The nodes that can be sent a replica, the lightest first.
    open: Vec<usize>,
    /// The least relief that is worth a move.
    floor: f64,
}

/// Tries moves of at most `budget` partitions on `cluster`.
pub(super) fn level(cluster: &mut Cluster, means: Means, budget: usize) {
    let mut search = Search::new(cluster, means);
    for _ in 0..PASSES {
        if search.pass(budget) == 0 {
            break;
        }
    }
}

fn best<T>(scored: impl Iterator<Item = (f64, T)>) -> Option<T> {
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, best)| best)
}

impl<'c, 'a> Search<'c, 'a> {
    fn new(cluster: &'c mut Cluster<'a>, means: Means) -> Self {
        let loads = Loads::of(cluster, means.gauge(), Span::Recent);
        let borne: usize = cluster.parts.iter().map(|part| loads.bearers(part).len()).sum();
        let typical = loads.mean * cluster.serving().count() as f64 / borne.max(1) as f64;
        let floor = (typical / 20.0).min(loads.mean * cluster.tolerance() / 20.0);
        let offers = vec![Vec::new(); cluster.hosts.len()];
        let mut search = Self { cluster, means, loads, offers, open: Vec::new(), floor };
        search.list_offers();
        search.list_open();
        search
    }

    fn list_offers(&mut self) {
        for (at, part) in self.cluster.parts.iter().enumerate() {
            let weight = self.loads.weight(part);
            let is_ready = self.means == Means::Election || part.is_in_sync();
            if weight > self.floor && part.hold.is_none() && is_ready {
                let bearers = self.loads.bearers(part).iter();
                bearers
                    .filter(|host| part.is_led_by(**host) != (self.means == Means::FollowerCopy))
                    .for_each(|host| self.offers[*host].push((weight, at)));
            }
        }
        self.offers.iter_mut().for_each(|offers| offers.sort_by(|a, b| b.0.total_cmp(&a.0)));
    }

    fn list_open(&mut self) {
        self.open = self.loads.ranking(self.cluster);
        self.open.retain(|host| self.means == Means::Election || self.cluster.has_slot(*host));
    }

    /// Aims well inside the tolerance, so that noise does not carry a node out of it again.
    /// Returns the number of steps.
    fn pass(&mut self, budget: usize) -> usize {
        let aim = self.loads.mean * (1.0 + self.cluster.tolerance() / 3.0);
        let (mut sources, mut steps): (Vec<_>, _) = (self.cluster.serving().collect(), 0);
        // A leadership may move twice, which costs no budget.
        while steps < budget * 2
            && let room @ 1.. = budget - self.cluster.changes.len()
            && let Some(source) = best(sources.iter().map(|host| (self.load(*host), *host)))
            && self.load(source) > aim
        {
            match self.next_step(source, room) {
                Some(shifts) => {
                    shifts.into_iter().for_each(|shift| self.apply(shift));
                    steps += 1;
                }
                None => sources.retain(|host| *host != source),
            }
        }
        steps
    }

    fn next_step(&self, source: usize, room: usize) -> Option<Vec<Shift>> {
        let single = self.best_single(source).map(|shift| vec![shift]);
        let pair = || self.best_pair(source).filter(|_| room > 1).map(Vec::from);
        single.or_else(pair).or_else(|| self.best_trade(source, room))
    }

    fn load(&self, host: usize) -> f64 {
        self.loads.by_host[host]
    }

    fn best_single(&self, from: usize) -> Option<Shift> {
        let widest_gap = self.load(from) - self.load(*self.open.first()?);
        let (mut top, mut found) = (0.0, None);
        for &(weight, part) in &self.offers[from] {
            // Most offers could not beat the best so far even on the lightest node.
            if 2.0 * weight * (widest_gap - weight) / self.cost(part) > top
                && let Some(to) = self.targets(part, from).next()
                && let shift = (Shift { part, weight, from, to })
                && let Some(score) = self.score(&[shift]).filter(|score| *score > top)
            {
                (top, found) = (score, Some(shift));
            }
        }
        found
    }

    fn best_pair(&self, source: usize) -> Option<[Shift; 2]> {
        let mut onward = vec![None; self.offers.len()];
        let mut pairs = Vec::new();
        for first in self.heavy_shifts(source, source) {
            let seconds =
                onward[first.to].get_or_insert_with(|| self.heavy_shifts(first.to, source));
            let others = seconds.iter().filter(|second| second.part != first.part);
            let candidates = others.map(|second| [first, *second]);
            pairs.extend(candidates.filter_map(|pair| Some((self.score(&pair)?, pair))));
        }
        best(pairs.into_iter())
    }

    /// It takes many moves, so it is only for a node beyond the tolerance.
    fn best_trade(&self, source: usize, room: usize) -> Option<Vec<Shift>> {
        let is_due = self.loads.ratio(source) > 1.0 + self.cluster.tolerance();
        let firsts = is_due.then(|| self.heavy_shifts(source, source))?;
        let lightest = firsts.into_iter().rev().take(TRADES);
        let trades = lightest.map(|first| self.trade(first, room));
        best(trades.filter_map(|trade| Some((self.score(&trade)?, trade))))
    }

    /// `first`, and what its target gives back so that the two nodes end up level.
    fn trade(&self, first: Shift, room: usize) -> Vec<Shift> {
        let (from, to) = (first.to, first.from);
        let mut owed = first.weight - (self.load(to) - self.load(from)) / 2.0;
        let slots = if self.means == Means::Election { room } else { self.cluster.slots(to) };
        let (mut shifts, mut bytes) = (vec![first], 0.0);
        for &(weight, part) in &self.offers[from] {
            let has_room = shifts.len() < room && shifts.len() <= slots;
            if has_room && weight <= owed && self.allows_after(part, (from, to), bytes) {
                (owed, bytes) = (owed - weight, bytes + self.cluster.parts[part].size());
                shifts.push(Shift { part, weight, from, to });
            }
        }
        shifts
    }

    /// The heaviest that `from` could give to the lightest nodes, or to `source`.
    fn heavy_shifts(&self, from: usize, source: usize) -> Vec<Shift> {
        let offers = self.offers[from].iter().take(PAIRED_PARTITIONS);
        let shifts = offers.flat_map(|&(weight, part)| {
            let back = self.open.contains(&source) && self.allows(part, from, source);
            let targets =
                self.targets(part, from).take(PAIRED_TARGETS).chain(back.then_some(source));
            targets.map(move |to| Shift { part, weight, from, to })
        });
        shifts.collect()
    }

    /// The lightest first.
    fn targets(&self, part: usize, from: usize) -> impl Iterator<Item = usize> {
        self.open.iter().copied().filter(move |to| self.allows(part, from, *to))
    }

    fn allows(&self, part: usize, from: usize, to: usize) -> bool {
        self.allows_after(part, (from, to), 0.0)
    }

    /// `bytes` go to the same disk first.
    fn allows_after(&self, part: usize, (from, to): (usize, usize), bytes: f64) -> bool {
        let part: &Part = &self.cluster.parts[part];
        let replicas = &part.layout.replicas;
        match self.means {
            Means::Election => {
                to != from && replicas.contains(&to) && self.cluster.may_lead(part, to)
            }
            _ => self.cluster.may_copy(replicas, (from, to), bytes + part.size()).is_ok(),
        }
    }

    fn cost(&self, part: usize) -> f64 {
        match self.means {
            Means::Election => 1.0,
            _ => self.cluster.parts[part].size() + COPY_OVERHEAD,
        }
    }

    /// The fall in the sum of the squared loads, for each byte copied. `None` if the first shift's
    /// node is not relieved by more than the error in a weight.
    fn score(&self, shifts: &[Shift]) -> Option<f64> {
        let change = |host: usize| -> f64 {
            let sign = |shift: &Shift| f64::from(shift.to == host) - f64::from(shift.from == host);
            shifts.iter().map(|shift| shift.weight * sign(shift)).sum()
        };
        let source = shifts[0].from;
        // No step has another node than its source as a target twice.
        let targets = shifts.iter().map(|shift| shift.to).filter(|to| *to != source);
        let (mut peak, mut gain) = (0.0_f64, 0.0);
        for host in targets.chain([source]) {
            let after = self.load(host) + change(host);
            peak = peak.max(after);
            gain += self.load(host).powi(2) - after.powi(2);
        }
        let margin = self.floor.max(shifts[0].weight * self.cluster.tolerance().min(1.0) / 4.0);
        let cost: f64 = shifts.iter().map(|shift| self.cost(shift.part)).sum();
        (self.load(source) - peak >= margin && gain > 0.0).then_some(gain / cost)
    }

    fn apply(&mut self, Shift { part, weight, from, to }: Shift) {
        self.loads.transfer(&self.cluster.parts[part], from, to);
        for host in &self.cluster.parts[part].layout.replicas {
            self.offers[*host].retain(|(_, offer)| *offer != part);
        }
        if self.means == Means::Election {
            self.cluster.elect(part, to);
            let at = self.offers[to].partition_point(|(heavier, _)| *heavier > weight);
            self.offers[to].insert(at, (weight, part));
        } else {
            self.cluster.replace(part, from, to);
        }
        self.list_open();
    }
}
