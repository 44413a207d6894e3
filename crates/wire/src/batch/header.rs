//! The fixed part at the front of every batch.

use std::fmt;
use std::ops::Range;

use super::Invalid;
use crate::checksum::joint_checksum;
use crate::{LeaderEpoch, Offset, Producer, ProducerId, Timestamp};

/// The size of a batch without its records.
pub const HEADER_LEN: usize = 61;

// Where each field starts.
const BASE_OFFSET: usize = 0;
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const BASE_TIMESTAMP: usize = 27;
const MAX_TIMESTAMP: usize = 35;
const PRODUCER_ID: usize = 43;
const PRODUCER_EPOCH: usize = 51;
const BASE_SEQUENCE: usize = 53;
const RECORD_COUNT: usize = 57;

pub(super) const CHECKSUMMED_FROM: usize = ATTRIBUTES;
/// The length field counts the bytes that follow it.
const COUNTED_FROM: usize = LEADER_EPOCH;
const FORMAT_VERSION: u8 = 2;

// All attributes in use are in the low byte.
const FLAGS: usize = ATTRIBUTES + 1;
const CODEC_MASK: u8 = 0x07;
const LOG_APPEND_TIME: u8 = 0x08;
const TRANSACTIONAL: u8 = 0x10;
const CONTROL: u8 = 0x20;

/// The producer epoch of a route's batch. Its producer id is this too, less the source offset:
/// clients take any negative id for none.
const ROUTED: i16 = -2;

/// How a batch's records are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Compression {
    const BY_ID: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["uncompressed", "gzip", "snappy", "lz4", "zstd"][*self as usize])
    }
}

/// Whose clock dated a batch's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampType {
    Create,
    LogAppend,
}

/// A batch's place in an idempotent producer's stream. The broker's own have the sequences -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequenced {
    pub id: ProducerId,
    pub epoch: i16,
    pub first_sequence: i32,
    /// Lower than the first where the sequence wraps from `i32::MAX` to 0.
    pub last_sequence: i32,
}

impl Sequenced {
    pub fn producer(&self) -> Producer {
        Producer { id: self.id, epoch: self.epoch }
    }
}

/// Sequence numbers wrap from `i32::MAX` to 0.
#[inline]
pub fn sequence_plus(sequence: i32, records: i32) -> i32 {
    sequence.wrapping_add(records) & i32::MAX
}

/// What a route's batch says of its source: this lane now has all its records below `next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routed {
    pub source: i32,
    pub next: Offset,
}

/// A copy of a batch's first [`HEADER_LEN`] bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header([u8; HEADER_LEN]);

impl Header {
    /// Reads the header at the start of `bytes`, checking its format version, length and codec.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        // The version comes first, because a whole message in an older format can be shorter.
        if let Some(&magic) = bytes.get(MAGIC).filter(|&&magic| magic != FORMAT_VERSION) {
            return Err(Invalid::Magic(magic.cast_signed()));
        }
        let header = Self(*bytes.first_chunk().ok_or(Invalid::Truncated)?);
        let lengths = (HEADER_LEN - COUNTED_FROM) as i32..=i32::MAX - COUNTED_FROM as i32;
        if !lengths.contains(&header.int(LENGTH)) {
            return Err(Invalid::Length(header.int(LENGTH)));
        }
        match header.0[FLAGS] & CODEC_MASK {
            codec if usize::from(codec) < Compression::BY_ID.len() => Ok(header),
            codec => Err(Invalid::Codec(codec)),
        }
    }

    #[inline]
    pub fn base_offset(&self) -> Offset {
        Offset(self.long(BASE_OFFSET))
    }

    /// The offset after the batch's last.
    #[inline]
    pub fn next_offset(&self) -> Offset {
        Offset(self.long(BASE_OFFSET).saturating_add(i64::from(self.last_offset_delta()) + 1))
    }

    /// The bytes of the whole batch, header included.
    #[inline]
    pub fn size(&self) -> usize {
        self.int(LENGTH) as usize + COUNTED_FROM
    }

    #[inline]
    pub fn leader_epoch(&self) -> Option<LeaderEpoch> {
        LeaderEpoch::from_wire(self.int(LEADER_EPOCH))
    }

    /// The latest timestamp of any record, or -1 if none has one.
    #[inline]
    pub fn max_timestamp(&self) -> Timestamp {
        Timestamp(self.long(MAX_TIMESTAMP))
    }

    /// After compaction this is less than the number of offsets the batch spans.
    #[inline]
    pub fn record_count(&self) -> i32 {
        self.int(RECORD_COUNT)
    }

    #[inline]
    pub fn producer(&self) -> Option<Sequenced> {
        let id = ProducerId::from_wire(self.long(PRODUCER_ID))?;
        let epoch = i16::from_be_bytes(self.field(PRODUCER_EPOCH));
        let first_sequence = self.int(BASE_SEQUENCE);
        let last_sequence = match first_sequence {
            ..0 => first_sequence,
            _ => sequence_plus(first_sequence, self.last_offset_delta()),
        };
        Some(Sequenced { id, epoch, first_sequence, last_sequence })
    }

    #[inline]
    pub fn routed(&self) -> Option<Routed> {
        if i16::from_be_bytes(self.field(PRODUCER_EPOCH)) != ROUTED {
            return None;
        }
        let next = Offset::from_wire(i64::from(ROUTED).checked_sub(self.long(PRODUCER_ID))?)?;
        Some(Routed { source: self.int(BASE_SEQUENCE), next })
    }

    pub fn compression(&self) -> Compression {
        Compression::BY_ID[usize::from(self.0[FLAGS] & CODEC_MASK)]
    }

    pub fn is_transactional(&self) -> bool {
        self.0[FLAGS] & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.0[FLAGS] & CONTROL != 0
    }

    pub fn timestamp_type(&self) -> TimestampType {
        match self.0[FLAGS] & LOG_APPEND_TIME {
            0 => TimestampType::Create,
            _ => TimestampType::LogAppend,
        }
    }

    /// Whether the batch only stands for offsets whose batches compaction has removed.
    pub fn is_filler(&self) -> bool {
        self.record_count() == 0 && self.producer().is_none() && self.routed().is_none()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn crc(&self) -> u32 {
        u32::from_be_bytes(self.field(CRC))
    }

    #[inline]
    pub(super) fn last_offset_delta(&self) -> i32 {
        self.int(LAST_OFFSET_DELTA)
    }

    pub(super) fn base_timestamp(&self) -> Timestamp {
        Timestamp(self.long(BASE_TIMESTAMP))
    }

    #[inline]
    fn int(&self, start: usize) -> i32 {
        i32::from_be_bytes(self.field(start))
    }

    #[inline]
    fn long(&self, start: usize) -> i64 {
        i64::from_be_bytes(self.field(start))
    }

    #[inline]
    fn field<const N: usize>(&self, start: usize) -> [u8; N] {
        let mut field = [0; N];
        field.copy_from_slice(&self.0[start..start + N]);
        field
    }
}

