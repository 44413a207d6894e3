//! The facts that format 1 has no place for.
//!
//! A snapshot holds them as the records that would build them, so a new kind of fact needs only a
//! new record. An image without any is still written in format 1.

use std::sync::Arc;

use carril_wire::{NodeId, PartitionId, TopicId};
use imbl::OrdMap;

use crate::access::Access;
use crate::{Duty, Feed, History, Overrides, Record, Route};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Annex {
    pub group_overrides: OrdMap<String, Arc<Overrides>>,
    pub duties: OrdMap<NodeId, Duty>,
    pub moving: OrdMap<PartitionId, u64>,
    pub history: History,
    pub has_upgraded_logs: bool,
    /// By their targets, as are the feeds.
    pub routes: OrdMap<TopicId, Arc<Route>>,
    pub feeds: OrdMap<TopicId, OrdMap<i32, Arc<Feed>>>,
    pub access: Access,
}

impl Annex {
    pub fn records(&self) -> Vec<Record> {
        let groups = self.group_overrides.iter();
        let groups = groups.map(|(id, all)| Record::GroupOverrides(id.clone(), (**all).clone()));
        let duties = self.duties.iter().map(|(node, duty)| Record::Duty(*node, Some(*duty)));
        let moving = self.moving.iter().map(|(id, decision)| Record::Moving(*id, Some(*decision)));
        let history = self.history.iter().map(|(id, d)| Record::Decided(id, Box::new(d.clone())));
        let logs = self.has_upgraded_logs.then_some(Record::LogsUpgraded);
        groups
            .chain(duties)
            .chain(moving)
            .chain(history)
            .chain(logs)
            .chain(self.routing())
            .chain(self.access.records())
            .collect()
    }

    fn routing(&self) -> impl Iterator<Item = Record> {
        let routes = self.routes.values().map(|route| Record::Route(Box::new((**route).clone())));
        routes.chain(self.feeds.iter().flat_map(|(target, feeds)| {
            feeds
                .iter()
                .map(|(index, feed)| Record::Feed(*target, *index, Box::new((**feed).clone())))
        }))
    }
}

/// Sets or, for `None`, removes an entry.
pub(crate) fn set<K: Ord + Clone, V: Clone>(map: &mut OrdMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
