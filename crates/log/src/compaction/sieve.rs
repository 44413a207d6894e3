//! Decides what becomes of each batch.
//!
//! A batch that has been through it belongs to no transaction: it is gone if that was aborted, and
//! an ordinary batch otherwise. So once every replica has compacted past a marker, no mixture of
//! their logs can need it, and it goes as a tombstone does.

use std::ops::{ControlFlow, Range};

use carril_wire::Offset;
use carril_wire::batch::{Batch, Header, Invalid, Record, Sifted, Sifter};

use super::Keys;
use super::source::Standing;
use crate::LogError;
use crate::search::MAX_INFLATED_BYTES;
use crate::state::{History, State};
use crate::walk::Stop;

#[derive(PartialEq, Eq)]
pub(super) enum Fate<'a> {
    Same,
    Changed(Header, &'a [u8]),
    Gone,
}

pub(crate) struct Sieve {
    verdicts: Verdicts,
    /// Where the segments end that may be touched.
    limit: Offset,
    /// The offset after the last tombstone or marker that was surveyed.
    grave: Option<Offset>,
    /// As of `limit`.
    state: State,
    sifter: Sifter,
}

/// What decides on a single record.
struct Verdicts {
    keys: Keys,
    /// The offsets whose records are numbered in `keys`, but for markers and aborted ones.
    surveyed: Range<Offset>,
    /// Tombstones and markers below it go.
    horizon: Offset,
    /// That of the next surveyed record to be sifted, and of the segment's first.
    number: usize,
    segment_number: usize,
}

impl Sieve {
    pub(crate) fn new(keys: Keys, dirty: Range<Offset>, horizon: Offset) -> Self {
        Self {
            limit: dirty.end,
            verdicts: Verdicts { keys, surveyed: dirty, horizon, number: 0, segment_number: 0 },
            grave: None,
            state: State::default(),
            sifter: Sifter::default(),
        }
    }

    pub(crate) fn from(&self) -> Offset {
        self.verdicts.surveyed.start
    }

    /// How far the pass compacts. It falls if the keys do not all fit.
    pub(crate) fn until(&self) -> Offset {
        self.verdicts.surveyed.end
    }

    pub(crate) fn horizon(&self) -> Offset {
        self.verdicts.horizon
    }

    pub(crate) fn grave(&self) -> Option<Offset> {
        self.grave
    }

    pub(super) fn is_full(&self) -> bool {
        self.until() < self.limit
    }

    /// The latest state will not do, as it may rest on batches that are yet to be cut off. Blocks.
    pub(super) fn recall(&mut self, history: &History) -> Result<(), LogError> {
        self.state = history.state_at(self.limit)?;
        self.state.keep_producers_of(&history.latest);
        Ok(())
    }

    /// Takes note of a batch's keys. Returns whether there is room for more.
    pub(super) fn survey(&mut self, batch: &Batch<'_>, standing: Standing) -> Result<bool, Stop> {
        if batch.header().is_control() {
            self.grave = Some(batch.header().next_offset());
        } else if standing == Standing::Valid {
            let surveyed = batch.for_each_record(MAX_INFLATED_BYTES, |it| self.survey_record(&it));
            surveyed.map_err(malformed)?;
        }
        Ok(!self.is_full())
    }

    #[inline]
    fn survey_record(&mut self, record: &Record<'_>) -> ControlFlow<()> {
        if record.offset < self.from() {
            return ControlFlow::Continue(());
        }
        if !self.verdicts.keys.add(record.key) {
            self.verdicts.surveyed.end = record.offset;
            return ControlFlow::Break(());
        }
        if is_tombstone(record) {
            self.grave = Some(Offset(record.offset.0 + 1));
        }
        ControlFlow::Continue(())
    }

    pub(crate) fn begin_segment(&mut self) {
        self.verdicts.segment_number = self.verdicts.number;
    }

    /// Goes back to the segment's first batch.
    pub(super) fn rewind(&mut self) {
        self.verdicts.number = self.verdicts.segment_number;
    }

    /// Must be shown all batches, in order.
    pub(super) fn sift<'a>(
        &'a mut self,
        batch: &Batch<'a>,
        standing: Standing,
    ) -> Result<Fate<'a>, Stop> {
        let (header, verdicts) = (batch.header(), &mut self.verdicts);
        if header.is_control() {
            let stays = header.base_offset() >= verdicts.horizon || self.state.rests_on(&header);
            return Ok(if stays { Fate::Same } else { Fate::Gone });
        }
        let is_void = standing == Standing::Aborted || header.record_count() == 0;
        let sifted = match is_void.then_some(Sifted::Nothing).or_else(|| verdicts.at_once(&header))
        {
            Some(sifted) => sifted,
            None => (self.sifter.sift(batch, MAX_INFLATED_BYTES, |record| verdicts.stays(record)))
                .map_err(malformed)?,
        };
        Ok(match sifted {
            Sifted::Whole if header.is_transactional() => {
                Fate::Changed(batch.decided(), batch.body())
            }
            Sifted::Whole => Fate::Same,
            Sifted::Part(header, body) => Fate::Changed(header, body),
            Sifted::Nothing if !self.state.rests_on(&header) => Fate::Gone,
            Sifted::Nothing if header.record_count() == 0 => Fate::Same,
            Sifted::Nothing => Fate::Changed(header.emptied(), &[]),
        })
    }
}

impl Verdicts {
    /// The verdict on a batch whose records need not be looked at.
    fn at_once(&mut self, header: &Header) -> Option<Sifted<'static>> {
        let Range { start, end } = self.surveyed;
        if header.base_offset() >= end {
            return Some(Sifted::Whole);
        } else if header.base_offset() < start || header.next_offset() > end {
            return None;
        }
        let count = header.record_count() as usize;
        let sifted = match self.keys.count_lasts(self.number..self.number + count) {
            0 => Sifted::Nothing,
            lasts if lasts == count => Sifted::Whole,
            _ => return None,
        };
        self.number += count;
        Some(sifted)
    }

    #[inline]
    fn stays(&mut self, record: &Record<'_>) -> bool {
        if record.offset < self.surveyed.start {
            let has_expired = record.offset < self.horizon && is_tombstone(record);
            !has_expired && !record.key.is_some_and(|key| self.keys.has(key))
        } else if record.offset < self.surveyed.end {
            self.number += 1;
            self.keys.is_last(self.number - 1)
        } else {
            true
        }
    }
}

#[inline]
fn is_tombstone(record: &Record<'_>) -> bool {
    record.value.is_none() && record.key.is_some()
}

fn malformed(_: Invalid) -> Stop {
    Stop::Flaw("the batch's records are malformed")
}
