//! The records of a group with the consumer protocol: two for the group and three per member.
//!
//! Kafka also stores a hash of the subscribed topics and what each regular expression matches.
//! Both follow from the metadata, so they are neither written nor read here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use carril_wire::{PartitionId, Timestamp, TopicId};

use super::BadRecord;
use super::fields::{Reader, Writer};
use crate::{Client, PartitionSet, Protocol, Record, indexes_by_topic};

const EPOCH_KEY: i16 = 3;
const PROFILE_KEY: i16 = 5;
const TARGET_EPOCH_KEY: i16 = 6;
const TARGET_KEY: i16 = 7;
const HOLDING_KEY: i16 = 8;
const VERSION: i16 = 0;
const CLASSIC_TAG: u32 = 0;
const EPOCHS_TAG: u32 = 0;
/// Our own, far above Kafka's.
const RECEIVED_TAG: u32 = 10_000;
const LENT_TAG: u32 = 10_001;
const EMPTIED_TAG: u32 = 10_000;
const USER_TAG: u32 = 10_000;

/// What a record says about its group, or about the member with this id. `None` is a deletion.
#[derive(Debug, PartialEq, Eq)]
pub enum ConsumerChange<'a> {
    Epoch(Option<Epoch>),
    TargetEpoch(Option<i32>),
    Profile(&'a str, Option<Profile>),
    Target(&'a str, Option<Target>),
    Holding(&'a str, Option<Holding>),
}

impl ConsumerChange<'_> {
    pub fn is_deletion(&self) -> bool {
        matches!(
            self,
            Self::Epoch(None)
                | Self::TargetEpoch(None)
                | Self::Profile(_, None)
                | Self::Target(_, None)
                | Self::Holding(_, None)
        )
    }
}

/// Kafka's ConsumerGroupMetadataValue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch {
    pub number: i32,
    /// Set if it began when the last member left.
    pub emptied_at: Option<Timestamp>,
}

/// What a member has said about itself: Kafka's ConsumerGroupMemberMetadataValue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub client: Client,
    pub topics: BTreeSet<String>,
    /// Empty for none.
    pub pattern: String,
    pub rebalance_timeout: Duration,
    pub assignor: Option<String>,
    /// Set for a member that speaks the classic protocol.
    pub classic: Option<ClassicProfile>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassicProfile {
    pub session_timeout: Duration,
    /// Most preferred first.
    pub protocols: Vec<Protocol>,
}

/// What a member is meant to read: Kafka's ConsumerGroupTargetAssignmentMemberValue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub partitions: PartitionSet,
    /// Those of them that the balancer moved here.
    pub received: PartitionSet,
    /// Those that the balancer moved away from here.
    pub lent: PartitionSet,
}

/// Partitions, each with the member epoch in which it was assigned.
pub type Tenure = BTreeMap<PartitionId, i32>;

/// What a member may be reading now: Kafka's ConsumerGroupCurrentMemberAssignmentValue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    pub epoch: i32,
    pub previous_epoch: i32,
    pub progress: Progress,
    pub assigned: Tenure,
    /// Told to give these up, and not heard to have done so.
    pub revoking: Tenure,
}

/// How far a member has come towards the target of some epoch. The numbers are Kafka's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Arrived = 0,
    /// It stays in its old epoch until it has given partitions up.
    Revoking = 1,
    /// Other members still hold a part of its target.
    Waiting = 2,
}

/// The group id and the change, or `None` for a record of another kind.
pub(super) fn read<'a>(
    kind: i16,
    key: &mut Reader<'a>,
    value: Option<&[u8]>,
) -> Result<Option<(&'a str, ConsumerChange<'a>)>, BadRecord> {
    use ConsumerChange as Change;
    Ok(Some(match kind {
        EPOCH_KEY => (key.str()?, Change::Epoch(open(value, read_epoch)?)),
        TARGET_EPOCH_KEY => (key.str()?, Change::TargetEpoch(open(value, Reader::i32)?)),
        PROFILE_KEY => (key.str()?, Change::Profile(key.str()?, open(value, read_profile)?)),
        TARGET_KEY => (key.str()?, Change::Target(key.str()?, open(value, read_target)?)),
        HOLDING_KEY => (key.str()?, Change::Holding(key.str()?, open(value, read_holding)?)),
        _ => return Ok(None),
    }))
}

pub fn epoch(group_id: &str, epoch: Option<Epoch>) -> Record {
    record(EPOCH_KEY, &[group_id], epoch, write_epoch)
}

