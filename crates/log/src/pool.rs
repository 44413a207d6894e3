//! A cap on things that are finite and can be opened again: descriptors and mappings.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Empties the slots that have not been used lately, to keep at most `capacity` of them filled.
pub(crate) struct Pool<T> {
    capacity: usize,
    filled: Mutex<VecDeque<Weak<Mutex<Entry<T>>>>>,
}

pub(crate) struct Slot<T>(Arc<Mutex<Entry<T>>>);

struct Entry<T> {
    value: Option<T>,
    is_used: bool,
}

impl<T> Pool<T> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity: capacity.max(1), filled: Mutex::default() }
    }

    pub(crate) fn fill(&self, slot: &Slot<T>, value: T) {
        let replaced = slot.0.lock().value.replace(value);
        if replaced.is_none() {
            // Closed after the queue is unlocked, as that can take a while.
            let _evicted = self.enlist(slot);
        }
    }

    /// Empties the slots that have not been used since the last call, and returns what they held.
    pub(crate) fn take_idle(&self) -> Vec<T> {
        let mut idle = Vec::new();
        self.filled.lock().retain(|slot| {
            let Some(slot) = slot.upgrade() else { return false };
            let mut entry = slot.lock();
            let is_used = mem::take(&mut entry.is_used);
            idle.extend(entry.value.take_if(|_| !is_used));
            entry.value.is_some()
        });
        idle
    }

    fn enlist(&self, slot: &Slot<T>) -> Option<T> {
        let mut filled = self.filled.lock();
        let evicted = if filled.len() < self.capacity { None } else { Self::evict(&mut filled) };
        filled.push_back(Arc::downgrade(&slot.0));
        evicted
    }

    /// A used slot gets a second chance, but only one round of them is given.
    fn evict(filled: &mut VecDeque<Weak<Mutex<Entry<T>>>>) -> Option<T> {
        for chances in (0..=filled.len()).rev() {
            let oldest = filled.pop_front()?.upgrade()?;
            let mut entry = oldest.lock();
            if !mem::take(&mut entry.is_used) || chances == 0 {
                return entry.value.take();
            }
            filled.push_back(Arc::downgrade(&oldest));
        }
        None
    }
}

impl<T: Clone> Slot<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Entry { value: None, is_used: false })))
    }

    pub(crate) fn take(&self) -> Option<T> {
        self.0.lock().value.take()
    }

    pub(crate) fn get(&self) -> Option<T> {
        let mut entry = self.0.lock();
        entry.is_used = true;
        entry.value.clone()
    }
}
