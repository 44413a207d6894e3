//! The control batch that ends a transaction in one partition.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::inflate::Source;
use super::{BatchBuilder, CheckedBatch, Header, record};
use crate::{Producer, Timestamp};

const VERSION: [u8; 2] = [0, 0];

/// How a transaction ends. The numbers are those of Kafka's control records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Abort = 0,
    Commit = 1,
}

/// A coordinator's word on a producer's open transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    pub producer: Producer,
    pub ending: Ending,
    pub coordinator_epoch: i32,
}

impl Marker {
    pub fn batch(&self, now: Timestamp) -> CheckedBatch {
        let key = [VERSION, (self.ending as i16).to_be_bytes()].concat();
        let value = [&VERSION[..], &self.coordinator_epoch.to_be_bytes()].concat();
        let mut builder = BatchBuilder::new();
        builder.push(now, Some(&key), Some(&value));
        builder.in_transaction_of(self.producer);
        builder.header.set_control();
        builder.finish()
    }

    /// `None` for any other batch.
    #[inline]
    pub(super) fn read(header: &Header, body: &[u8]) -> Option<Self> {
        if header.is_control() { Self::read_control(header, body) } else { None }
    }

    fn read_control(header: &Header, body: &[u8]) -> Option<Self> {
        let (producer, mut marker) = (header.producer()?.producer(), None);
        let walked = record::walk(header, body, Source::Log, body.len(), |record| {
            marker = Self::of_record(producer, record);
            ControlFlow::Break(())
        });
        walked.ok().and(marker)
    }

    fn of_record(producer: Producer, record: record::Record<'_>) -> Option<Self> {
        let ending = match record.key? {
            [_, _, 0, 0] => Ending::Abort,
            [_, _, 0, 1] => Ending::Commit,
            _ => return None,
        };
        let epoch = record.value?.get(VERSION.len()..)?.first_chunk()?;
        Some(Self { producer, ending, coordinator_epoch: i32::from_be_bytes(*epoch) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ProducerId;
    use crate::batch::{Batch, HEADER_LEN};

    #[test]
    fn a_marker_has_kafkas_bytes_and_reads_back() {
        let producer = Producer { id: ProducerId(7), epoch: 2 };
        for (ending, kind) in [(Ending::Abort, 0), (Ending::Commit, 1)] {
            let marker = Marker { producer, ending, coordinator_epoch: 9 };
            let bytes = marker.batch(Timestamp(5)).to_bytes();
            let record = [32, 0, 0, 0, 8, 0, 0, 0, kind, 12, 0, 0, 0, 0, 0, 9, 0];
            assert_eq!(bytes[HEADER_LEN..], record);
            let batch = Batch::parse(&bytes).unwrap();
            assert!(batch.has_valid_crc() && batch.header().is_transactional());
            assert_eq!(batch.marker(), Some(marker));
        }
    }
}
