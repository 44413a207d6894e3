//! Takes records out of a batch. Those that stay keep their bytes, offsets and timestamps.

use std::ops::ControlFlow;

use super::deflate::Deflater;
use super::{Batch, Compression, HEADER_LEN, Header, Invalid, Record, TimestampType};
use crate::Timestamp;

/// What is left of a batch.
#[derive(Debug, PartialEq, Eq)]
pub enum Sifted<'a> {
    Whole,
    /// A header that spans the same offsets, and the records that follow it.
    Part(Header, &'a [u8]),
    Nothing,
}

/// The buffers that sifting one batch after another reuses.
#[derive(Default)]
pub struct Sifter {
    plain: Vec<u8>,
    deflater: Deflater,
}

impl Sifter {
    /// Keeps the records for which `stays` holds. A part has the batch's codec, and belongs to no
    /// transaction.
    pub fn sift(
        &mut self,
        batch: &Batch<'_>,
        max_inflated_bytes: usize,
        mut stays: impl FnMut(&Record<'_>) -> bool,
    ) -> Result<Sifted<'_>, Invalid> {
        let (mut count, mut latest) = (0, Timestamp(-1));
        self.plain.clear();
        batch.for_each_record(max_inflated_bytes, |record| {
            if stays(&record) {
                self.plain.extend_from_slice(record.raw);
                (count, latest) = (count + 1, latest.max(record.timestamp));
            }
            ControlFlow::Continue(())
        })?;
        Ok(match count {
            0 => Sifted::Nothing,
            _ if count == batch.header.record_count() => Sifted::Whole,
            _ => self.pack(batch.header, count, latest),
        })
    }

    fn pack(&mut self, mut header: Header, count: i32, latest: Timestamp) -> Sifted<'_> {
        let body = match header.compression() {
            Compression::None => &self.plain,
            codec => self.deflater.deflate(codec, &self.plain),
        };
        if header.timestamp_type() == TimestampType::Create {
            header.set_max_timestamp(latest);
        }
        header.set_remaining(count);
        header.leave_transaction();
        header.seal(body);
        Sifted::Part(header, body)
    }
}

impl<'a> Batch<'a> {
    /// The records, as they are packed.
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER_LEN..]
    }

    /// A header for the same body that needs no marker, because it belongs to no transaction.
    pub fn decided(&self) -> Header {
        let mut header = self.header;
        header.leave_transaction();
        header.seal(self.body());
        header
    }
}
