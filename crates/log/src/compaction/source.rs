//! A closed segment that compaction reads, a slice at a time.

use carril_wire::Offset;
use carril_wire::batch::{Batch, Header};

use crate::aborts::Sources;
use crate::checkpoint::Extent;
use crate::index::Mark;
use crate::walk::{Span, Stop};
use crate::{LogError, Voided};

/// How much one slice reads, give or take a batch.
const SLICE_BYTES: usize = 4 << 20;

/// Whether a batch's records count. No undecided transaction reaches into a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Valid,
    Aborted,
}

pub(crate) struct Source {
    pub(super) span: Span,
    pub(super) extent: Extent,
    /// The number of the draft that would begin with it.
    pub(super) serial: u64,
    /// Whether the next segment is small enough to be merged with it.
    pub(crate) has_company: bool,
    unread_aborts: Option<Sources>,
    voided: Voided,
    at: Mark,
}

impl Source {
    pub(crate) fn new(span: Span, extent: Extent, aborts: Sources, serial: u64) -> Self {
        Self {
            span,
            extent,
            serial,
            has_company: false,
            unread_aborts: Some(aborts),
            voided: Voided::default(),
            at: Mark::origin(extent.base),
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.at.position == self.extent.size
    }

    pub(super) fn rewind(&mut self) {
        self.at = Mark::origin(self.extent.base);
    }

    /// Shows `visit` the next batches that end after `from`, for as long as it asks for more.
    /// Returns their size. Blocks.
    pub(super) fn read_slice(
        &mut self,
        from: Offset,
        mut visit: impl FnMut(&Batch<'_>, Standing) -> Result<bool, Stop>,
    ) -> Result<usize, LogError> {
        self.read_aborts()?;
        let (start, end) = self.span.walk(|walk| {
            walk.at = self.at;
            if self.at.position == 0 {
                walk.seek_offset(from)?;
            }
            walk.expect_to_read(SLICE_BYTES);
            let (start, mut goes_on) = (walk.at.position, true);
            while goes_on
                && walk.at.position - start < SLICE_BYTES
                && let Some(header) = walk.peek()?
            {
                goes_on = visit(&walk.verify(&header)?, self.standing(&header))?;
                walk.advance(&header);
                carril_bulk::count(header.size());
            }
            Ok((start, walk.at))
        })?;
        self.at = end;
        Ok(end.position - start)
    }

    fn read_aborts(&mut self) -> Result<(), LogError> {
        if let Some(sources) = self.unread_aborts.take() {
            self.voided = Voided::by(&sources.overlapping(self.extent.base..self.extent.end)?);
        }
        Ok(())
    }

    fn standing(&self, header: &Header) -> Standing {
        if self.voided.covers(header) { Standing::Aborted } else { Standing::Valid }
    }
}
