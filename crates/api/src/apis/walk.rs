//! The walk over a request's topics and partitions, or its other entries.

use std::collections::{BTreeMap, BTreeSet};

use carril_wire::{ErrorCode, Refusal};
use futures_util::future::join_all;
use kafka_protocol::messages::TopicName;

use super::fields::{invalid_request, text};

/// The most calls that one request has under way at once.
const WAVE: usize = 256;

/// A value for each partition of a request, in the request's order.
pub(super) struct Walk<T>(Vec<(TopicName, Vec<(i32, T)>)>);

impl<T> Walk<T> {
    pub fn new<P>(topics: impl IntoIterator<Item = (TopicName, P)>) -> Self
    where
        P: IntoIterator<Item = (i32, T)>,
    {
        Self(topics.into_iter().map(|(name, each)| (name, each.into_iter().collect())).collect())
    }

    /// Looks each topic up once, and then changes the value of each of its partitions.
    pub fn map<K, U>(
        self,
        mut topic: impl FnMut(&TopicName) -> K,
        mut partition: impl FnMut(&K, i32, T) -> U,
    ) -> Walk<U> {
        Walk::new(self.0.into_iter().map(|(name, partitions)| {
            let found = topic(&name);
            let changed = |(index, value)| (index, partition(&found, index, value));
            (name, partitions.into_iter().map(changed).collect::<Vec<_>>())
        }))
    }

    /// Refuses every mention of a partition that is named more than once.
    pub fn refuse_repeats(self) -> Walk<Result<T, ErrorCode>> {
        let mut mentions = BTreeMap::<TopicName, BTreeMap<i32, usize>>::new();
        for (name, partitions) in &self.0 {
            let counts = mentions.entry(name.clone()).or_default();
            partitions.iter().for_each(|(index, _)| *counts.entry(*index).or_default() += 1);
        }
        self.map(
            |name| &mentions[name],
            |counts, index, value| {
                (counts[&index] == 1).then_some(value).ok_or(ErrorCode::InvalidRequest)
            },
        )
    }

    /// Replaces the values by what `act` makes of them all, in order.
    pub async fn through<U, F>(self, act: impl FnOnce(Vec<T>) -> F) -> Walk<U>
    where
        F: Future<Output = Vec<U>>,
    {
        let mut values = Vec::new();
        let shape = self.map(|_| (), |(), _, value| values.push(value));
        let mut outcomes = act(values).await.into_iter();
        shape.map(|_| (), |(), _, ()| outcomes.next().expect("each value has an outcome"))
    }

    pub fn reply<P, R>(
        self,
        partition: impl Fn(i32, T) -> P,
        topic: impl Fn(TopicName, Vec<P>) -> R,
    ) -> Vec<R> {
        let each = |all: Vec<_>| all.into_iter().map(|(index, value)| partition(index, value));
        self.0.into_iter().map(|(name, all)| topic(name, each(all).collect())).collect()
    }
}

impl Walk<()> {
    /// Has each partition once, so that repeating one cannot multiply the work or the reply.
    pub fn merging(topics: impl IntoIterator<Item = (TopicName, Vec<i32>)>) -> Self {
        let topics = merged(topics).into_iter();
        Self::new(topics.map(|(name, all)| (text(name), all.into_iter().map(|index| (index, ())))))
    }
}

/// Merges a request's topics, so that each partition is in it once.
pub(super) fn merged<P: IntoIterator<Item = i32>>(
    topics: impl IntoIterator<Item = (TopicName, P)>,
) -> BTreeMap<String, BTreeSet<i32>> {
    let mut merged = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, indexes) in topics {
        merged.entry(name.to_string()).or_default().extend(indexes);
    }
    merged
}

/// The partitions that a request names, or all if its list is null.
pub(super) struct Selection(Option<BTreeMap<String, BTreeSet<i32>>>);

impl Selection {
    pub fn new(topics: Option<impl Iterator<Item = (TopicName, Vec<i32>)>>) -> Self {
        Self(topics.map(merged))
    }

    pub fn contains(&self, topic: &str, index: i32) -> bool {
        let names = |indexes: &BTreeSet<i32>| indexes.contains(&index);
        self.0.as_ref().is_none_or(|topics| topics.get(topic).is_some_and(names))
    }
}

/// Runs a call for each item, a bounded number at a time, and returns the outcomes in order.
pub(super) async fn in_waves<T, F: Future>(
    items: Vec<T>,
    mut start: impl FnMut(T) -> F,
) -> Vec<F::Output> {
    let mut outcomes = Vec::with_capacity(items.len());
    let mut items = items.into_iter();
    loop {
        let wave: Vec<_> = items.by_ref().take(WAVE).map(&mut start).collect();
        outcomes.extend(join_all(wave).await);
        if items.as_slice().is_empty() {
            return outcomes;
        }
        tokio::task::yield_now().await;
    }
}

/// Keeps the first item of each key, so that repeating a name cannot multiply the reply.
pub(super) fn distinct<T, K: Ord>(mut items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(key(item)));
    items
}

/// Like [`distinct`], for changes: one whose subject is named again is refused, as in Kafka.
pub(super) fn unrepeated<T, K: Ord>(
    items: Vec<T>,
    key: impl Fn(&T) -> K,
) -> Vec<(T, Result<(), Refusal>)> {
    let mut mentions = BTreeMap::<K, usize>::new();
    items.iter().for_each(|item| *mentions.entry(key(item)).or_default() += 1);
    let judge = |item| {
        let verdict = match mentions.remove(&key(&item))? {
            1 => Ok(()),
            _ => Err(invalid_request("The request names this more than once.")),
        };
        Some((item, verdict))
    };
    items.into_iter().filter_map(judge).collect()
}
