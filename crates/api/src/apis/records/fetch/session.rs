//! The partitions that a consumer fetches, and which of them are worth reading.
//!
//! A partition is due when the client names it, when its watch fires, or when its last reply left
//! something to say. The others cost a fetch nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_broker::{View, Watch, Watcher};
use carril_wire::{ErrorCode, LeaderEpoch, Offset};
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::FetchPartition;
use uuid::Uuid;

use crate::access::{Access, Operation, Resource};
use crate::apis::lookup::{self, Found};

pub(super) const TOPIC_IDS_SINCE: i16 = 13;
/// About what a partition, or a topic without its name, takes in a session.
const ENTRY_BYTES: usize = 256;

/// A topic as the client names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TopicKey {
    Name(Arc<str>),
    Id(Uuid),
}

#[derive(Default)]
pub(super) struct Session {
    topics: BTreeMap<TopicKey, Listed>,
    /// By the token of their watch.
    entries: BTreeMap<u64, Entry>,
    /// May name a partition twice, or one that has been forgotten since.
    due: Vec<u64>,
    watcher: Watcher,
    /// The source of tokens, turns and topic numbers.
    counter: u64,
    name_bytes: usize,
    /// The generation of the ACLs by which the topics were judged.
    judged_by: Option<u64>,
}

struct Listed {
    key: TopicKey,
    number: u64,
    tokens: BTreeMap<i32, u64>,
    /// Whether the caller may read the topic, once that has been asked.
    verdict: Option<Result<(), ErrorCode>>,
}

pub(super) struct Entry {
    pub topic: TopicKey,
    /// The same for all partitions of a topic, and cheaper to compare than its name.
    pub topic_number: u64,
    pub index: i32,
    pub wish: Wish,
    pub watch: Watch,
    /// Lower turns are read first.
    pub turn: u64,
    pub reported: Option<Bounds>,
}

/// What a reply says of a partition besides its records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Bounds {
    pub log_start: Offset,
    pub stable: Offset,
    pub watermark: Offset,
}

/// What the client last asked of a partition.
pub(super) struct Wish {
    pub offset: Offset,
    pub epoch: Option<LeaderEpoch>,
    pub max_bytes: usize,
}

impl TopicKey {
    pub fn find<'a>(&self, view: &'a View) -> Found<'a> {
        match self {
            Self::Name(name) => lookup::cleared_topic(view, name),
            Self::Id(id) => lookup::cleared_topic_by_id(view, *id),
        }
    }

    fn new(name: &str, id: Uuid, version: i16) -> Self {
        if version >= TOPIC_IDS_SINCE { Self::Id(id) } else { Self::Name(name.into()) }
    }

    fn name_bytes(&self) -> usize {
        if let Self::Name(name) = self { name.len() } else { 0 }
    }
}

impl Session {
    /// Adds, changes and forgets the partitions that a request names.
    pub fn update(&mut self, request: &FetchRequest, version: i16) {
        for topic in request.topics.iter().filter(|topic| !topic.partitions.is_empty()) {
            self.want(TopicKey::new(&topic.topic, topic.topic_id, version), &topic.partitions);
        }
        for topic in &request.forgotten_topics_data {
            self.forget(&TopicKey::new(&topic.topic, topic.topic_id, version), &topic.partitions);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// About how much memory the session holds.
    pub fn weight(&self) -> usize {
        (self.entries.len() + self.topics.len()) * ENTRY_BYTES + self.name_bytes
    }

    /// If the ACLs have changed, has every partition judged and read again.
    pub fn follow_acls(&mut self, generation: u64) {
        if self.judged_by.replace(generation).is_some_and(|earlier| earlier != generation) {
            self.topics.values_mut().for_each(|topic| topic.verdict = None);
            self.due.extend(self.entries.keys());
        }
    }

    /// Whether the caller may read a partition. Each topic is judged once, until the ACLs change.
    pub fn judge(&mut self, token: u64, access: &Access) -> Result<(), ErrorCode> {
        let key = &self.entries[&token].topic;
        let topic = self.topics.get_mut(key).expect("every entry's topic is listed");
        if let Some(verdict) = topic.verdict {
            return verdict;
        }
        let name = match key {
            TopicKey::Name(name) => &**name,
            TopicKey::Id(_) => &*key.find(&access.view)?.name,
        };
        *topic.verdict.insert(access.require(Operation::Read, Resource::Topic(name)))
    }

    /// The tokens of the partitions to read now, each once and in their turns.
    pub fn take_due(&mut self) -> Vec<u64> {
        self.watcher.take_fired(&mut self.due);
        let turn = |token| Some((self.entries.get(&token)?.turn, token));
        let mut due: Vec<_> = self.due.drain(..).filter_map(turn).collect();
        due.sort_unstable();
        due.dedup();
        due.into_iter().map(|(_, token)| token).collect()
    }

    /// Waits until a watch has made a partition due.
    pub async fn changed(&self) {
        self.watcher.fired().await;
    }

    pub fn entry(&self, token: u64) -> &Entry {
        &self.entries[&token]
    }

    pub fn set_reported(&mut self, token: u64, bounds: Option<Bounds>) {
        self.entries.entry(token).and_modify(|entry| entry.reported = bounds);
    }

    /// Has the next fetch read a partition whether or not it changes.
    pub fn keep_due(&mut self, token: u64) {
        self.due.push(token);
    }

    /// Puts a served partition behind the others, so that byte limits starve none.
    pub fn rotate(&mut self, token: u64) {
        self.counter += 1;
        self.entries.entry(token).and_modify(|entry| entry.turn = self.counter);
    }

    fn want(&mut self, key: TopicKey, partitions: &[FetchPartition]) {
        let Self { topics, entries, due, watcher, counter, name_bytes, .. } = self;
        let mut next = || {
            *counter += 1;
            *counter
        };
        let topic = topics.entry(key).or_insert_with_key(|key| {
            *name_bytes += key.name_bytes();
            Listed { key: key.clone(), number: next(), tokens: BTreeMap::new(), verdict: None }
        });
        for asked in partitions {
            let token = *topic.tokens.entry(asked.partition).or_insert_with(&mut next);
            match entries.get_mut(&token) {
                Some(entry) => entry.wish = Wish::new(asked),
                None => drop(entries.insert(token, Entry::new(topic, asked, token, watcher))),
            }
            due.push(token);
        }
    }

    fn forget(&mut self, key: &TopicKey, partitions: &[i32]) {
        let Some(topic) = self.topics.get_mut(key) else { return };
        for token in partitions.iter().filter_map(|index| topic.tokens.remove(index)) {
            self.entries.remove(&token);
        }
        if topic.tokens.is_empty() {
            self.topics.remove(key);
            self.name_bytes -= key.name_bytes();
        }
    }
}

impl Entry {
    fn new(topic: &Listed, asked: &FetchPartition, token: u64, watcher: &Watcher) -> Self {
        Self {
            topic: topic.key.clone(),
            topic_number: topic.number,
            index: asked.partition,
            wish: Wish::new(asked),
            watch: watcher.watch(token),
            turn: token,
            reported: None,
        }
    }
}

impl Wish {
    fn new(asked: &FetchPartition) -> Self {
        Self {
            offset: Offset(asked.fetch_offset),
            epoch: LeaderEpoch::from_wire(asked.current_leader_epoch),
            max_bytes: asked.partition_max_bytes.try_into().unwrap_or(0),
        }
    }
}
