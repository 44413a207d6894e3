//! A group's offsets, committed and pending. Who may commit them is the membership's business.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use carril_wire::{ErrorCode, Offset, ProducerId, Refusal, Timestamp, TopicId};

use crate::context::Context;
use crate::pending::{self, Pending};
use crate::records::{self, MAX_STRING_BYTES, StoredOffset};
use crate::{ByPartition, EndTransaction, Metadata, Outcome, Partitions, Position};

/// What an offset costs besides its strings, in memory or as a record.
const ENTRY_BYTES: usize = 128;
/// What a topic's map of partitions costs, however few it holds.
const TOPIC_BYTES: usize = 1024;

#[derive(Default)]
pub struct Offsets {
    topics: ByPartition<StoredOffset>,
    bytes: usize,
    last_commit: Option<Timestamp>,
    pub pending: Pending,
}

impl Offsets {
    pub fn commit(
        &mut self,
        offsets: ByPartition<Position>,
        retention: Option<Duration>,
        cx: &mut Context,
    ) -> Result<ByPartition<Outcome>, Refusal> {
        check_commit_size(&offsets, cx)?;
        Ok(map_partitions(offsets, |topic, partition, position| {
            let stored = self.write(topic, partition, position, retention, cx)?;
            self.insert(topic, partition, stored);
            Ok(())
        }))
    }

    /// Writes offsets that take effect if the producer's transaction commits.
    pub fn commit_in_transaction(
        &mut self,
        producer: ProducerId,
        offsets: ByPartition<Position>,
        cx: &mut Context,
    ) -> Result<ByPartition<Outcome>, Refusal> {
        check_commit_size(&offsets, cx)?;
        self.check_pending_room(&offsets, cx)?;
        Ok(map_partitions(offsets, |topic, partition, position| {
            let stored = self.write(topic, partition, position, None, cx)?;
            self.pending.add(producer, topic, partition, stored);
            Ok(())
        }))
    }

    fn write(
        &self,
        topic: &str,
        partition: i32,
        position: Position,
        retention: Option<Duration>,
        cx: &mut Context,
    ) -> Result<StoredOffset, ErrorCode> {
        let stored = StoredOffset {
            position,
            topic_id: Some(find_partition(cx.metadata, topic, partition)?),
            committed_at: cx.now,
            expires_at: retention.map(|retention| cx.now + retention),
        };
        self.check_room(topic, partition, &stored.position, cx)?;
        cx.write(records::offset(cx.group_id, topic, partition, Some(&stored)));
        Ok(stored)
    }

    /// Offsets that take effect count as a commit at `now`, or a survey could miss them.
    pub fn end_transaction(&mut self, end: EndTransaction, now: Timestamp) {
        for (topic, partition, stored) in self.pending.end(end.producer, end.ending) {
            self.last_commit = self.last_commit.max(Some(now));
            self.store(&topic, partition, stored);
        }
    }

    /// Room comes back as transactions end, so the code is one that clients retry.
    fn check_pending_room(
        &self,
        offsets: &ByPartition<Position>,
        cx: &Context,
    ) -> Result<(), Refusal> {
        let held = cx.others.pending_bytes + self.pending.bytes();
        let limit = cx.config.limits.pending_bytes;
        if held + pending::PRODUCER_BYTES + total(offsets, pending::cost) > limit {
            let cause = format!("open transactions may hold at most {limit} bytes of offsets");
            return Err(Refusal::new(ErrorCode::CoordinatorLoadInProgress, cause));
        }
        Ok(())
    }

    /// An offset may always be replaced by one no larger, so a full coordinator stops no consumer.
    fn check_room(&self, topic: &str, partition: i32, new: &Position, cx: &Context) -> Outcome {
        if new.metadata.len() > cx.config.max_offset_metadata_bytes.min(MAX_STRING_BYTES) {
            return Err(ErrorCode::OffsetMetadataTooLarge);
        }
        let old = self.get(topic, partition).map_or(0, |old| cost(topic, &old.position));
        let growth = cost(topic, new).saturating_sub(old);
        let total = cx.others.offset_bytes + self.bytes() + growth;
        if growth > 0 && total > cx.config.limits.offset_bytes {
            return Err(ErrorCode::InvalidCommitOffsetSize);
        }
        Ok(())
    }

