//! Cuts a stretch of the source into batches for the lanes.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use carril_wire::Offset;
use carril_wire::batch::{
    Batch, BatchBuilder, CheckedBatch, Header, Invalid, Record, Routed, batches,
};

use crate::{Lanes, Place, mark_id};

const PARTITION_HEADER: &str = "carril.source.partition";
pub const OFFSET_HEADER: &str = "carril.source.offset";
const WIDTH_HEADER: &str = "carril.spread.width";

/// The most that a record grows by when it is copied.
const MAX_GROWTH: usize = 128;

/// What to take from some batches of the source.
#[derive(Clone, Debug)]
pub struct Cut {
    pub lanes: Lanes,
    pub era: u16,
    /// Each lane has its records below its mark already.
    pub marks: Vec<Offset>,
    /// The batches hold every record that there is at these offsets.
    pub offsets: Range<Offset>,
    /// Only a batch of one record is ever larger.
    pub max_batch_bytes: usize,
}

/// Bounds the work and the memory of one round.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A round ends with the record that takes it past this size.
    pub round_bytes: usize,
    /// No batch is inflated further.
    pub inflated_bytes: usize,
}

/// The batches that bring every lane up to `next`.
#[derive(Debug)]
pub struct Round {
    pub next: Offset,
    pub records: u64,
    pub lanes: BTreeMap<u16, Vec<CheckedBatch>>,
}

impl Cut {
    /// Goes as far as it can, and fails only if that is nowhere.
    pub fn round(
        &self,
        records: &[u8],
        is_aborted: impl Fn(&Header) -> bool,
        limits: Limits,
    ) -> Result<Round, Invalid> {
        let mut cutting = Cutting::new(self, limits);
        match cutting.take_all(records, is_aborted) {
            Err(invalid) if cutting.round.next == self.offsets.start => Err(invalid),
            _ => Ok(cutting.finish()),
        }
    }
}

struct Cutting<'a> {
    cut: &'a Cut,
    limits: Limits,
    /// Of the records so far, also those that their lanes have already.
    bytes: usize,
    partition: String,
    open: BTreeMap<u16, BatchBuilder>,
    round: Round,
}

impl<'a> Cutting<'a> {
    fn new(cut: &'a Cut, limits: Limits) -> Self {
        let round = Round { next: cut.offsets.start, records: 0, lanes: BTreeMap::new() };
        let partition = cut.lanes.source.to_string();
        Self { cut, limits, bytes: 0, partition, open: BTreeMap::new(), round }
    }

    fn take_all(
        &mut self,
        records: &[u8],
        is_aborted: impl Fn(&Header) -> bool,
    ) -> Result<(), Invalid> {
        for batch in batches(records) {
            let batch = batch?;
            // The copies get checksums of their own, which would vouch for any damage.
            if !batch.has_valid_crc() {
                return Err(Invalid::Checksum);
            }
            let header = batch.header();
            if !header.is_control() && !is_aborted(&header) && self.take_batch(&batch)?.is_break() {
                return Ok(());
            }
            self.round.next = header.next_offset().clamp(self.round.next, self.cut.offsets.end);
        }
        self.round.next = self.cut.offsets.end;
        Ok(())
    }

    fn take_batch(&mut self, batch: &Batch<'_>) -> Result<ControlFlow<()>, Invalid> {
        let mut flow = ControlFlow::Continue(());
        batch.for_each_record(self.limits.inflated_bytes, |record| {
            flow = self.take(&record);
            flow
        })?;
        Ok(flow)
    }

    #[inline]
    fn take(&mut self, record: &Record<'_>) -> ControlFlow<()> {
        if record.offset < self.round.next {
            return ControlFlow::Continue(());
        }
        self.round.next = record.offset.min(self.cut.offsets.end);
        if self.round.next == self.cut.offsets.end {
            return ControlFlow::Break(());
        }
        let place = self.cut.lanes.place(record.key, record.offset);
        if record.offset >= self.cut.marks[usize::from(place.lane)] {
            self.copy(record, place);
        }
        self.round.next.0 += 1;
        self.bytes += record.raw.len() + MAX_GROWTH;
        if self.bytes < self.limits.round_bytes {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    #[inline]
    fn copy(&mut self, record: &Record<'_>, Place { lane, width }: Place) {
        let builder = self.open.entry(lane).or_default();
        let size = builder.size() + record.raw.len() + MAX_GROWTH;
        if size > self.cut.max_batch_bytes && !builder.is_empty() {
            self.round.close(self.cut, lane, std::mem::take(builder));
        }
        let (mut offset, mut digits) = (itoa::Buffer::new(), itoa::Buffer::new());
        let added = [
            (PARTITION_HEADER, self.partition.as_str()),
            (OFFSET_HEADER, offset.format(record.offset.0)),
            (WIDTH_HEADER, digits.format(width)),
        ];
        let added = added[..if width > 1 { 3 } else { 2 }].iter();
        let added = added.map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
        let kept = record.each_header().filter(|(name, _)| !is_added(name));
        builder.push_with(record.timestamp, record.key, record.value, kept.chain(added));
        self.round.records += 1;
    }

    fn finish(mut self) -> Round {
        self.open.into_iter().for_each(|(lane, builder)| self.round.close(self.cut, lane, builder));
        self.round
    }
}

impl Round {
    /// The batch has all that the lane lacked below the round's `next` so far.
    fn close(&mut self, cut: &Cut, lane: u16, mut builder: BatchBuilder) {
        builder.routed(Routed { source: mark_id(cut.lanes.source, cut.era), next: self.next });
        self.lanes.entry(lane).or_default().push(builder.finish());
    }
}

/// Those of an earlier route give way, so that a chain does not pile them up.
fn is_added(name: &[u8]) -> bool {
    [PARTITION_HEADER, OFFSET_HEADER, WIDTH_HEADER].iter().any(|added| added.as_bytes() == name)
}
