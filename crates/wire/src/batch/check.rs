//! Admits a producer's batch: nothing gets into a log that a consumer could not read back.

use std::ops::ControlFlow;

use bytes::{Buf, Bytes};

use super::inflate::Source;
use super::record::walk;
use super::{Batch, HEADER_LEN, Header, Invalid, Marker, Record, TimestampType};
use crate::{LeaderEpoch, Offset, Timestamp};

/// What a record carries in place of a timestamp.
const UNDATED: Timestamp = Timestamp(-1);
const NO_RECORD: i32 = -1;

/// Checks what a producer sent for one partition, and dates it as `rules` say.
pub fn check(records: Bytes, rules: &Rules, now: Timestamp) -> Result<CheckedBatch, Invalid> {
    check_sampling(records, rules, now, None)
}

/// Does as [`check`], and on the way shows `sampler` the records that it asks for.
pub fn check_sampling(
    mut records: Bytes,
    rules: &Rules,
    now: Timestamp,
    sampler: Option<&mut dyn Sampler>,
) -> Result<CheckedBatch, Invalid> {
    let batch = Batch::parse(&records)?;
    check_frame(&batch, records.len(), rules)?;
    check_header(&batch.header, rules)?;
    let latest = check_records(&batch, rules, now, sampler)?;
    let header = dated(&batch, rules.timestamps, latest, now);
    records.advance(HEADER_LEN);
    Ok(CheckedBatch { header, body: records })
}

/// The first `limit` records whose key or timestamp `rules` do not accept, by their positions. There
/// are none if the batch as a whole is at fault.
pub fn flawed_records(
    records: &Bytes,
    rules: &Rules,
    now: Timestamp,
    limit: usize,
) -> Result<Vec<(i32, Invalid)>, Invalid> {
    let (mut found, mut index, bounds) = (Vec::new(), 0, rules.timestamps.bounds(now));
    if let Err(Invalid::MissingKey(_) | Invalid::Timestamp { .. }) =
        check(records.clone(), rules, now)
    {
        Batch::parse(records)?.for_each_record(rules.max_inflated_bytes, |record| {
            if found.len() == limit {
                return ControlFlow::Break(());
            }
            let flaw = check_record(&record, index, rules.keys, bounds).err();
            found.extend(flaw.map(|flaw| (index, flaw)));
            index += 1;
            ControlFlow::Continue(())
        })?;
    }
    Ok(found)
}

/// Looks at some records of a batch, which may yet be refused. Each method returns the index of the
/// next record that it wants, so the others cost one comparison.
pub trait Sampler {
    /// Starts over, on a batch that has at most `count` records.
    fn begin(&mut self, count: i32) -> Option<i32>;
    fn take(&mut self, record: Record<'_>) -> Option<i32>;
}

/// What a topic demands of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// The limit on a batch as sent, header included.
    pub max_batch_bytes: usize,
    /// The limit on what a compressed batch's records inflate to.
    pub max_inflated_bytes: usize,
    pub keys: Keys,
    pub timestamps: Timestamps,
}

/// Whether a record needs a key, as it does in a compacted topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    Optional,
    Required,
}

/// Whose clock dates a topic's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timestamps {
    /// The producer's, which may be this far behind or ahead of the broker's.
    Create { before_max_ms: i64, after_max_ms: i64 },
    /// The broker's.
    LogAppend,
}

impl Timestamps {
    /// The earliest and the latest timestamp that a record may carry.
    fn bounds(self, now: Timestamp) -> (Timestamp, Timestamp) {
        match self {
            Self::Create { before_max_ms, after_max_ms } => (
                Timestamp(now.0.saturating_sub(before_max_ms)),
                Timestamp(now.0.saturating_add(after_max_ms)),
            ),
            Self::LogAppend => (Timestamp(i64::MIN), Timestamp(i64::MAX)),
        }
    }
}

/// A batch that is fit for a log. Its records are still the bytes they arrived in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckedBatch {
    pub(super) header: Header,
    pub(super) body: Bytes,
}

impl CheckedBatch {
    /// A route's batch as another node built it, if it has arrived whole.
    pub fn from_route(bytes: &Bytes) -> Option<Self> {
        let batch = Batch::parse(bytes).ok().filter(|batch| batch.bytes.len() == bytes.len())?;
        let is_sound = batch.header.routed().is_some() && batch.has_valid_crc();
        is_sound.then(|| Self { header: batch.header, body: bytes.slice(HEADER_LEN..) })
    }

    #[inline]
    pub fn header(&self) -> Header {
        self.header
    }

    /// The bytes of the whole batch, header included.
    #[inline]
    pub fn size(&self) -> usize {
        self.header.size()
    }

    /// Gives the batch its place in a log, whatever the producer put there.
    pub fn stamp(&mut self, base: Offset, epoch: LeaderEpoch) {
        self.header.stamp(base, epoch);
    }

    /// The header and the records, to be written back to back.
    pub fn parts(&self) -> [&[u8]; 2] {
        [self.header.bytes(), &self.body]
    }

