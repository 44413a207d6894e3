//! Record batches in Kafka's v2 format, read where they lie.
//!
//! [`check`] admits a producer's batch, [`batches`] walks stored ones and [`BatchBuilder`] makes
//! new ones. No batch is decoded into objects, and only a [`Sifter`] recompresses one.

mod builder;
mod check;
mod deflate;
mod header;
mod inflate;
mod invalid;
mod marker;
mod record;
mod sift;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

use crate::checksum;
pub use builder::BatchBuilder;
pub use check::{
    CheckedBatch, Keys, Rules, Sampler, Timestamps, check, check_sampling, flawed_records,
};
pub use header::{
    Compression, HEADER_LEN, Header, Routed, Sequenced, TimestampType, sequence_plus,
};
pub use invalid::Invalid;
pub use marker::{Ending, Marker};
pub use record::Record;
pub use sift::{Sifted, Sifter};

/// The batches that lie back to back in `bytes`. It ends after the first error.
pub fn batches(mut bytes: &[u8]) -> impl Iterator<Item = Result<Batch<'_>, Invalid>> {
    std::iter::from_fn(move || {
        let batch = (!bytes.is_empty()).then(|| Batch::parse(bytes))?;
        bytes = batch.as_ref().map_or(&[], |batch| &bytes[batch.bytes.len()..]);
        Some(batch)
    })
}

/// A whole batch. Only its header has been looked at.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    header: Header,
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Invalid> {
        let header = Header::parse(bytes)?;
        let bytes = bytes.get(..header.size()).ok_or(Invalid::Truncated)?;
        Ok(Self { header, bytes })
    }

    pub fn header(&self) -> Header {
        self.header
    }

    /// The header and the records.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The checksum covers neither the base offset, nor the length, nor the leader epoch.
    pub fn has_valid_crc(&self) -> bool {
        checksum(&self.bytes[header::CHECKSUMMED_FROM..]) == self.header.crc()
    }

    #[inline]
    pub fn marker(&self) -> Option<Marker> {
        Marker::read(&self.header, &self.bytes[HEADER_LEN..])
    }

    /// Shows each record to `visit` until it breaks. A compressed batch is inflated piece by piece,
    /// and to no more than `max_inflated_bytes` in all.
    pub fn for_each_record(
        &self,
        max_inflated_bytes: usize,
        visit: impl FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Invalid> {
        record::walk(
            &self.header,
            &self.bytes[HEADER_LEN..],
            inflate::Source::Log,
            max_inflated_bytes,
            visit,
        )
    }
}
