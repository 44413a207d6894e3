//! The records of `__transaction_state`, in Kafka's format: key version 0, value version 1.
//!
//! Two tagged fields are our own. Kafka's readers skip them.

mod fields;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use carril_wire::batch::Ending;
pub use carril_wire::journal::BadRecord;
use carril_wire::{PartitionId, Producer, ProducerId, Timestamp};

use crate::transactor::{Outcome, Partitions, Phase, Transactor};
use crate::{Cluster, Dialect, Record, State};
use fields::{Tags, get_length, get_text, put_length};

const KEY_TYPE: i16 = 0;
const VALUE_VERSION: i16 = 1;

const PREVIOUS_ID: u32 = 0;
const NEXT_ID: u32 = 1;
const TRANSACTION_VERSION: u32 = 2;
/// With it, a client whose answer got lost can still repeat its request after a failover.
const PREVIOUS_EPOCH: u32 = 10_000;
/// Present, and empty, if the coordinator aborted the transaction.
const IMPOSED: u32 = 10_001;

pub fn write(id: &str, transactor: &Transactor, cluster: &dyn Cluster) -> Record {
    let (mut value, producer) = (Vec::with_capacity(96), transactor.marked_producer());
    value.put_i16(VALUE_VERSION);
    value.put_i64(producer.id.0);
    value.put_i16(producer.epoch);
    value.put_i32(transactor.timeout.as_millis().try_into().unwrap_or(i32::MAX));
    value.put_i8(transactor.state() as i8);
    put_partitions(&mut value, transactor, cluster);
    value.put_i64(transactor.updated.0);
    value.put_i64(Timestamp::to_wire(transactor.began));
    tags_of(transactor).put(&mut value);
    Record { key: key(id), value: Some(value.into()) }
}

pub fn tombstone(id: &str) -> Record {
    Record { key: key(id), value: None }
}

/// The transactional id, or `None` for a record of another type.
pub fn read_key(mut key: &[u8]) -> Result<Option<&str>, BadRecord> {
    if key.try_get_i16()? != KEY_TYPE {
        return Ok(None);
    }
    let length = key.try_get_u16()?;
    get_text(&mut key, length.into()).map(Some)
}

pub fn read_value(mut value: &[u8], cluster: &dyn Cluster) -> Result<Transactor, BadRecord> {
    let version = value.try_get_i16()?;
    if version != VALUE_VERSION {
        return Err(BadRecord::Version(version));
    }
    let marked = Producer { id: ProducerId(value.try_get_i64()?), epoch: value.try_get_i16()? };
    let timeout = Duration::from_millis(value.try_get_u32()?.into());
    let state = *State::ALL.get(usize::from(value.try_get_u8()?)).ok_or(BadRecord::Malformed)?;
    let partitions = get_partitions(&mut value, cluster)?;
    let updated = Timestamp(value.try_get_i64()?);
    let began = Timestamp::from_wire(value.try_get_i64()?);
    let tags = Tags::get(&mut value)?;
    let (producer, previous) = producers_of(marked, &tags)?;
    let phase = phase_of(state, partitions, &tags)?;
    Ok(Transactor { producer, previous, phase, timeout, began, updated })
}

fn key(id: &str) -> Bytes {
    let length = i16::try_from(id.len()).expect("ids are bounded on arrival");
    [&KEY_TYPE.to_be_bytes(), &length.to_be_bytes(), id.as_bytes()].concat().into()
}

fn put_partitions(value: &mut Vec<u8>, transactor: &Transactor, cluster: &dyn Cluster) {
    let topics = transactor.by_topic(cluster);
    put_length(value, (transactor.phase != Phase::Empty).then_some(topics.len()));
    for (name, indexes) in topics {
        put_length(value, Some(name.len()));
        value.put_slice(name.as_bytes());
        put_length(value, Some(indexes.len()));
        indexes.into_iter().for_each(|index| value.put_i32(index));
        Tags::default().put(value);
    }
}

/// A topic that was re-created under the same name gets markers that it does not need, which is
/// harmless.
fn get_partitions(value: &mut &[u8], cluster: &dyn Cluster) -> Result<Partitions, BadRecord> {
    let mut partitions = Partitions::new();
    for _ in 0..get_length(value)? {
        let length = get_length(value)?;
        let topic = cluster.topic_id(get_text(value, length)?);
        for _ in 0..get_length(value)? {
            let index = value.try_get_i32()?;
            partitions.extend(topic.map(|topic| PartitionId { topic, index }));
        }
        Tags::get(value)?;
    }
    Ok(partitions)
}

fn tags_of(transactor: &Transactor) -> Tags {
    let (mut tags, marked) = (Tags::default(), transactor.marked_producer());
    if let Some(previous) = transactor.previous {
        tags.set(PREVIOUS_EPOCH, previous.epoch.to_be_bytes());
        if previous.id != marked.id {
            tags.set(PREVIOUS_ID, previous.id.0.to_be_bytes());
        }
    }
    if transactor.producer.id != marked.id {
        tags.set(NEXT_ID, transactor.producer.id.0.to_be_bytes());
    }
    if let Phase::Preparing(outcome, _) | Phase::Complete(outcome) = transactor.phase {
        if outcome.is_bumped() {
            tags.set(TRANSACTION_VERSION, 2_i16.to_be_bytes());
        }
        if outcome == Outcome::Imposed {
            tags.set(IMPOSED, []);
        }
    }
    tags
}

/// The current producer, and the previous one.
fn producers_of(marked: Producer, tags: &Tags) -> Result<(Producer, Option<Producer>), BadRecord> {
    let id = |tag| Ok::<_, BadRecord>(tags.field(tag)?.map(i64::from_be_bytes).map(ProducerId));
    let current = id(NEXT_ID)?.map_or(marked, |id| Producer { id, epoch: 0 });
    let (id, epoch) = (id(PREVIOUS_ID)?.unwrap_or(marked.id), tags.field(PREVIOUS_EPOCH)?);
    Ok((current, epoch.map(|epoch| Producer { id, epoch: i16::from_be_bytes(epoch) })))
}

fn phase_of(state: State, partitions: Partitions, tags: &Tags) -> Result<Phase, BadRecord> {
    let is_bumped = tags.field(TRANSACTION_VERSION)?.map(i16::from_be_bytes) >= Some(2);
    let dialect = if is_bumped { Dialect::V2 } else { Dialect::V1 };
    let commit = Outcome::Asked(Ending::Commit, dialect);
    let abort = match tags.field(IMPOSED)? {
        Some([]) => Outcome::Imposed,
        None => Outcome::Asked(Ending::Abort, dialect),
    };
    Ok(match state {
        State::Empty => Phase::Empty,
        State::Ongoing => Phase::Ongoing(partitions),
        State::PrepareCommit => Phase::Preparing(commit, partitions),
        State::PrepareAbort => Phase::Preparing(abort, partitions),
        State::CompleteCommit => Phase::Complete(commit),
        State::CompleteAbort => Phase::Complete(abort),
    })
}
