//! At most one deadline per name, kept in order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use carril_wire::Timestamp;

use crate::Cause;

#[derive(Default)]
pub struct Timers {
    by_name: BTreeMap<Arc<str>, Timestamp>,
    by_time: BTreeSet<(Timestamp, Arc<str>)>,
}

impl Timers {
    pub fn set(&mut self, name: &str, at: Timestamp) {
        let name = self.cancel(name).unwrap_or_else(|| name.into());
        self.by_name.insert(name.clone(), at);
        self.by_time.insert((at, name));
    }

    /// Returns the name if it had a deadline.
    pub fn cancel(&mut self, name: &str) -> Option<Arc<str>> {
        let (name, at) = self.by_name.remove_entry(name)?;
        self.by_time.take(&(at, name)).map(|(_, name)| name)
    }

    pub fn get(&self, name: &str) -> Option<Timestamp> {
        self.by_name.get(name).copied()
    }

    pub fn next(&self) -> Option<Timestamp> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Timestamp) -> Option<Arc<str>> {
        let (_, name) = self.by_time.first().filter(|(at, _)| *at <= now)?.clone();
        self.cancel(&name)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }
}

/// A member whose session has run out, or else one that is late with its part of a rebalance.
pub fn pop_late(
    sessions: &mut Timers,
    duties: &mut Timers,
    now: Timestamp,
) -> Option<(Arc<str>, Cause)> {
    let silent = sessions.pop_due(now).map(|id| (id, Cause::SessionExpired));
    silent.or_else(|| duties.pop_due(now).map(|id| (id, Cause::Overdue)))
}