    pub fn fetch(
        &self,
        partitions: Option<Partitions>,
        metadata: &dyn Metadata,
    ) -> ByPartition<Option<Position>> {
        let Some(partitions) = partitions else { return self.fetch_all(metadata) };
        map_partitions(keyed(partitions), |topic, partition, ()| {
            let stored = self.get(topic, partition)?;
            stored.is_current(metadata, topic).then(|| stored.position.clone())
        })
    }

    /// Withholds the offsets that an open transaction may yet change.
    pub fn stable(
        &self,
        fetched: ByPartition<Option<Position>>,
    ) -> ByPartition<Result<Option<Position>, ErrorCode>> {
        map_partitions(fetched, |topic, partition, position| {
            let is_stable = self.pending.of(topic, partition).next().is_none();
            is_stable.then_some(position).ok_or(ErrorCode::UnstableOffsetCommit)
        })
    }

    fn fetch_all(&self, metadata: &dyn Metadata) -> ByPartition<Option<Position>> {
        self.select(|topic, stored| {
            stored.is_current(metadata, topic).then(|| Some(stored.position.clone()))
        })
    }

    pub fn progress(&self) -> ByPartition<Offset> {
        self.select(|_, stored| Some(stored.position.offset))
    }

    /// Each offset that names a position, with the time when it arrived.
    pub fn commits(&self) -> ByPartition<(Offset, Timestamp)> {
        self.select(|_, stored| {
            Some((Offset::from_wire(stored.position.offset.0)?, stored.committed_at))
        })
    }

    pub fn last_commit(&self) -> Option<Timestamp> {
        self.last_commit
    }

    /// Whether a new owner of the partition would find a position to start from.
    pub fn can_resume(&self, topic: &str, partition: i32, metadata: &dyn Metadata) -> bool {
        let stored = self.get(topic, partition);
        stored.is_some_and(|stored| {
            stored.position.offset.0 >= 0 && stored.is_current(metadata, topic)
        })
    }

    pub fn delete(
        &mut self,
        partitions: Partitions,
        in_use: &BTreeSet<String>,
        cx: &mut Context,
    ) -> ByPartition<Outcome> {
        map_partitions(keyed(partitions), |topic, partition, ()| {
            find_partition(cx.metadata, topic, partition)?;
            if in_use.contains(topic) {
                return Err(ErrorCode::GroupSubscribedToTopic);
            }
            self.erase(topic, partition, cx);
            Ok(())
        })
    }

    pub fn forget_deleted_topics(&mut self, cx: &mut Context) {
        let metadata = cx.metadata;
        let is_stale = |topic: &str, stored: &StoredOffset| !stored.is_current(metadata, topic);
        // A tombstone would also overrule what is pending for the topic's next life.
        self.remove_if(cx, is_stale, is_stale);
        // Records of older formats name no topic id; from now on they mean today's topic.
        for (topic, partitions) in &mut self.topics {
            let id = metadata.find(topic).map(|(id, _)| id);
            partitions.values_mut().for_each(|stored| stored.topic_id = stored.topic_id.or(id));
        }
    }

    /// Spares every partition for which an offset is pending.
    pub fn expire(&mut self, cx: &mut Context, is_due: impl Fn(&str, &StoredOffset) -> bool) {
        self.remove_if(cx, is_due, |_, _| false);
    }

    pub fn clear(&mut self, cx: &mut Context) {
        self.remove_if(cx, |_, _| true, |_, _| true);
    }

    /// Writes a tombstone for each partition whose offsets, committed and pending, may all go.
    fn remove_if(
        &mut self,
        cx: &mut Context,
        committed: impl Fn(&str, &StoredOffset) -> bool,
        pending: impl Fn(&str, &StoredOffset) -> bool,
    ) {
        let mut doomed = self.select(|topic, stored| committed(topic, stored).then_some(()));
        for (topic, partition, _) in self.pending.iter() {
            if self.get(topic, partition).is_none() {
                doomed.entry(topic.to_owned()).or_default().insert(partition, ());
            }
        }
        for (topic, partitions) in doomed {
            for partition in partitions.into_keys() {
                if self.pending.of(&topic, partition).all(|stored| pending(&topic, stored)) {
                    self.erase(&topic, partition, cx);
                }
            }
        }
    }

    fn erase(&mut self, topic: &str, partition: i32, cx: &mut Context) {
        if self.remove(topic, partition) {
            cx.write(records::offset(cx.group_id, topic, partition, None));
        }
    }

    /// Follows a record outside any transaction.
    pub fn insert(&mut self, topic: &str, partition: i32, stored: StoredOffset) {
        self.pending.overrule(topic, partition);
        self.store(topic, partition, stored);
    }

