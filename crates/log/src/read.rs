//! Hands out stored batches without copying them.

use bytes::Bytes;
use carril_wire::Offset;

use crate::aborts::Sources;
use crate::walk::{Access, Span, Stop, Walk};
use crate::{Aborted, LogError};

/// What to do with a first batch that is larger than the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstBatch {
    Whole,
    IfItFits,
}

/// Whole batches from one segment. The first may begin before the offset that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Mapped. They stay as they are whatever happens to the log.
    pub bytes: Bytes,
    /// Where to read on.
    pub next: Offset,
    /// For a stable reader, the aborted transactions that overlap the batches, by first offset.
    pub aborted: Vec<Aborted>,
}

/// One read, of the log as it was when this was made. It needs no lock.
pub struct Reader {
    /// `None` if there is nothing to read.
    pub(crate) span: Option<Span>,
    pub(crate) from: Offset,
    pub(crate) until: Offset,
    pub(crate) max_bytes: usize,
    pub(crate) first: FirstBatch,
    pub(crate) aborts: Sources,
}

impl Reader {
    /// The batches, if they are at hand. Otherwise call [`Self::read`] where blocking is allowed.
    pub fn try_read(&self) -> Option<Chunk> {
        let Some(span) = &self.span else { return Some(self.nothing()) };
        self.aborts
            .filed
            .is_none()
            .then(|| self.collect(span, &mut span.begin(Access::Warm)).ok())?
    }

    /// Blocks. Stops short of a damaged batch, and fails if that is the first.
    pub fn read(&self) -> Result<Chunk, LogError> {
        let Some(span) = &self.span else { return Ok(self.nothing()) };
        span.walk(|walk| self.collect(span, walk))
    }

    fn nothing(&self) -> Chunk {
        Chunk { bytes: Bytes::new(), next: self.from, aborted: Vec::new() }
    }

    fn collect(&self, span: &Span, walk: &mut Walk<'_>) -> Result<Chunk, Stop> {
        walk.seek_offset(self.from)?;
        walk.expect_to_read(self.max_bytes);
        let start = walk.at.position;
        match self.pass_batches(walk) {
            Err(Stop::Flaw(cause))
                if walk.access == Access::Blocking && walk.at.position > start =>
            {
                span.report(walk.at, cause);
            }
            passed => passed?,
        }
        if walk.at.position == start {
            return Ok(self.nothing());
        }
        span.file.index.add_cursor(walk.at);
        let next = walk.at.offset;
        let aborted = self.aborts.overlapping(self.from..next).map_err(Stop::Failed)?;
        if self.aborts.filed.is_some() {
            // A list that was rebuilt after these bytes were compacted would not cover them.
            span.check_current().map_err(Stop::Failed)?;
        }
        Ok(Chunk { bytes: walk.lend(start..walk.at.position)?, next, aborted })
    }

    fn pass_batches(&self, walk: &mut Walk<'_>) -> Result<(), Stop> {
        let start = walk.at.position;
        while let Some(header) = walk.peek_before(self.until)? {
            let taken = walk.at.position - start;
            let is_exempt = taken == 0 && self.first == FirstBatch::Whole;
            if taken + header.size() > self.max_bytes && !is_exempt {
                break;
            }
            walk.pass(&header)?;
            carril_bulk::count(header.size());
        }
        Ok(())
    }
}
