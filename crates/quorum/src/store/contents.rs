//! The records of the log file, and the state that they add up to.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};

use crate::format::{Item, Position, Vote};

/// The order of fields and variants is the format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Record {
    Vote(Vote),
    Entry(u64, Item),
    Commit(Option<Position>),
    /// Drops the entries from this index on.
    Truncate(u64),
    /// Drops the entries up to and including this one, which the snapshot covers.
    Purge(Position),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Contents {
    pub vote: Option<Vote>,
    pub committed: Option<Position>,
    pub purged: Option<Position>,
    items: BTreeMap<u64, Item>,
    bytes: usize,
}

impl Contents {
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Vote(vote) => self.vote = Some(vote),
            Record::Commit(position) => self.committed = position,
            Record::Entry(index, item) => {
                self.bytes += item.size();
                self.bytes -= self.items.insert(index, item).map_or(0, |old| old.size());
            }
            Record::Truncate(index) => self.remove(index..),
            Record::Purge(position) => {
                self.purged = Some(position);
                self.remove(..=position.index);
            }
        }
    }

    fn remove(&mut self, range: impl RangeBounds<u64>) {
        let removed = self.items.extract_if(range, |_, _| true);
        self.bytes -= removed.map(|(_, item)| item.size()).sum::<usize>();
    }

    /// The fewest records that give these contents.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let entries = self.items.iter().map(|(&index, item)| Record::Entry(index, item.clone()));
        let head = self.vote.map(Record::Vote).into_iter().chain(self.purged.map(Record::Purge));
        head.chain(entries).chain([Record::Commit(self.committed)])
    }

    /// Unlike `BTreeMap::range`, this takes a range that ends before it starts.
    pub fn items(&self, range: impl RangeBounds<u64>) -> impl Iterator<Item = (u64, &Item)> {
        let onwards = self.items.range((range.start_bound().cloned(), Bound::Unbounded));
        onwards.map(|(&index, item)| (index, item)).take_while(move |(at, _)| range.contains(at))
    }

    pub fn holds(&self, position: Position) -> bool {
        self.items.get(&position.index).is_some_and(|item| item.term == position.term)
    }

    pub fn last(&self) -> Option<Position> {
        let last = self.items.last_key_value();
        last.map(|(&index, item)| Position { term: item.term, index }).or(self.purged)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
