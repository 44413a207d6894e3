//! Holds the logs against the book, once the faults and the clients have ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::Broker;
use carril_groups::{FetchOffsets, FetchStable};
use carril_metadata::RouteMode;
use carril_wire::{Offset, PartitionId};
use tokio::time::{Instant, sleep};

use super::book::{Fate, Transaction, Write};
use super::{Entry, LANES, SOURCE, TABLE, WITNESS, read_committed};
use crate::convergence::PATIENCE;
use crate::trace::{self, require};
use crate::{Cluster, Invariant};

const RETRY: Duration = Duration::from_millis(500);

/// The transactions that committed, by number.
type Committed = BTreeMap<u32, Transaction>;
/// A source partition and an offset in it.
type Origin = (i32, Offset);

impl Cluster {
    pub(crate) async fn reckon(&self) {
        if self.ledger.lock().book.is_forfeited {
            return;
        }
        self.eventually(PATIENCE, || self.hung().is_none()).await;
        if let Some(flaw) = self.hung() {
            return trace::violate(Invariant::NoTransactionHangs, flaw);
        }
        let committed = self.committed_transactions().await;
        self.check_stream(WITNESS, 0, &committed).await;
        let mut source = BTreeMap::new();
        for index in 0..SOURCE.1 {
            let entries = self.check_stream(SOURCE.0, index, &committed).await;
            source.extend(entries.into_iter().map(|entry| ((index, entry.offset), entry)));
        }
        self.check_table(&committed).await;
        self.check_offsets(&committed).await;
        self.check_route(&source).await;
    }

    fn hung(&self) -> Option<String> {
        self.brokers().iter().find_map(|broker| {
            let view = broker.view();
            let replica =
                view.replicas().find(|replica| replica.stats().stable < replica.stats().end)?;
            let (topic, index, node) = (replica.topic(), replica.id().index, broker.me().id);
            Some(format!(
                "{topic}-{index} on node {node} is stable up to {}",
                replica.stats().stable
            ))
        })
    }

    async fn committed_transactions(&self) -> Committed {
        let witnesses = self.each_copy(WITNESS, 0).await.pop().unwrap_or_default();
        let book = &mut self.ledger.lock().book;
        let tags: Vec<_> = witnesses.iter().filter_map(Entry::tag).collect();
        tags.iter().for_each(|tag| book.note_read(*tag));
        let committed: Committed =
            tags.iter().map(|tag| (tag.0, book.entry(tag.0).clone())).collect();
        for (number, Transaction { fate, was_read, .. }) in &book.transactions {
            require!(
                committed.contains_key(number) || (*fate != Fate::Committed && !was_read),
                TransactionIsWhole,
                "transaction {number} is {fate:?}, and its first record is missing"
            );
        }
        committed
    }

    /// Returns one replica's records.
    async fn check_stream(&self, topic: &str, index: i32, committed: &Committed) -> Vec<Entry> {
        let expected: Vec<_> = writes(committed, topic, index).map(|write| write.tag).collect();
        let mut copies = self.each_copy(topic, index).await;
        for entries in &copies {
            let mut found: Vec<_> = entries.iter().map(Entry::tag).collect();
            // Transactions may interleave, but each keeps its own order.
            found.sort_by_key(|tag| tag.map(|tag| tag.0));
            let difference = first_difference(&found, &expected);
            require!(
                difference.is_none(),
                TransactionIsWhole,
                "{topic}-{index} has, and should have, {difference:?}"
            );
        }
        copies.pop().unwrap_or_default()
    }

    async fn check_table(&self, committed: &Committed) {
        let expected =
            table(writes(committed, TABLE, 0).map(|write| (write.key.clone(), write.tag)));
        for entries in self.each_copy(TABLE, 0).await {
            let found = table(entries.iter().map(|entry| (entry.key.clone(), entry.tag())));
            let difference = first_difference(&found, &expected);
            require!(
                difference.is_none(),
                CompactionKeepsTheLatest,
                "a replica has, and should have, {difference:?}"
            );
        }
    }

    async fn check_offsets(&self, committed: &Committed) {
        let sent = committed.iter().filter_map(|(number, it)| Some((it.group.clone()?, *number)));
        for (group, number) in sent.collect::<BTreeMap<_, _>>() {
            let found = self.persist(async || self.stable_offset(&group).await).await;
            require!(
                found == Some(Some(Offset(number.into()))),
                TransactionIsWhole,
                "group {group} is at {found:?} after transaction {number}"
            );
        }
    }

