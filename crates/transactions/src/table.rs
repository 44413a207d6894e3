//! The transactional ids of a coordinator, by name and by deadline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use carril_wire::Timestamp;

use crate::transactor::{Phase, Transactor};

type ByTime = BTreeSet<(Timestamp, Arc<str>)>;

/// An id changes only between `take` and `put`, which keeps the rest exact.
#[derive(Default)]
pub struct Table {
    ids: BTreeMap<Arc<str>, Transactor>,
    /// By the time at which each times out.
    ongoing: ByTime,
    /// By the time of the last change.
    idle: ByTime,
    open_partitions: usize,
}

impl Table {
    pub fn take(&mut self, id: &str) -> Option<(Arc<str>, Transactor)> {
        let (id, transactor) = self.ids.remove_entry(id)?;
        self.open_partitions -= transactor.size();
        if let Some((index, at)) = self.index_of(&transactor) {
            index.remove(&(at, id.clone()));
        }
        Some((id, transactor))
    }

    pub fn put(&mut self, id: Arc<str>, transactor: Transactor) {
        self.open_partitions += transactor.size();
        if let Some((index, at)) = self.index_of(&transactor) {
            index.insert((at, id.clone()));
        }
        self.ids.insert(id, transactor);
    }

    pub fn ids(&self) -> &BTreeMap<Arc<str>, Transactor> {
        &self.ids
    }

    pub fn open_partitions(&self) -> usize {
        self.open_partitions
    }

    pub fn next_timeout(&self) -> Option<(Timestamp, Arc<str>)> {
        self.ongoing.first().cloned()
    }

    pub fn next_expiry(&self, expiration: Duration) -> Option<(Timestamp, Arc<str>)> {
        self.idle.first().map(|(updated, id)| (*updated + expiration, id.clone()))
    }

    fn index_of(&mut self, transactor: &Transactor) -> Option<(&mut ByTime, Timestamp)> {
        let Transactor { began, updated, timeout, .. } = *transactor;
        match transactor.phase {
            Phase::Ongoing(_) => Some((&mut self.ongoing, began.unwrap_or(updated) + timeout)),
            Phase::Empty | Phase::Complete(_) => Some((&mut self.idle, updated)),
            Phase::Preparing(..) => None,
        }
    }
}