    /// The time to return to the producer, if the broker dated the batch.
    pub fn log_append_time(&self) -> Option<Timestamp> {
        let appended = self.header.timestamp_type() == TimestampType::LogAppend;
        appended.then(|| self.header.max_timestamp())
    }

    #[inline]
    pub fn marker(&self) -> Option<Marker> {
        Marker::read(&self.header, &self.body)
    }

    /// A copy in one piece.
    pub fn to_bytes(&self) -> Bytes {
        self.parts().concat().into()
    }
}

fn check_frame(batch: &Batch<'_>, sent: usize, rules: &Rules) -> Result<(), Invalid> {
    let (size, limit) = (batch.bytes.len(), rules.max_batch_bytes);
    ensure(size == sent, Invalid::SeveralBatches)?;
    ensure(size <= limit, Invalid::TooLarge { size, limit })?;
    ensure(batch.has_valid_crc(), Invalid::Checksum)
}

fn check_header(header: &Header, rules: &Rules) -> Result<(), Invalid> {
    let count = header.record_count();
    ensure(count > 0 && header.last_offset_delta() == count - 1, Invalid::Count)?;
    ensure(!header.is_control(), Invalid::Control)?;
    ensure(header.routed().is_none(), Invalid::Routed)?;
    let sequenced = header.producer().is_none_or(|by| by.epoch >= 0 && by.first_sequence >= 0);
    ensure(sequenced, Invalid::Sequence)?;
    let created = header.timestamp_type() == TimestampType::Create;
    ensure(created || rules.timestamps == Timestamps::LogAppend, Invalid::TimestampType)
}

/// Returns the latest timestamp of any record.
fn check_records(
    batch: &Batch<'_>,
    rules: &Rules,
    now: Timestamp,
    mut sampler: Option<&mut dyn Sampler>,
) -> Result<Timestamp, Invalid> {
    let wanted = sampler.as_mut().and_then(|sampler| sampler.begin(batch.header.record_count()));
    let mut survey = Survey {
        sampler,
        wanted: wanted.unwrap_or(NO_RECORD),
        base: batch.header.base_offset(),
        keys: rules.keys,
        bounds: rules.timestamps.bounds(now),
        index: 0,
        latest: UNDATED,
    };
    let mut flaw = None;
    let visit = |record: Record<'_>| match survey.admit(record) {
        Ok(()) => ControlFlow::Continue(()),
        Err(invalid) => {
            flaw = Some(invalid);
            ControlFlow::Break(())
        }
    };
    let body = &batch.bytes[HEADER_LEN..];
    walk(&batch.header, body, Source::Producer, rules.max_inflated_bytes, visit)?;
    flaw.map_or(Ok(survey.latest), Err)
}

/// What each record of a batch is held to, and what the records so far add up to.
struct Survey<'a> {
    sampler: Option<&'a mut dyn Sampler>,
    wanted: i32,
    base: Offset,
    keys: Keys,
    bounds: (Timestamp, Timestamp),
    index: i32,
    latest: Timestamp,
}

impl Survey<'_> {
    #[inline(always)]
    fn admit(&mut self, record: Record<'_>) -> Result<(), Invalid> {
        if record.offset.0.wrapping_sub(self.base.0) != i64::from(self.index) {
            return Err(Invalid::OffsetDelta(self.index));
        }
        check_record(&record, self.index, self.keys, self.bounds)?;
        self.latest = self.latest.max(record.timestamp);
        if self.index == self.wanted {
            self.show(record);
        }
        self.index += 1;
        Ok(())
    }

    #[cold]
    fn show(&mut self, record: Record<'_>) {
        let wanted = self.sampler.as_mut().and_then(|sampler| sampler.take(record));
        self.wanted = wanted.unwrap_or(NO_RECORD);
    }
}

#[inline(always)]
fn check_record(
    record: &Record<'_>,
    index: i32,
    keys: Keys,
    (earliest, latest): (Timestamp, Timestamp),
) -> Result<(), Invalid> {
    let found = record.timestamp;
    if keys == Keys::Required && record.key.is_none() {
        return Err(Invalid::MissingKey(index));
    }
    if !(earliest..=latest).contains(&found) && found != UNDATED {
        return Err(Invalid::Timestamp { found, earliest, latest });
    }
    Ok(())
}

/// Retention and search by time trust the header's timestamp, which some clients leave at -1.
fn dated(batch: &Batch<'_>, timestamps: Timestamps, latest: Timestamp, now: Timestamp) -> Header {
    let mut header = batch.header;
    match timestamps {
        Timestamps::Create { .. } if header.max_timestamp() == latest => return header,
        Timestamps::Create { .. } => header.set_max_timestamp(latest),
        Timestamps::LogAppend => header.set_log_append_time(now),
    }
    header.seal(&batch.bytes[HEADER_LEN..]);
    header
}

fn ensure(holds: bool, otherwise: Invalid) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(otherwise) }
}
