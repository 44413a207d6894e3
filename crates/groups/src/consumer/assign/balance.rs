//! Shares out units until no member has two more than another that could take one of them.
//!
//! A unit that the balancer has moved stays where it is, and still counts for the member that
//! lent it. So the uneven numbers that it wanted look even from here, and nothing flows back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::Place;

/// Evening out one pool can unsettle another. Only long chains of overlapping subscriptions need
/// more passes than this, and they get them at the next assignment.
const MAX_PASSES: usize = 64;

#[derive(Clone, Copy)]
pub struct Unit {
    pub owner: Option<Place>,
    pub pin: Option<Pin>,
}

#[derive(Clone, Copy)]
pub struct Pin {
    pub lender: Option<Place>,
}

impl Unit {
    fn counts_for(&self) -> Option<Place> {
        self.pin.and_then(|pin| pin.lender).or(self.owner)
    }
}

/// Each pool is its subscribers and its units. The units come back in the same order.
pub fn balance(members: usize, mut pools: Vec<(&[Place], Vec<Unit>)>) -> Vec<Unit> {
    let mut loads = Loads { counted: vec![0; members], owned: vec![0; members] };
    pools.iter().flat_map(|(_, units)| units).for_each(|unit| loads.add(unit));
    let mut spares: Vec<_> = pools.iter().map(|(_, units)| spare_units(units)).collect();
    for ((subscribers, units), spare) in pools.iter_mut().zip(&mut spares) {
        loads.adopt_orphans(subscribers, units, spare);
    }
    for _ in 0..MAX_PASSES {
        let each = pools.iter_mut().zip(&mut spares);
        let moves =
            each.map(|((subscribers, units), spare)| loads.level(subscribers, units, spare));
        if moves.sum::<usize>() == 0 {
            break;
        }
    }
    pools.iter_mut().for_each(|(subscribers, units)| loads.feed_idle(subscribers, units));
    pools.into_iter().flat_map(|(_, units)| units).collect()
}

/// The positions of each member's units that may move. The last, being the newest, goes first.
type Spare = BTreeMap<Place, Vec<usize>>;

fn spare_units(units: &[Unit]) -> Spare {
    let mut spare = Spare::new();
    for (at, unit) in units.iter().enumerate() {
        if let Unit { owner: Some(owner), pin: None } = unit {
            spare.entry(*owner).or_default().push(at);
        }
    }
    spare
}

/// Units per member, over all pools.
struct Loads {
    counted: Vec<usize>,
    owned: Vec<usize>,
}

impl Loads {
    fn adopt_orphans(&mut self, subscribers: &[Place], units: &mut [Unit], spare: &mut Spare) {
        let mut lightest: BinaryHeap<_> =
            subscribers.iter().map(|&place| Reverse(self.rank(place))).collect();
        for (at, unit) in units.iter_mut().enumerate().filter(|(_, unit)| unit.owner.is_none()) {
            let Some(Reverse((_, place))) = lightest.pop() else { return };
            self.give(unit, place);
            spare.entry(place).or_default().push(at);
            lightest.push(Reverse(self.rank(place)));
        }
    }

    /// Moves units from the heaviest members to the lightest, and returns how many.
    fn level(&mut self, subscribers: &[Place], units: &mut [Unit], spare: &mut Spare) -> usize {
        let least = subscribers.iter().map(|&place| self.counted[place]).min().unwrap_or(0);
        let heavy = spare.keys().map(|&place| self.rank(place)).filter(|rank| rank.0 > least + 1);
        let mut givers: BinaryHeap<_> = heavy.collect();
        if givers.is_empty() {
            return 0;
        }
        let mut takers: BinaryHeap<_> =
            subscribers.iter().map(|&place| Reverse(self.rank(place))).collect();
        let mut moves = 0;
        while let Some((most, giver)) = givers.pop()
            && let Some(&Reverse((least, taker))) = takers.peek()
            && most > least + 1
        {
            let own = spare.get_mut(&giver).filter(|_| self.owned[giver] > 1);
            let Some(at) = own.and_then(Vec::pop) else { continue };
            self.give(&mut units[at], taker);
            spare.entry(taker).or_default().push(at);
            takers.pop();
            takers.push(Reverse(self.rank(taker)));
            givers.push(self.rank(giver));
            moves += 1;
        }
        moves
    }

    /// Pins give way rather than leave a member without work while another has several units.
    fn feed_idle(&mut self, subscribers: &[Place], units: &mut [Unit]) {
        let idle: BTreeSet<_> = subscribers.iter().filter(|&&at| self.owned[at] == 0).collect();
        for &place in idle {
            let owned = |unit: &Unit| unit.owner.map_or(0, |owner| self.owned[owner]);
            let spare = units.iter_mut().filter(|unit| owned(unit) > 1);
            let Some(unit) = spare.max_by_key(|unit| (unit.pin.is_none(), owned(unit))) else {
                return;
            };
            self.give(unit, place);
        }
    }

    fn rank(&self, place: Place) -> (usize, Place) {
        (self.counted[place], place)
    }

    fn give(&mut self, unit: &mut Unit, taker: Place) {
        unit.counts_for().into_iter().for_each(|place| self.counted[place] -= 1);
        unit.owner.into_iter().for_each(|place| self.owned[place] -= 1);
        *unit = Unit { owner: Some(taker), pin: None };
        self.add(unit);
    }

    fn add(&mut self, unit: &Unit) {
        unit.counts_for().into_iter().for_each(|place| self.counted[place] += 1);
        unit.owner.into_iter().for_each(|place| self.owned[place] += 1);
    }
}