    async fn stable_offset(&self, group: &str) -> Option<Option<Offset>> {
        let partitions = Some([(WITNESS.to_owned(), [0].into())].into());
        let call = FetchStable(FetchOffsets { group_id: group.into(), member: None, partitions });
        let node = self.brokers().first()?.find_coordinator(group).await.ok()?;
        let answer =
            self.request(node, RETRY, |broker: Arc<Broker>| broker.group(call)).await?.ok()?;
        Some(answer[WITNESS][&0].clone().ok()?.map(|position| position.offset))
    }

    async fn check_route(&self, source: &BTreeMap<Origin, Entry>) {
        let image = self.image();
        let route = image.topic_named(LANES).and_then(|topic| image.route_into(topic.id));
        let route = route.expect("the workload has created its route");
        let read = async || {
            let mut lanes = Vec::new();
            for index in 0..route.lanes.into() {
                lanes.push(self.each_copy(LANES, index).await.pop()?);
            }
            Some(lanes)
        };
        let is_whole = |lanes: &Vec<Vec<Entry>>| lanes.concat().len() >= source.len();
        self.persist(async || read().await.filter(is_whole)).await;
        let lanes = read().await.unwrap_or_default();
        check_copied_once(&lanes, source, route.why_paused(&image));
        check_lanes(&lanes, route.mode);
    }

    /// What each replica shows as committed.
    async fn each_copy(&self, topic: &str, index: i32) -> Vec<Vec<Entry>> {
        let read = async || {
            let (image, mut copies) = (self.image(), Vec::new());
            let id = PartitionId { topic: image.topic_named(topic)?.id, index };
            self.check_whole().ok()?;
            for node in &image.partition(id)?.replicas {
                copies.push(self.machine(*node).run(|broker| read_committed(broker, id)).await??);
            }
            Some(copies)
        };
        let copies = self.persist(read).await;
        require!(
            copies.is_some(),
            ClusterConverges,
            "{topic}-{index} cannot be read: {:?}",
            self.check_whole()
        );
        copies.unwrap_or_default()
    }

    async fn persist<T>(&self, attempt: impl AsyncFn() -> Option<T>) -> Option<T> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match attempt().await {
                None if Instant::now() < deadline => sleep(RETRY).await,
                outcome => return outcome,
            }
        }
    }
}

fn writes<'a>(
    committed: &'a Committed,
    topic: &'a str,
    index: i32,
) -> impl Iterator<Item = &'a Write> {
    let all = committed.values().flat_map(|transaction| &transaction.writes);
    all.filter(move |write| (write.topic, write.index) == (topic, index))
}

/// The keys that a run of updates and tombstones leaves, in order.
fn table<V>(updates: impl Iterator<Item = (String, Option<V>)>) -> Vec<(String, V)> {
    let latest: BTreeMap<_, _> = updates.collect();
    latest.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn first_difference<'a, T: PartialEq>(a: &'a [T], b: &'a [T]) -> Option<[Option<&'a T>; 2]> {
    (0..a.len().max(b.len())).map(|index| [a.get(index), b.get(index)]).find(|[a, b]| a != b)
}

fn origin(entry: &Entry) -> Origin {
    let number = |name: &str| entry.headers[name].parse::<i64>().expect("the header is a number");
    (number("carril.source.partition") as i32, Offset(number("carril.source.offset")))
}

fn check_copied_once(
    lanes: &[Vec<Entry>],
    source: &BTreeMap<Origin, Entry>,
    pause: Option<String>,
) {
    let mut found: Vec<_> =
        lanes.iter().flatten().map(|it| (origin(it), &it.key, it.tag())).collect();
    found.sort();
    let expected: Vec<_> = source.iter().map(|(origin, it)| (*origin, &it.key, it.tag())).collect();
    let difference = first_difference(&found, &expected);
    require!(
        difference.is_none(),
        RouteCopiesEachRecordOnce,
        "the target has, and should have, {difference:?}; paused: {pause:?}"
    );
}

fn check_lanes(lanes: &[Vec<Entry>], mode: RouteMode) {
    let mut homes = BTreeMap::new();
    for (lane, entries) in lanes.iter().enumerate() {
        let mut last = BTreeMap::new();
        for (entry, (partition, offset)) in entries.iter().map(|entry| (entry, origin(entry))) {
            let is_spread =
                mode == RouteMode::Spread && entry.headers.contains_key("carril.spread.width");
            require!(
                last.insert(partition, offset) < Some(offset)
                    && (is_spread || *homes.entry(&entry.key).or_insert(lane) == lane),
                RecordsKeepTheirOrder,
                "offset {offset} of source partition {partition} is out of place in lane {lane}"
            );
        }
    }
}
