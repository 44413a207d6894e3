//! One partition's part of a reply, less its markers and aborted transactions.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use bytes::{Buf, Bytes};
use carril_wire::batch::{Batch, Ending, Invalid, Record};
use carril_wire::{Offset, ProducerId};
use kafka_protocol::messages::fetch_response::PartitionData;

/// Four times what a broker admits by default.
const MAX_INFLATED_BYTES: usize = 256 << 20;

pub(super) struct Fetched {
    bytes: Bytes,
    /// The aborted transactions that have yet to begin, the next one last.
    ahead: Vec<(Offset, ProducerId)>,
    /// The producers that are within one.
    aborting: BTreeSet<ProducerId>,
}

impl Fetched {
    pub fn new(answer: PartitionData) -> Option<Self> {
        let bytes = answer.records.filter(|bytes| !bytes.is_empty())?;
        let aborted = answer.aborted_transactions.unwrap_or_default().into_iter();
        let mut ahead = Vec::from_iter(
            aborted.map(|it| (Offset(it.first_offset), ProducerId(it.producer_id.0))),
        );
        ahead.sort_by_key(|(first, _)| Reverse(*first));
        Some(Self { bytes, ahead, aborting: BTreeSet::new() })
    }

    /// A reply may end in the middle of any batch but its first.
    pub fn is_spent(&self) -> bool {
        matches!(Batch::parse(&self.bytes), Err(Invalid::Truncated))
    }

    /// Shows the next batch's records from `next` to `end`, and moves `next` past them. If `visit`
    /// breaks, the rest of the batch is for the next call.
    pub fn read_batch(
        &mut self,
        next: &mut Offset,
        end: Offset,
        mut visit: impl FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Invalid> {
        let bytes = self.bytes.clone();
        let (batch, mut flow) = (Batch::parse(&bytes)?, ControlFlow::Continue(()));
        if !batch.has_valid_crc() {
            return Err(Invalid::Checksum);
        }
        if self.is_visible(&batch) {
            batch.for_each_record(MAX_INFLATED_BYTES, |record| {
                if (*next..end).contains(&record.offset) {
                    (*next, flow) = (Offset(record.offset.0 + 1), visit(record));
                }
                flow
            })?;
        }
        if flow.is_continue() {
            *next = batch.header().next_offset().min(end).max(*next);
            self.bytes.advance(batch.bytes().len());
        }
        Ok(())
    }

    fn is_visible(&mut self, batch: &Batch<'_>) -> bool {
        let header = batch.header();
        while let Some((_, id)) = self.ahead.pop_if(|(first, _)| *first < header.next_offset()) {
            self.aborting.insert(id);
        }
        if let Some(marker) = batch.marker().filter(|marker| marker.ending == Ending::Abort) {
            self.aborting.remove(&marker.producer.id);
        }
        let is_aborted = header.producer().is_some_and(|by| self.aborting.contains(&by.id));
        !(header.is_control() || header.is_transactional() && is_aborted)
    }
}

#[cfg(test)]
mod tests {
    use carril_wire::batch::{BatchBuilder, CheckedBatch, Marker};
    use carril_wire::{LeaderEpoch, Producer, Timestamp};
    use kafka_protocol::messages::fetch_response::AbortedTransaction;

    use super::*;

    const WRITER: Producer = Producer { id: ProducerId(7), epoch: 0 };

    fn written(records: usize) -> CheckedBatch {
        let mut builder = BatchBuilder::new();
        (0..records).for_each(|_| builder.push(Timestamp(1), None, Some(b"value")));
        builder.in_transaction_of(WRITER);
        builder.finish()
    }

    fn ended(ending: Ending) -> CheckedBatch {
        Marker { producer: WRITER, ending, coordinator_epoch: 0 }.batch(Timestamp(1))
    }

    /// Offsets 0 and 1 are aborted, and 3 to 5 committed.
    fn log() -> Vec<u8> {
        let (mut bytes, mut next) = (Vec::new(), Offset(0));
        for mut batch in [written(2), ended(Ending::Abort), written(3), ended(Ending::Commit)] {
            batch.stamp(next, LeaderEpoch(0));
            next = batch.header().next_offset();
            bytes.extend(batch.to_bytes());
        }
        bytes
    }

    fn read(
        bytes: &[u8],
        from: i64,
        end: i64,
        flow: ControlFlow<()>,
    ) -> Result<(Vec<i64>, i64), Invalid> {
        let aborted = AbortedTransaction::default().with_producer_id(WRITER.id.0.into());
        let answer = PartitionData::default()
            .with_records(Some(Bytes::copy_from_slice(bytes)))
            .with_aborted_transactions(Some(vec![aborted]));
        let (mut fetched, mut next, mut seen) =
            (Fetched::new(answer).unwrap(), Offset(from), vec![]);
        loop {
            fetched.read_batch(&mut next, Offset(end), |record| {
                seen.push(record.offset.0);
                flow
            })?;
            if fetched.is_spent() {
                return Ok((seen, next.0));
            }
        }
    }

    #[test]
    fn only_committed_records_in_range_are_shown_once_however_often_the_reader_breaks() {
        for flow in [ControlFlow::Continue(()), ControlFlow::Break(())] {
            assert_eq!(read(&log(), 0, 99, flow), Ok((vec![3, 4, 5], 7)));
            assert_eq!(read(&log(), 4, 5, flow), Ok((vec![4], 5)));
        }
    }

    #[test]
    fn a_cut_tail_is_left_but_a_cut_or_damaged_first_batch_is_an_error() {
        let (mut log, go_on) = (log(), ControlFlow::Continue(()));
        assert_eq!(read(&log[..log.len() - 1], 0, 99, go_on), Ok((vec![3, 4, 5], 6)));
        assert_eq!(read(&log[..70], 0, 99, go_on), Err(Invalid::Truncated));
        log[70] ^= 1;
        assert_eq!(read(&log, 0, 99, go_on), Err(Invalid::Checksum));
    }
}
