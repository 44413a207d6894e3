//! Hands out readers and searches, which run without the log's lock.

use carril_wire::{Offset, Timestamp};

use super::Log;
use crate::aborts::Sources;
use crate::{FirstBatch, LogError, Reader, SearchJob};

impl Log {
    /// Prepares to read batches from the one that holds `from`, or the next after a gap, as far as
    /// they end at or before `until`. Fails only if `from` is outside the log.
    pub fn reader(
        &self,
        from: Offset,
        until: Offset,
        max_bytes: usize,
        first: FirstBatch,
    ) -> Result<Reader, LogError> {
        let (start, end) = (self.start, self.end());
        if from < start || from > end {
            return Err(LogError::OutOfRange { offset: from, start, end });
        }
        let later = &self.segments[self.index_of(from)..];
        let segment = later.iter().find(|segment| segment.extent.size > 0).unwrap_or(self.active());
        let from = from.max(segment.extent.base.min(until));
        let span = (from < until.min(segment.extent.end)).then(|| self.span(segment));
        Ok(Reader { span, from, until, max_bytes, first, aborts: Sources::default() })
    }

    /// The log's start, unless `offset` lies in a gap that damage has left: then the gap's end.
    pub fn start_for(&self, offset: Offset) -> Offset {
        let base = self.segments[self.index_of(offset.max(self.start))].extent.base;
        if base > offset { base.max(self.start) } else { self.start }
    }

    /// Prepares to find the first record below `until` that is dated `timestamp` or later.
    pub fn offset_for_time(&self, timestamp: Timestamp, until: Offset) -> SearchJob {
        self.search(Some(timestamp), until)
    }

    /// Prepares to find the first of the records below `until` that have the latest date.
    pub fn max_timestamp(&self, until: Offset) -> SearchJob {
        self.search(None, until)
    }

    fn search(&self, wanted: Option<Timestamp>, until: Offset) -> SearchJob {
        let spans = (self.live().iter())
            .filter(|segment| segment.extent.size > 0 && segment.extent.base < until)
            .map(|segment| (self.span(segment), segment.extent.max_timestamp));
        SearchJob { spans: spans.collect(), offsets: self.start..until, wanted }
    }
}
