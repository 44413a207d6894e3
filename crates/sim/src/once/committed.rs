//! Reads as a `read_committed` consumer does: it skips the transactions that the broker lists.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use carril_broker::{Broker, Fetched, FirstBatch, Isolation, Read, Source, Watcher};
use carril_wire::batch::{Ending, Record, batches};
use carril_wire::{Offset, PartitionId};

use super::book::Tag;
use crate::clients::{Client, Target};

const REWIND_ODDS: u32 = 20;

/// A record that a consumer hands to its application.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub offset: Offset,
    pub key: String,
    pub value: Option<Vec<u8>>,
    pub headers: BTreeMap<String, String>,
}

/// Reads from leaders and followers, from any offset, and enters what it gets into the book.
pub(crate) async fn follow_committed(mut client: Client, target: Target) {
    let mut position = Offset(0);
    while !client.is_ending() {
        let (id, partition, leader) = client.locate(target).await;
        let node = client.rng.choice(&partition.replicas).copied().unwrap_or(leader);
        let (max_bytes, patience) = (client.rng.usize(..2048), client.patience());
        let work = async move |broker: Arc<Broker>| fetch(&broker, id, position, max_bytes).await;
        match client.cluster.request(node, patience, work).await.flatten() {
            Some(fetched) => {
                let book = &mut client.cluster.ledger.lock().book;
                let tags = entries(&fetched, position).into_iter().filter_map(|entry| entry.tag());
                tags.for_each(|tag| book.note_read(tag));
                position = fetched.next;
            }
            None => client.back_off().await,
        }
        if client.rng.u32(..REWIND_ODDS) == 0 {
            position = Offset(client.rng.i64(0..=position.0));
        }
        client.pause(400).await;
    }
}

/// All that a leader or an in-sync follower shows as committed.
pub async fn read_committed(broker: Arc<Broker>, id: PartitionId) -> Option<Vec<Entry>> {
    let (mut from, mut all) = (broker.view().replica(id).ok()?.stats().start, Vec::new());
    loop {
        let fetched = fetch(&broker, id, from, 4096).await?;
        all.append(&mut entries(&fetched, from));
        if fetched.next == from {
            return Some(all);
        }
        from = fetched.next;
    }
}

async fn fetch(
    broker: &Broker,
    id: PartitionId,
    offset: Offset,
    max_bytes: usize,
) -> Option<Fetched> {
    let (first, from, isolation) = (FirstBatch::Whole, Source::AnyReplica, Isolation::Committed);
    let read = Read { offset, epoch: None, max_bytes, first, from, isolation };
    let replica = broker.view().replica(id).ok()?.clone();
    replica.read(read, &Watcher::default().watch(0)).await.ok()
}

fn entries(fetched: &Fetched, from: Offset) -> Vec<Entry> {
    let (mut listed, mut aborting) = (fetched.aborted.iter().peekable(), BTreeSet::new());
    let mut entries = Vec::new();
    for batch in batches(&fetched.records).flatten() {
        let header = batch.header();
        while let Some(aborted) = listed.next_if(|next| next.first < header.next_offset()) {
            aborting.insert(aborted.producer);
        }
        if let Some(marker) = batch.marker().filter(|marker| marker.ending == Ending::Abort) {
            aborting.remove(&marker.producer.id);
        }
        let producer = header.producer().filter(|_| header.is_transactional());
        if !header.is_control() && producer.is_none_or(|by| !aborting.contains(&by.id)) {
            _ = batch.for_each_record(usize::MAX, |record| {
                entries.extend((record.offset >= from).then(|| Entry::of(record)));
                ControlFlow::Continue(())
            });
        }
    }
    entries
}

impl Entry {
    fn of(record: Record<'_>) -> Self {
        let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into();
        let headers = record.each_header().map(|(name, value)| (text(Some(name)), text(value)));
        let (key, value) = (text(record.key), record.value.map(<[u8]>::to_vec));
        Self { offset: record.offset, key, value, headers: headers.collect() }
    }

    pub(super) fn tag(&self) -> Option<Tag> {
        Tag::read(self.value.as_deref()?)
    }
}
