//! The records of `__consumer_offsets`, in Kafka's formats.
//!
//! A key starts with the record's type and a value with its version. Every version is read; those
//! written are the ones that Kafka 4.4 writes.

pub mod consumer;
#[cfg(test)]
mod consumer_tests;
mod fields;
mod steering;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bytes::{BufMut, Bytes};
pub use carril_wire::journal::BadRecord;
use carril_wire::{LeaderEpoch, Offset, Timestamp, TopicId};
use uuid::Uuid;

use self::consumer::ConsumerChange;
pub use self::fields::MAX_STRING_BYTES;
use self::fields::{Reader, Writer};
use self::steering::{STEERING_KEY, read_steering};
pub use self::steering::{Share, StoredSteering, Tenure, steering};
use crate::{Client, Identity, Position, Record};

const LEGACY_OFFSET_KEY: i16 = 0;
const OFFSET_KEY: i16 = 1;
const GROUP_KEY: i16 = 2;
/// For both kinds of value, also the first with compact lengths and tagged fields.
const NEWEST_VERSION: i16 = 4;
const GROUP_VERSION: i16 = 3;
/// The only version with room for a retention that the client chose.
const EXPIRING_OFFSET_VERSION: i16 = 1;
const TOPIC_ID_TAG: u32 = 0;

/// What a record says about its group. `None` is a deletion.
#[derive(Debug, PartialEq, Eq)]
pub enum Change<'a> {
    Offset { topic: &'a str, partition: i32, stored: Option<StoredOffset> },
    Membership(Option<StoredGroup>),
    Steering(Option<StoredSteering>),
    Consumer(ConsumerChange<'a>),
}

/// Kafka's OffsetCommitValue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredOffset {
    pub position: Position,
    pub topic_id: Option<TopicId>,
    pub committed_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

/// Kafka's GroupMetadataValue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredGroup {
    pub protocol_type: String,
    pub generation: i32,
    pub protocol_name: Option<String>,
    /// Members without a leader are waiting for this generation's assignment.
    pub leader: Option<String>,
    pub written_at: Option<Timestamp>,
    pub members: Vec<StoredMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredMember {
    pub identity: Identity,
    pub client: Client,
    pub rebalance_timeout: Duration,
    pub session_timeout: Duration,
    pub subscription: Bytes,
    pub assignment: Bytes,
}

/// The group id and the change, or `None` for a record of another type.
pub fn read<'a>(
    key: &'a [u8],
    value: Option<&[u8]>,
) -> Result<Option<(&'a str, Change<'a>)>, BadRecord> {
    let mut key = Reader::key(key);
    Ok(Some(match key.i16()? {
        LEGACY_OFFSET_KEY | OFFSET_KEY => {
            let (group_id, topic, partition) = (key.str()?, key.str()?, key.i32()?);
            let stored = value.map(read_offset).transpose()?;
            (group_id, Change::Offset { topic, partition, stored })
        }
        GROUP_KEY => (key.str()?, Change::Membership(value.map(read_group).transpose()?)),
        STEERING_KEY => (key.str()?, Change::Steering(value.map(read_steering).transpose()?)),
        kind => match consumer::read(kind, &mut key, value)? {
            Some((group_id, change)) => (group_id, Change::Consumer(change)),
            None => return Ok(None),
        },
    }))
}

pub fn offset(group_id: &str, topic: &str, partition: i32, value: Option<&StoredOffset>) -> Record {
    let mut key = Writer::new(OFFSET_KEY);
    key.str(group_id);
    key.str(topic);
    key.buf.put_i32(partition);
    Record { key: key.finish(), value: value.map(write_offset) }
}

pub fn group(group_id: &str, value: Option<&StoredGroup>) -> Record {
    let mut key = Writer::new(GROUP_KEY);
    key.str(group_id);
    Record { key: key.finish(), value: value.map(write_group) }
}

