//! Makes the uncompressed batches that the broker itself writes.

use super::{CheckedBatch, HEADER_LEN, Header, Routed};
use crate::{Producer, ProducerId, Timestamp};

/// The format gives a record's attributes no meaning.
const ATTRIBUTES: i64 = 0;

/// A batch in the making.
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    pub(super) header: Header,
    body: Vec<u8>,
}

impl BatchBuilder {
    pub fn new() -> Self {
        Self { header: Header::blank(), body: Vec::new() }
    }

    /// Adds a record without headers.
    pub fn push(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.push_with(timestamp, key, value, std::iter::empty());
    }

    /// Adds a record with headers, each a name and a value.
    #[inline]
    pub fn push_with<'a>(
        &mut self,
        timestamp: Timestamp,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + Clone,
    ) {
        let [delay, index] = self.count_record(timestamp);
        let (count, header_bytes) =
            headers.clone().fold((0, 0), |(count, bytes), (name, value)| {
                (count + 1, bytes + field_len(Some(name)) + field_len(value))
            });
        let numbers = [ATTRIBUTES, delay, index, count].map(varint_len).iter().sum::<usize>();
        let size = numbers + field_len(key) + field_len(value) + header_bytes;
        self.body.reserve(varint_len(size as i64) + size);
        for number in [size as i64, ATTRIBUTES, delay, index] {
            self.put_varint(number);
        }
        self.put_fields([key, value]);
        self.put_varint(count);
        headers.for_each(|(name, value)| self.put_fields([Some(name), value]));
    }

    /// Makes it an idempotent producer's batch.
    pub fn producer(&mut self, id: ProducerId, epoch: i16, first_sequence: i32) {
        self.header.set_producer(id, epoch, first_sequence);
    }

    /// Makes it part of its producer's transaction.
    pub fn transactional(&mut self) {
        self.header.set_transactional();
    }

    /// Makes it a batch that the broker adds to a producer's transaction. It has no sequence.
    pub fn in_transaction_of(&mut self, producer: Producer) {
        self.producer(producer.id, producer.epoch, -1);
        self.transactional();
    }

    /// Makes it a route's batch.
    pub fn routed(&mut self, routed: Routed) {
        self.header.set_routed(routed);
    }

    /// The bytes of the whole batch so far, header included.
    pub fn size(&self) -> usize {
        HEADER_LEN + self.body.len()
    }

    pub fn is_empty(&self) -> bool {
        self.body.is_empty()
    }

    /// # Panics
    /// If no record was pushed: such a batch would take no offset.
    pub fn finish(mut self) -> CheckedBatch {
        assert!(!self.is_empty(), "a batch needs a record");
        self.header.seal(&self.body);
        CheckedBatch { header: self.header, body: self.body.into() }
    }

    /// Enters one more record in the header, and returns its deltas of time and of offset.
    #[inline]
    fn count_record(&mut self, timestamp: Timestamp) -> [i64; 2] {
        if self.is_empty() {
            self.header.set_base_timestamp(timestamp);
        }
        let index = self.header.record_count();
        self.header.set_record_count(index + 1);
        self.header.set_max_timestamp(self.header.max_timestamp().max(timestamp));
        [timestamp.0.wrapping_sub(self.header.base_timestamp().0), index.into()]
    }

    #[inline]
    fn put_fields(&mut self, fields: [Option<&[u8]>; 2]) {
        for field in fields {
            self.put_varint(field.map_or(-1, |bytes| bytes.len() as i64));
            self.body.extend_from_slice(field.unwrap_or_default());
        }
    }

    #[inline]
    fn put_varint(&mut self, value: i64) {
        let mut rest = zigzag(value);
        while rest >= 0x80 {
            self.body.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.body.push(rest as u8);
    }
}

impl Default for BatchBuilder {
    fn default() -> Self {
        Self::new()
    }
}

#[inline]
fn field_len(field: Option<&[u8]>) -> usize {
    field.map_or(1, |bytes| varint_len(bytes.len() as i64) + bytes.len())
}

#[inline]
fn varint_len(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

#[inline]
fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63).cast_unsigned()
}