    fn store(&mut self, topic: &str, partition: i32, stored: StoredOffset) {
        self.bytes += cost(topic, &stored.position);
        self.last_commit = self.last_commit.max(Some(stored.committed_at));
        if let Some(old) =
            self.topics.entry(topic.to_owned()).or_default().insert(partition, stored)
        {
            self.bytes -= cost(topic, &old.position);
        }
    }

    /// Follows a tombstone. Returns whether there was an offset, committed or pending.
    pub fn remove(&mut self, topic: &str, partition: i32) -> bool {
        let was_pending = self.pending.overrule(topic, partition);
        self.take(topic, partition).is_some() || was_pending
    }

    fn take(&mut self, topic: &str, partition: i32) -> Option<StoredOffset> {
        let partitions = self.topics.get_mut(topic)?;
        let old = partitions.remove(&partition)?;
        if partitions.is_empty() {
            self.topics.remove(topic);
        }
        self.bytes -= cost(topic, &old.position);
        Some(old)
    }

    pub fn is_empty(&self) -> bool {
        self.topics.is_empty() && self.pending.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.topics.len() * TOPIC_BYTES
    }

    fn get(&self, topic: &str, partition: i32) -> Option<&StoredOffset> {
        self.topics.get(topic)?.get(&partition)
    }

    /// Leaves out the topics of which nothing is picked.
    fn select<T>(&self, pick: impl Fn(&str, &StoredOffset) -> Option<T>) -> ByPartition<T> {
        let picked = self.topics.iter().filter_map(|(topic, partitions)| {
            let picked =
                partitions.iter().filter_map(|(i, stored)| Some((*i, pick(topic, stored)?)));
            let picked: BTreeMap<i32, T> = picked.collect();
            (!picked.is_empty()).then(|| (topic.clone(), picked))
        });
        picked.collect()
    }
}

impl StoredOffset {
    /// Retention runs from the commit or from when the last member left, whichever is later.
    pub fn expiry(&self, emptied: Option<Timestamp>, retention: Duration) -> Timestamp {
        let last_used = emptied.map_or(self.committed_at, |at| at.max(self.committed_at));
        self.expires_at.unwrap_or(last_used + retention)
    }

    /// An offset into an earlier life of a topic would make a consumer skip records.
    fn is_current(&self, metadata: &dyn Metadata, topic: &str) -> bool {
        metadata.find(topic).is_some_and(|(id, _)| self.topic_id.is_none_or(|own| own == id))
    }
}

fn cost(topic: &str, position: &Position) -> usize {
    ENTRY_BYTES + topic.len() + position.metadata.len()
}

fn total(offsets: &ByPartition<Position>, cost: impl Fn(&str, &Position) -> usize) -> usize {
    let each = offsets.iter().flat_map(|(topic, all)| all.values().map(move |one| (topic, one)));
    each.map(|(topic, position)| cost(topic, position)).sum()
}

/// Every record repeats the group id and the topic, so a small request can mean a large batch.
fn check_commit_size(offsets: &ByPartition<Position>, cx: &Context) -> Result<(), Refusal> {
    let limit = cx.config.limits.commit_bytes;
    if total(offsets, |topic, position| cx.group_id.len() + cost(topic, position)) > limit {
        let cause = format!("one commit may write at most {limit} bytes");
        return Err(Refusal::new(ErrorCode::InvalidCommitOffsetSize, cause));
    }
    Ok(())
}

fn find_partition(metadata: &dyn Metadata, topic: &str, index: i32) -> Result<TopicId, ErrorCode> {
    let found = metadata.find(topic).filter(|(_, count)| (0..*count).contains(&index));
    found.map(|(id, _)| id).ok_or(ErrorCode::UnknownTopicOrPartition)
}

fn keyed(partitions: Partitions) -> ByPartition<()> {
    let key = |indexes: BTreeSet<i32>| indexes.into_iter().map(|index| (index, ())).collect();
    partitions.into_iter().map(|(topic, indexes)| (topic, key(indexes))).collect()
}

fn map_partitions<T, U>(
    asked: ByPartition<T>,
    mut answer: impl FnMut(&str, i32, T) -> U,
) -> ByPartition<U> {
    let answered = asked.into_iter().map(|(topic, partitions)| {
        let answers =
            partitions.into_iter().map(|(i, item)| (i, answer(&topic, i, item))).collect();
        (topic, answers)
    });
    answered.collect()
}
