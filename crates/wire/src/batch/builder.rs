//! Makes the uncompressed batches that the broker itself writes.

use super::{CheckedBatch, HEADER_LEN, Header, Routed};
use crate::{Producer, ProducerId, Timestamp};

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
        if self.is_empty() {
            self.header.set_base_timestamp(timestamp);
        }
        let index = self.header.record_count();
        let delay = timestamp.0.wrapping_sub(self.header.base_timestamp().0);
        self.put_record([delay, index.into()], [key, value]);
        self.header.set_record_count(index + 1);
        self.header.set_max_timestamp(self.header.max_timestamp().max(timestamp));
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

    fn put_record(&mut self, deltas: [i64; 2], fields: [Option<&[u8]>; 2]) {
        let (attributes, header_count) = (0, 0);
        let lengths = fields.map(|field| field.map_or(-1, |bytes| bytes.len() as i64));
        let contents = fields.map(Option::unwrap_or_default);
        let numbers = deltas.into_iter().chain(lengths).chain([attributes, header_count]);
        let size = numbers.flat_map(varint).count() + contents[0].len() + contents[1].len();
        self.body.extend([size as i64, attributes].into_iter().chain(deltas).flat_map(varint));
        for (length, content) in lengths.into_iter().zip(contents) {
            self.body.extend(varint(length));
            self.body.extend_from_slice(content);
        }
        self.body.extend(varint(header_count));
    }
}

impl Default for BatchBuilder {
    fn default() -> Self {
        Self::new()
    }
}

fn varint(value: i64) -> impl Iterator<Item = u8> {
    let zigzag = (value << 1 ^ value >> 63).cast_unsigned();
    std::iter::successors(Some(zigzag), |&rest| (rest >= 0x80).then_some(rest >> 7))
        .map(|rest| if rest >= 0x80 { rest as u8 | 0x80 } else { rest as u8 })
}
