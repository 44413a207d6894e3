//! The keys of a run of records, and which record is the last of each, within a memory budget.

use std::ops::Range;

use siphasher::sip128::SipHasher13;

/// So that any budget gets somewhere.
const MIN_BUDGET_BYTES: usize = 512;
/// Records are numbered in 32 bits.
const MAX_RECORDS: usize = u32::MAX as usize - 1;
const FIRST_SLOTS: usize = 1024;
const GROWTH: usize = 4;

/// A key's hash, then the number of its last record counted from 1. All zero while it is free.
type Slot = [u32; 5];
type Hash = [u32; 4];

pub(crate) struct Keys {
    /// Keyed, so that no client can make one key pass for another.
    hasher: SipHasher13,
    slots: Vec<Slot>,
    used: usize,
    max_slots: usize,
    /// A bit for each record, set while no later one has its key. These spare the records of the
    /// run a second hash, and most of their batches a second inflation.
    lasts: Vec<u64>,
    records: usize,
    max_records: usize,
}

impl Keys {
    /// The table gets 12 sixteenths of the budget, the one that it grows out of 3, and the bits 1.
    pub(crate) fn new(budget_bytes: usize, secret: [u64; 2]) -> Self {
        let sixteenth = budget_bytes.max(MIN_BUDGET_BYTES) / 16;
        let max_slots = 12 * sixteenth / size_of::<Slot>();
        let sizes = std::iter::successors(Some(max_slots), |size| Some(size / GROWTH));
        let first = sizes.take_while(|size| *size >= FIRST_SLOTS).last().unwrap_or(max_slots);
        Self {
            hasher: SipHasher13::new_with_keys(secret[0], secret[1]),
            slots: vec![Slot::default(); first],
            used: 0,
            max_slots,
            lasts: Vec::new(),
            records: 0,
            max_records: sixteenth.saturating_mul(8).min(MAX_RECORDS),
        }
    }

    /// Takes note of the next record, unless there is no room for it. One without a key is a last.
    #[inline]
    pub(super) fn add(&mut self, key: Option<&[u8]>) -> bool {
        let number = self.records;
        if number == self.max_records || key.is_some_and(|key| !self.enter(self.hash(key), number))
        {
            return false;
        }
        if number.is_multiple_of(64) {
            self.lasts.push(0);
        }
        self.lasts[number / 64] |= 1 << (number % 64);
        self.records += 1;
        true
    }

    #[inline]
    pub(super) fn has(&self, key: &[u8]) -> bool {
        self.used > 0 && self.slots[place(&self.slots, self.hash(key))][4] != 0
    }

    #[inline]
    pub(super) fn is_last(&self, number: usize) -> bool {
        self.lasts.get(number / 64).is_none_or(|bits| bits >> (number % 64) & 1 == 1)
    }

    pub(super) fn count_lasts(&self, numbers: Range<usize>) -> usize {
        numbers.filter(|number| self.is_last(*number)).count()
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> Hash {
        let hash = self.hasher.hash(key);
        [hash.h1 as u32, (hash.h1 >> 32) as u32, hash.h2 as u32, (hash.h2 >> 32) as u32]
    }

    #[inline]
    fn enter(&mut self, hash: Hash, number: usize) -> bool {
        let mut index = place(&self.slots, hash);
        if let Some(earlier) = (self.slots[index][4] as usize).checked_sub(1) {
            self.lasts[earlier / 64] &= !(1 << (earlier % 64));
        } else if self.used < self.slots.len() * 4 / 5 {
            self.used += 1;
        } else if self.grow() {
            (index, self.used) = (place(&self.slots, hash), self.used + 1);
        } else {
            return false;
        }
        let [a, b, c, d] = hash;
        self.slots[index] = [a, b, c, d, number as u32 + 1];
        true
    }

    #[cold]
    fn grow(&mut self) -> bool {
        let size = self.slots.len() * GROWTH;
        if size > self.max_slots {
            return false;
        }
        let mut grown = vec![Slot::default(); size];
        for &slot @ [a, b, c, d, _] in self.slots.iter().filter(|slot| slot[4] != 0) {
            let index = place(&grown, [a, b, c, d]);
            grown[index] = slot;
        }
        self.slots = grown;
        true
    }
}

/// The slot that has `hash`, or else the free one where it belongs.
#[inline]
fn place(slots: &[Slot], hash: Hash) -> usize {
    let mut index = ((u128::from(hash[0]) * slots.len() as u128) >> 32) as usize;
    while slots[index][4] != 0 && slots[index][..4] != hash {
        index = if index + 1 == slots.len() { 0 } else { index + 1 };
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(keys: &Keys) -> usize {
        size_of_val(&keys.slots[..]) + size_of_val(&keys.lasts[..])
    }

    #[test]
    fn memory_grows_with_the_keys_and_stops_at_the_budget() {
        let (budget, key) = (1 << 20, |number: usize| number.to_be_bytes());
        let mut keys = Keys::new(budget, [1, 2]);
        assert!((0..5000).all(|number| keys.add(Some(&key(number % 100)))));
        assert!(bytes(&keys) < budget / 16 && keys.count_lasts(0..5000) == 100);
        let fitted = (100..).take_while(|number| keys.add(Some(&key(*number)))).count();
        assert!(fitted > budget / 40 && bytes(&keys) <= budget * 13 / 16, "{fitted}");
        assert!((0..fitted + 100).all(|number| keys.has(&key(number))));
        assert!(!keys.has(&key(fitted + 100)) && keys.add(Some(&key(0))));
        assert_eq!([4899, 4900, 4901].map(|number| keys.is_last(number)), [false, false, true]);
    }
}