pub fn target_epoch(group_id: &str, epoch: Option<i32>) -> Record {
    record(TARGET_EPOCH_KEY, &[group_id], epoch, |epoch, w| {
        w.buf.put_i32(epoch);
        w.tagged_fields(&[]);
    })
}

pub fn profile(group_id: &str, member_id: &str, value: Option<&Profile>) -> Record {
    record(PROFILE_KEY, &[group_id, member_id], value, write_profile)
}

pub fn target(group_id: &str, member_id: &str, value: Option<&Target>) -> Record {
    record(TARGET_KEY, &[group_id, member_id], value, write_target)
}

pub fn holding(group_id: &str, member_id: &str, value: Option<&Holding>) -> Record {
    record(HOLDING_KEY, &[group_id, member_id], value, write_holding)
}

fn open<'a, T>(
    value: Option<&'a [u8]>,
    read: fn(&mut Reader<'a>) -> Result<T, BadRecord>,
) -> Result<Option<T>, BadRecord> {
    let Some(value) = value else { return Ok(None) };
    let mut reader = Reader::compact(value);
    match reader.i16()? {
        VERSION => read(&mut reader).map(Some),
        version => Err(BadRecord::Version(version)),
    }
}

fn record<T>(kind: i16, ids: &[&str], value: Option<T>, write: fn(T, &mut Writer)) -> Record {
    let mut key = Writer::new(kind);
    ids.iter().for_each(|id| key.str(id));
    let value = value.map(|value| {
        let mut w = Writer::new(VERSION);
        write(value, &mut w);
        w.finish()
    });
    Record { key: key.finish(), value }
}

fn read_epoch(r: &mut Reader) -> Result<Epoch, BadRecord> {
    let (number, tags) = (r.i32()?, r.tagged_fields()?);
    Ok(Epoch { number, emptied_at: tagged(&tags, EMPTIED_TAG, Reader::timestamp)? })
}

fn write_epoch(epoch: Epoch, w: &mut Writer) {
    w.buf.put_i32(epoch.number);
    write_tags([(EMPTIED_TAG, epoch.emptied_at.map(|at| field(|w| w.buf.put_i64(at.0))))], w);
}

fn read_profile(r: &mut Reader) -> Result<Profile, BadRecord> {
    let mut profile = Profile {
        instance_id: r.nullable_str()?.map(str::to_owned),
        rack: r.nullable_str()?.map(str::to_owned),
        client: Client { id: r.str()?.to_owned(), host: r.str()?.to_owned(), user: None },
        topics: r.list(|r| r.str().map(str::to_owned))?,
        pattern: r.nullable_str()?.unwrap_or_default().to_owned(),
        rebalance_timeout: r.millis()?,
        assignor: r.nullable_str()?.map(str::to_owned),
        classic: None,
    };
    let tags = r.tagged_fields()?;
    profile.classic = tagged(&tags, CLASSIC_TAG, read_classic)?;
    profile.client.user = tagged(&tags, USER_TAG, read_user)?;
    Ok(profile)
}

fn write_profile(profile: &Profile, w: &mut Writer) {
    w.compact_nullable_str(profile.instance_id.as_deref());
    w.compact_nullable_str(profile.rack.as_deref());
    w.compact_str(&profile.client.id);
    w.compact_str(&profile.client.host);
    w.compact_list(&profile.topics, |topic, w| w.compact_str(topic));
    w.compact_str(&profile.pattern);
    w.millis(profile.rebalance_timeout);
    w.compact_nullable_str(profile.assignor.as_deref());
    let classic = profile.classic.as_ref().map(|classic| field(|w| write_classic(classic, w)));
    let user = profile.client.user.as_ref().map(|user| field(|w| w.compact_bytes(user.as_bytes())));
    write_tags([(CLASSIC_TAG, classic), (USER_TAG, user)], w);
}

/// Stored as bytes, since a name may be longer than a string can be.
fn read_user(r: &mut Reader) -> Result<Option<String>, BadRecord> {
    String::from_utf8(r.bytes()?.into()).map(Some).or(Err(BadRecord::Malformed))
}

fn read_classic(r: &mut Reader) -> Result<Option<ClassicProfile>, BadRecord> {
    if r.i8()? <= 0 {
        return Ok(None);
    }
    let session_timeout = r.millis()?;
    let protocols = r.list(|r| {
        let protocol = Protocol { name: r.str()?.to_owned(), metadata: r.bytes()? };
        r.tagged_fields().map(|_| protocol)
    })?;
    Ok(Some(ClassicProfile { session_timeout, protocols }))
}