fn read_offset(value: &[u8]) -> Result<StoredOffset, BadRecord> {
    let (version, mut r) = Reader::value(value)?;
    let position = Position {
        offset: Offset(r.i64()?),
        leader_epoch: if version >= 3 { LeaderEpoch::from_wire(r.i32()?) } else { None },
        metadata: r.str()?.to_owned(),
    };
    let committed_at = Timestamp(r.i64()?);
    let expires_at = if version == EXPIRING_OFFSET_VERSION { r.timestamp()? } else { None };
    let tag = r.tagged_fields()?.into_iter().find(|(tag, _)| *tag == TOPIC_ID_TAG);
    let uuid = tag.map(|(_, id)| Uuid::from_slice(id).map_err(|_| BadRecord::Malformed));
    let topic_id = uuid.transpose()?.filter(|id| !id.is_nil()).map(TopicId);
    Ok(StoredOffset { position, topic_id, committed_at, expires_at })
}

fn write_offset(stored: &StoredOffset) -> Bytes {
    if let Some(expires_at) = stored.expires_at {
        return write_expiring_offset(stored, expires_at);
    }
    let mut w = Writer::new(NEWEST_VERSION);
    w.buf.put_i64(stored.position.offset.0);
    w.buf.put_i32(LeaderEpoch::to_wire(stored.position.leader_epoch));
    w.compact_str(&stored.position.metadata);
    w.buf.put_i64(stored.committed_at.0);
    let topic_id = stored.topic_id.as_ref().map(|id| (TOPIC_ID_TAG, &id.0.as_bytes()[..]));
    w.tagged_fields(topic_id.as_slice());
    w.finish()
}

fn write_expiring_offset(stored: &StoredOffset, expires_at: Timestamp) -> Bytes {
    let mut w = Writer::new(EXPIRING_OFFSET_VERSION);
    w.buf.put_i64(stored.position.offset.0);
    w.str(&stored.position.metadata);
    w.buf.put_i64(stored.committed_at.0);
    w.buf.put_i64(expires_at.0);
    w.finish()
}

fn read_group(value: &[u8]) -> Result<StoredGroup, BadRecord> {
    let (version, mut r) = Reader::value(value)?;
    Ok(StoredGroup {
        protocol_type: r.str()?.to_owned(),
        generation: r.i32()?,
        protocol_name: r.nullable_str()?.map(str::to_owned),
        leader: r.nullable_str()?.map(str::to_owned),
        written_at: if version >= 2 { r.timestamp()? } else { None },
        members: (0..r.count()?).map(|_| read_member(version, &mut r)).collect::<Result<_, _>>()?,
    })
}

fn read_member(version: i16, r: &mut Reader) -> Result<StoredMember, BadRecord> {
    let member_id = r.str()?.to_owned();
    let instance_id = if version >= 3 { r.nullable_str()?.map(str::to_owned) } else { None };
    let client = Client { id: r.str()?.to_owned(), host: r.str()?.to_owned(), user: None };
    let rebalance_timeout = if version >= 1 { Some(r.millis()?) } else { None };
    let session_timeout = r.millis()?;
    let (subscription, assignment) = (r.bytes()?, r.bytes()?);
    r.tagged_fields()?;
    Ok(StoredMember {
        identity: Identity { member_id, instance_id },
        client,
        rebalance_timeout: rebalance_timeout.unwrap_or(session_timeout),
        session_timeout,
        subscription,
        assignment,
    })
}

fn write_group(stored: &StoredGroup) -> Bytes {
    let mut w = Writer::new(GROUP_VERSION);
    w.str(&stored.protocol_type);
    w.buf.put_i32(stored.generation);
    w.nullable_str(stored.protocol_name.as_deref());
    w.nullable_str(stored.leader.as_deref());
    w.buf.put_i64(Timestamp::to_wire(stored.written_at));
    w.count(stored.members.len());
    stored.members.iter().for_each(|member| write_member(member, &mut w));
    w.finish()
}

fn write_member(member: &StoredMember, w: &mut Writer) {
    w.str(&member.identity.member_id);
    w.nullable_str(member.identity.instance_id.as_deref());
    w.str(&member.client.id);
    w.str(&member.client.host);
    w.millis(member.rebalance_timeout);
    w.millis(member.session_timeout);
    w.bytes(&member.subscription);
    w.bytes(&member.assignment);
}