/// Batches with no records. A header is all there is to them.
impl Header {
    /// One that spans `offsets`, of which there are at least one and at most `i32::MAX`.
    pub fn filler(offsets: Range<Offset>, epoch: LeaderEpoch) -> Self {
        let mut header = Self::blank();
        header.stamp(offsets.start, epoch);
        header
            .set(LAST_OFFSET_DELTA, &((offsets.end.0 - offsets.start.0 - 1) as i32).to_be_bytes());
        header.seal(&[]);
        header
    }

    /// One that has this batch's offsets and says the same of its producer or route.
    pub fn emptied(mut self) -> Self {
        self.set(ATTRIBUTES, &[0; 2]);
        self.set_remaining(0);
        self.set_base_timestamp(Timestamp(-1));
        self.set_max_timestamp(Timestamp(-1));
        self.seal(&[]);
        self
    }
}

/// Changes. All but `stamp` leave the length or the checksum stale until `seal`.
impl Header {
    /// The header of an uncompressed batch with no records, epoch, timestamp or producer.
    pub(super) fn blank() -> Self {
        let mut header = Self([0xff; HEADER_LEN]);
        header.set(BASE_OFFSET, &[0; 8]);
        header.set(MAGIC, &[FORMAT_VERSION]);
        header.set(ATTRIBUTES, &[0; 2]);
        header.set_record_count(0);
        header
    }

    pub(super) fn stamp(&mut self, base: Offset, epoch: LeaderEpoch) {
        self.set(BASE_OFFSET, &base.0.to_be_bytes());
        self.set(LEADER_EPOCH, &epoch.0.to_be_bytes());
    }

    pub(super) fn set_record_count(&mut self, count: i32) {
        self.set(RECORD_COUNT, &count.to_be_bytes());
        self.set(LAST_OFFSET_DELTA, &(count - 1).to_be_bytes());
    }

    /// Leaves the batch its offsets, and so its producer's sequences.
    pub(super) fn set_remaining(&mut self, count: i32) {
        self.set(RECORD_COUNT, &count.to_be_bytes());
    }

    pub(super) fn set_base_timestamp(&mut self, timestamp: Timestamp) {
        self.set(BASE_TIMESTAMP, &timestamp.0.to_be_bytes());
    }

    pub(super) fn set_max_timestamp(&mut self, timestamp: Timestamp) {
        self.set(MAX_TIMESTAMP, &timestamp.0.to_be_bytes());
    }

    pub(super) fn set_log_append_time(&mut self, now: Timestamp) {
        self.0[FLAGS] |= LOG_APPEND_TIME;
        self.set_max_timestamp(now);
    }

    pub(super) fn set_producer(&mut self, id: ProducerId, epoch: i16, first_sequence: i32) {
        self.set(PRODUCER_ID, &id.0.to_be_bytes());
        self.set(PRODUCER_EPOCH, &epoch.to_be_bytes());
        self.set(BASE_SEQUENCE, &first_sequence.to_be_bytes());
    }

    pub(super) fn set_routed(&mut self, Routed { source, next }: Routed) {
        self.set_producer(ProducerId(i64::from(ROUTED) - next.0), ROUTED, source);
    }

    pub(super) fn set_transactional(&mut self) {
        self.0[FLAGS] |= TRANSACTIONAL;
    }

    pub(super) fn leave_transaction(&mut self) {
        self.0[FLAGS] &= !TRANSACTIONAL;
    }

    pub(super) fn set_control(&mut self) {
        self.0[FLAGS] |= CONTROL;
    }

    /// Sets the length and the checksum for a batch of this header and `body`.
    pub(super) fn seal(&mut self, body: &[u8]) {
        let length = i32::try_from(HEADER_LEN - COUNTED_FROM + body.len());
        self.set(LENGTH, &length.expect("a batch is smaller than 2 GiB").to_be_bytes());
        let crc = joint_checksum([&self.0[CHECKSUMMED_FROM..], body]);
        self.set(CRC, &crc.to_be_bytes());
    }

    fn set(&mut self, start: usize, field: &[u8]) {
        self.0[start..start + field.len()].copy_from_slice(field);
    }
}
