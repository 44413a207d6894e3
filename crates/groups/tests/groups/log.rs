//! A coordinator's partition, and what compaction leaves of it.

use std::collections::{BTreeMap, BTreeSet};

use carril_groups::*;
use carril_wire::ProducerId;
use carril_wire::batch::Ending;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Plain(Record),
    Pending(ProducerId, Record),
    Marker(EndTransaction),
}

impl Entry {
    pub fn record(&self) -> Option<&Record> {
        match self {
            Self::Plain(record) | Self::Pending(_, record) => Some(record),
            Self::Marker(_) => None,
        }
    }

    pub fn is_classic_group(&self) -> bool {
        self.record().is_some_and(|record| record.key.starts_with(&[0, 2]))
    }

    pub fn replay(&self, coordinator: &mut Coordinator) {
        match self {
            Self::Plain(Record { key, value }) => {
                coordinator.replay(key, value.as_deref()).unwrap()
            }
            Self::Pending(producer, Record { key, value }) => {
                coordinator.replay_pending(*producer, key, value.as_deref()).unwrap();
            }
            Self::Marker(end) => coordinator.replay_marker(*end),
        }
    }
}

/// Below the first open transaction, keeps only each key's last committed value, and the markers.
/// What is left of a transaction becomes plain records.
pub fn compacted(log: &[Entry]) -> Vec<Entry> {
    let endings = endings(log);
    let stable = endings.iter().position(Option::is_none).unwrap_or(log.len());
    let mut keys = BTreeSet::new();
    let survivors = log[..stable].iter().zip(&endings).rev().filter(|(entry, ending)| {
        entry.record().is_none_or(|Record { key, value }| {
            **ending == Some(Ending::Commit) && keys.insert(key.clone()) && value.is_some()
        })
    });
    let mut kept: Vec<_> =
        survivors.map(|(it, _)| it.record().cloned().map_or(it.clone(), Entry::Plain)).collect();
    kept.reverse();
    [&kept, &log[stable..]].concat()
}

/// The fate of each entry, or `None` while it is open.
fn endings(log: &[Entry]) -> Vec<Option<Ending>> {
    let mut next = BTreeMap::new();
    let backwards = log.iter().rev().map(|entry| match entry {
        Entry::Plain(_) => Some(Ending::Commit),
        Entry::Pending(producer, _) => next.get(producer).copied(),
        Entry::Marker(end) => Some(*next.entry(end.producer).insert_entry(end.ending).get()),
    });
    let mut endings: Vec<_> = backwards.collect();
    endings.reverse();
    endings
}