fn write_classic(classic: &ClassicProfile, w: &mut Writer) {
    const PRESENT: i8 = 1;
    w.buf.put_i8(PRESENT);
    w.millis(classic.session_timeout);
    w.compact_list(&classic.protocols, |protocol, w| {
        w.compact_str(&protocol.name);
        w.compact_bytes(&protocol.metadata);
        w.tagged_fields(&[]);
    });
    w.tagged_fields(&[]);
}

fn read_target(r: &mut Reader) -> Result<Target, BadRecord> {
    let read_set = |r: &mut Reader| Ok(read_tenure(0, r)?.into_keys().collect());
    let (partitions, tags) = (read_set(r)?, r.tagged_fields()?);
    Ok(Target {
        partitions,
        received: tagged(&tags, RECEIVED_TAG, read_set)?,
        lent: tagged(&tags, LENT_TAG, read_set)?,
    })
}

fn write_target(target: &Target, w: &mut Writer) {
    let write_set = |set: &PartitionSet, w: &mut Writer| {
        w.compact_list(indexes_by_topic(set), |(topic, indexes), w| {
            write_topic(topic, &indexes, w);
            w.tagged_fields(&[]);
        });
    };
    write_set(&target.partitions, w);
    let tag = |set: &PartitionSet| (!set.is_empty()).then(|| field(|w| write_set(set, w)));
    write_tags([(RECEIVED_TAG, tag(&target.received)), (LENT_TAG, tag(&target.lent))], w);
}

fn read_holding(r: &mut Reader) -> Result<Holding, BadRecord> {
    let (epoch, previous_epoch) = (r.i32()?, r.i32()?);
    let progress = match r.i8()? {
        0 => Progress::Arrived,
        1 => Progress::Revoking,
        2 => Progress::Waiting,
        _ => return Err(BadRecord::Malformed),
    };
    let (assigned, revoking) = (read_tenure(epoch, r)?, read_tenure(epoch, r)?);
    Ok(Holding { epoch, previous_epoch, progress, assigned, revoking })
}

fn write_holding(holding: &Holding, w: &mut Writer) {
    w.buf.put_i32(holding.epoch);
    w.buf.put_i32(holding.previous_epoch);
    w.buf.put_i8(holding.progress as i8);
    write_tenure(&holding.assigned, w);
    write_tenure(&holding.revoking, w);
    w.tagged_fields(&[]);
}

/// Partitions that are stored without an epoch of their own get `epoch`.
fn read_tenure(epoch: i32, r: &mut Reader) -> Result<Tenure, BadRecord> {
    let mut tenure = Tenure::new();
    for _ in 0..r.count()? {
        let topic = TopicId(r.uuid()?);
        let indexes: Vec<i32> = r.list(Reader::i32)?;
        let epochs: Vec<i32> = tagged(&r.tagged_fields()?, EPOCHS_TAG, |r| r.list(Reader::i32))?;
        let epochs = epochs.into_iter().chain(std::iter::repeat(epoch.max(0)));
        tenure.extend(indexes.into_iter().map(|index| PartitionId { topic, index }).zip(epochs));
    }
    Ok(tenure)
}

fn write_tenure(tenure: &Tenure, w: &mut Writer) {
    w.compact_list(indexes_by_topic(tenure.keys()), |(topic, indexes), w| {
        write_topic(topic, &indexes, w);
        let epochs = indexes.iter().map(|&index| tenure[&PartitionId { topic, index }]);
        let epochs = field(|w| w.compact_list(epochs, |epoch, w| w.buf.put_i32(epoch)));
        w.tagged_fields(&[(EPOCHS_TAG, &epochs)]);
    });
}

fn write_topic(topic: TopicId, indexes: &[i32], w: &mut Writer) {
    w.buf.put_slice(topic.0.as_bytes());
    w.compact_list(indexes, |index, w| w.buf.put_i32(*index));
}

/// The tagged field, or its default if it is not there.
fn tagged<'a, T: Default>(
    fields: &[(u32, &'a [u8])],
    tag: u32,
    read: impl Fn(&mut Reader<'a>) -> Result<T, BadRecord>,
) -> Result<T, BadRecord> {
    let found = fields.iter().find(|(own, _)| *own == tag);
    found.map_or_else(|| Ok(T::default()), |(_, value)| read(&mut Reader::compact(value)))
}

fn field(write: impl FnOnce(&mut Writer)) -> Bytes {
    let mut w = Writer { buf: Vec::new() };
    write(&mut w);
    w.finish()
}

fn write_tags<const N: usize>(fields: [(u32, Option<Bytes>); N], w: &mut Writer) {
    let present = fields.iter().filter_map(|(tag, value)| Some((*tag, value.as_deref()?)));
    w.tagged_fields(&present.collect::<Vec<_>>());
}
