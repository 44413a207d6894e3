//! Finds records by their timestamps.

use std::ops::{ControlFlow, Range};

use carril_wire::batch::Header;
use carril_wire::{LeaderEpoch, Offset, Timestamp};

use crate::LogError;
use crate::index::UNDATED;
use crate::walk::{Span, Stop, Walk};

/// A stored batch was within its topic's limit when it was admitted, which was at most this.
pub(crate) const MAX_INFLATED_BYTES: usize = i32::MAX as usize;

/// A record that a search found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dated {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub epoch: Option<LeaderEpoch>,
}

/// A search by time, of the log as it was when this was made.
pub struct SearchJob {
    /// Each with the latest timestamp in it.
    pub(crate) spans: Vec<(Span, Timestamp)>,
    pub(crate) offsets: Range<Offset>,
    /// `None` stands for the latest of any record.
    pub(crate) wanted: Option<Timestamp>,
}

impl SearchJob {
    /// Blocks.
    pub fn run(self) -> Result<Option<Dated>, LogError> {
        let wanted = self.wanted.map_or_else(|| self.latest(), Ok)?.max(Timestamp(0));
        for (span, _) in self.spans.iter().filter(|(_, latest)| *latest >= wanted) {
            if let Some(found) = span.walk(|walk| self.first_in(span, walk, wanted))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn first_in(
        &self,
        span: &Span,
        walk: &mut Walk<'_>,
        wanted: Timestamp,
    ) -> Result<Option<Dated>, Stop> {
        let Range { start, end } = self.offsets;
        walk.seek(|mark| mark.max_timestamp < wanted || mark.offset <= start, end.min(span.end))?;
        let mut found = None;
        while found.is_none()
            && let Some(header) = walk.peek_before(end)?
        {
            if header.max_timestamp() >= wanted {
                self.visit(walk, &header, |record| {
                    found = Some(record).filter(|record| record.timestamp >= wanted);
                    found.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
                })?;
            }
            walk.pass(&header)?;
        }
        Ok(found)
    }

    fn latest(&self) -> Result<Timestamp, LogError> {
        self.spans.iter().try_fold(UNDATED, |so_far, (span, whole)| {
            let latest = if span.base() < self.offsets.start {
                span.walk(|walk| self.latest_from_start(walk))?
            } else if span.end > self.offsets.end {
                span.walk(|walk| {
                    walk.seek_offset(self.offsets.end).map(|()| walk.at.max_timestamp)
                })?
            } else {
                *whole
            };
            Ok(so_far.max(latest))
        })
    }

    /// The index is no help here, as its timestamps count deleted records too.
    fn latest_from_start(&self, walk: &mut Walk<'_>) -> Result<Timestamp, Stop> {
        walk.seek_offset(self.offsets.start)?;
        let mut latest = UNDATED;
        while let Some(header) = walk.peek_before(self.offsets.end)? {
            if header.base_offset() >= self.offsets.start {
                latest = latest.max(header.max_timestamp());
            } else {
                self.visit(walk, &header, |record| {
                    latest = latest.max(record.timestamp);
                    ControlFlow::Continue(())
                })?;
            }
            walk.pass(&header)?;
        }
        Ok(latest)
    }

    /// Shows those records of a batch that are not deleted.
    fn visit(
        &self,
        walk: &mut Walk<'_>,
        header: &Header,
        mut visit: impl FnMut(Dated) -> ControlFlow<()>,
    ) -> Result<(), Stop> {
        let epoch = header.leader_epoch();
        let visited = walk.verify(header)?.for_each_record(MAX_INFLATED_BYTES, |record| {
            if record.offset < self.offsets.start {
                return ControlFlow::Continue(());
            }
            visit(Dated { offset: record.offset, timestamp: record.timestamp, epoch })
        });
        visited.map_err(|_| Stop::Flaw("the batch's records are malformed"))
    }
}
