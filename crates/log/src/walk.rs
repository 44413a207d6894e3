//! The one way in which stored batches are read: a walk over a mapped segment that trusts no byte.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use carril_disk::{Mapping, Naming};
use carril_wire::Offset;
use carril_wire::batch::{Batch, HEADER_LEN, Header};

use crate::LogError;
use crate::epochs::Epochs;
use crate::index::{Mark, Saved};
use crate::segment::SegmentFile;

/// How much a walk makes sure is in memory at a time.
const WINDOW_BYTES: Range<usize> = 64 << 10..4 << 20;
/// How far a walk that must not block goes to find its first batch.
const MAX_WARM_SEEK_BYTES: usize = 1 << 20;
/// Pages are released in whole steps, so that a reader of small batches seldom pays for it.
const RELEASE_STEP_BYTES: usize = 256 << 10;

/// A segment as it was at one moment. Its bytes stay in place for as long as this lives.
pub(crate) struct Span {
    pub(crate) file: Arc<SegmentFile>,
    pub(crate) end: Offset,
    pub(crate) size: usize,
    /// How large the file may grow, and so how much to map.
    pub(crate) capacity: usize,
    pub(crate) fresh_from: usize,
    pub(crate) trusted_from: usize,
    pub(crate) index_interval: usize,
    pub(crate) epochs: Epochs,
    pub(crate) generation: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Gives up where it would have to wait for the disk.
    Warm,
    Blocking,
}

/// Why a walk cannot go on.
pub(crate) enum Stop {
    Cold,
    /// What is wrong with the batch at which the walk stands.
    Flaw(&'static str),
    Failed(LogError),
}

pub(crate) struct Walk<'a> {
    span: &'a Span,
    pub(crate) access: Access,
    pub(crate) at: Mark,
    window: Bytes,
    window_start: usize,
    window_size: usize,
    trail: Option<Trail>,
}

/// The mapped pages that a walk has passed. They are released when this is dropped.
struct Trail {
    mapping: Arc<dyn Mapping>,
    passed: Range<usize>,
    /// Keeps the file from shrinking.
    _file: Arc<SegmentFile>,
}

struct Lent {
    bytes: Bytes,
    _trail: Option<Trail>,
}

impl Span {
    pub(crate) fn base(&self) -> Offset {
        self.file.base
    }

    pub(crate) fn check_current(&self) -> Result<(), LogError> {
        let is_current = self.file.folder.generation() == self.generation;
        if is_current && !self.file.is_retired() { Ok(()) } else { Err(LogError::Stale) }
    }

    pub(crate) fn begin(&self, access: Access) -> Walk<'_> {
        Walk {
            span: self,
            access,
            at: Mark::origin(self.base()),
            window: Bytes::new(),
            window_start: 0,
            window_size: WINDOW_BYTES.start,
            trail: None,
        }
    }

    /// Runs `steps` on a blocking walk, and reports a flaw that stops them as damage.
    pub(crate) fn walk<T>(
        &self,
        steps: impl FnOnce(&mut Walk<'_>) -> Result<T, Stop>,
    ) -> Result<T, LogError> {
        let mut walk = self.begin(Access::Blocking);
        steps(&mut walk).map_err(|stop| match stop {
            Stop::Flaw(cause) => self.report(walk.at, cause),
            Stop::Failed(error) => error,
            Stop::Cold => unreachable!("a blocking walk waits for cold pages"),
        })
    }

    pub(crate) fn report(&self, at: Mark, cause: &'static str) -> LogError {
        let Mark { offset, position, .. } = at;
        let error = LogError::Damaged { path: self.file.path(), offset, position, cause };
        self.file.folder.report(self.generation, error)
    }
}

/// Finding a batch.
impl Walk<'_> {
    /// Goes to the batch that holds `offset`, or to the nearer end of the segment.
    pub(crate) fn seek_offset(&mut self, offset: Offset) -> Result<(), Stop> {
        // A cursor comes from headers alone, so it must not decide where damage lies.
        match self.span.file.index.cursor_at(offset).filter(|_| self.access == Access::Warm) {
            Some(cursor) if cursor.position <= self.span.size => self.at = cursor,
            _ if offset <= self.span.base() => self.at = Mark::origin(self.span.base()),
            _ => self.seek(|mark| mark.offset <= offset, offset)?,
        }
        Ok(())
    }

    /// Goes to the last border for which `is_before` holds, reading no batch at or past `limit`.
    pub(crate) fn seek(
        &mut self,
        is_before: impl Fn(&Mark) -> bool,
        limit: Offset,
    ) -> Result<(), Stop> {
        self.jump(&is_before)?;
        let (from, mut last_marked) = (self.at.position, self.at.position);
        while self.at.offset < limit
            && let Some(header) = self.peek()?
            && is_before(&self.at.after(&header))
        {
            if self.access == Access::Warm && self.at.position - from > MAX_WARM_SEEK_BYTES {
                return Err(Stop::Cold);
            }
            self.pass(&header)?;
            self.mark_if_due(&mut last_marked);
        }
        Ok(())
    }

    /// Goes to the last mark for which `is_before` holds.
    fn jump(&mut self, is_before: impl Fn(&Mark) -> bool) -> Result<(), Stop> {
        let (index, origin) = (&self.span.file.index, Mark::origin(self.span.base()));
        let is_usable = |mark: &Mark| mark.position <= self.span.size && is_before(mark);
        let [unsaved, _] = index.around(is_usable);
        let marks = [unsaved, self.saved_marks()?.last(is_usable)];
        self.at = marks.into_iter().flatten().max_by_key(|mark| mark.position).unwrap_or(origin);
        // Only a walk from the origin can tell a wrong mark from a damaged batch.
        if self.access == Access::Blocking && matches!(self.peek(), Err(Stop::Flaw(_))) {
            index.forget();
            self.at = origin;
        }
        Ok(())
    }

    pub(crate) fn saved_marks(&self) -> Result<Saved, Stop> {
        match self.access {
            Access::Warm => Ok(self.span.file.index.saved_if_warm()),
            Access::Blocking => self.span.file.index.saved().map_err(Stop::Failed),
        }
    }

    /// Fills a hole in the index.
    fn mark_if_due(&self, last_marked: &mut usize) {
        if self.access == Access::Blocking && self.at.is_due(*last_marked, self.span.index_interval)
        {
            self.span.file.index.add(self.at);
            *last_marked = self.at.position;
        }
    }
}

/// Stepping from batch to batch.
impl Walk<'_> {
    /// The header of the batch at which the walk stands, or `None` at the segment's end.
    pub(crate) fn peek(&mut self) -> Result<Option<Header>, Stop> {
        if (self.at.position, self.at.offset) == (self.span.size, self.span.end) {
            return Ok(None);
        }
        let header = self.header_at(self.at.position)?;
        let is_in_order = header.base_offset() == self.at.offset
            && header.next_offset() > self.at.offset
            && header.next_offset() <= self.span.end;
        ensure(is_in_order, "the batch's offsets are out of order")?;
        ensure(self.has(self.at.position + header.size()), "the batch runs past the file's end")?;
        Ok(Some(header))
    }

    /// Like `peek`, but only for a batch that ends at or before `limit`.
    pub(crate) fn peek_before(&mut self, limit: Offset) -> Result<Option<Header>, Stop> {
        if self.at.offset >= limit {
            return Ok(None);
        }
        Ok(self.peek()?.filter(|header| header.next_offset() <= limit))
    }

    pub(crate) fn header_at(&mut self, position: usize) -> Result<Header, Stop> {
        let bytes = self.bytes(position..position.saturating_add(HEADER_LEN))?;
        Header::parse(bytes).map_err(|_| Stop::Flaw("the batch's header is malformed"))
    }

    /// The batch that `peek` just returned, if its checksum is right.
    pub(crate) fn intact(&mut self, header: &Header) -> Result<Batch<'_>, Stop> {
        let bytes = self.bytes(self.at.position..self.at.position + header.size())?;
        let batch = Batch::parse(bytes).ok().filter(Batch::has_valid_crc);
        batch.ok_or(Stop::Flaw("the batch's checksum is wrong"))
    }

    /// Checks the checksum, and the leader epoch, which that does not cover.
    pub(crate) fn verify(&mut self, header: &Header) -> Result<Batch<'_>, Stop> {
        let epoch = self.span.epochs.at(header.base_offset());
        ensure(header.leader_epoch() == epoch, "the batch's leader epoch is wrong")?;
        self.intact(header)
    }

    /// Steps over a batch, verifying it if it may come from the device or from an earlier run.
    pub(crate) fn pass(&mut self, header: &Header) -> Result<(), Stop> {
        if self.access == Access::Blocking || self.at.position < self.span.trusted_from {
            self.verify(header)?;
        }
        self.advance(header);
        Ok(())
    }

    pub(crate) fn advance(&mut self, header: &Header) {
        self.at = self.at.after(header);
        if let Some(trail) = &mut self.trail {
            trail.passed.end = trail.passed.end.max(self.at.position);
        }
    }
}

/// Getting at bytes.
impl Walk<'_> {
    pub(crate) fn expect_to_read(&mut self, bytes: usize) {
        let with_next_header = bytes.saturating_add(HEADER_LEN);
        self.window_size = with_next_header.clamp(WINDOW_BYTES.start, WINDOW_BYTES.end);
    }

    /// The bytes of `range`, which release the walk's pages when they are dropped.
    pub(crate) fn lend(&mut self, range: Range<usize>) -> Result<Bytes, Stop> {
        self.window_size = 0;
        let within = self.cover(range)?;
        let lent = Lent { bytes: self.window.slice(within), _trail: self.trail.take() };
        Ok(Bytes::from_owner(lent))
    }

    pub(crate) fn bytes(&mut self, range: Range<usize>) -> Result<&[u8], Stop> {
        let within = self.cover(range)?;
        Ok(&self.window[within])
    }

    pub(crate) fn has(&self, position: usize) -> bool {
        position <= self.limit()
    }

    fn limit(&self) -> usize {
        self.span.size.min(self.span.file.readable)
    }

    /// Moves the window over `range`, and returns where that lies in it.
    fn cover(&mut self, range: Range<usize>) -> Result<Range<usize>, Stop> {
        if range.start < self.window_start || range.end > self.window_start + self.window.len() {
            ensure(self.has(range.end), "the file ends too early")?;
            let end = range.end.max(range.start + self.window_size).min(self.limit());
            self.window = self.fetch(range.start..end)?;
            self.window_start = range.start;
        }
        Ok(range.start - self.window_start..range.end - self.window_start)
    }

    fn fetch(&mut self, range: Range<usize>) -> Result<Bytes, Stop> {
        let mapping = self.mapping(range.start)?;
        match self.access {
            _ if range.start >= self.span.fresh_from => {}
            Access::Warm if mapping.is_resident(range.clone()) => {}
            Access::Warm => return Err(Stop::Cold),
            Access::Blocking => self.load(&*mapping, range.clone())?,
        }
        Ok(mapping.slice(range))
    }

    fn load(&self, mapping: &dyn Mapping, mut range: Range<usize>) -> Result<(), Stop> {
        let path = self.span.file.path();
        while !range.is_empty() {
            let length = range.len().min(carril_bulk::piece());
            let loaded = mapping.load(range.start..range.start + length).naming("read", &path);
            loaded.map_err(|error| Stop::Failed(error.into()))?;
            carril_bulk::count(length);
            range.start += length;
        }
        Ok(())
    }

    fn mapping(&mut self, position: usize) -> Result<Arc<dyn Mapping>, Stop> {
        if let Some(trail) = &self.trail {
            return Ok(trail.mapping.clone());
        }
        let Span { file, size, capacity, .. } = self.span;
        let mapping = match (file.mapped(*size), self.access) {
            (Some(mapping), _) => mapping,
            (None, Access::Warm) => return Err(Stop::Cold),
            (None, Access::Blocking) => file.map(*capacity).map_err(Stop::Failed)?,
        };
        let passed = position..position;
        self.trail = Some(Trail { mapping: mapping.clone(), passed, _file: file.clone() });
        Ok(mapping)
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        let Range { start, end } = self.passed;
        let steps = start - start % RELEASE_STEP_BYTES..end - end % RELEASE_STEP_BYTES;
        if !steps.is_empty() {
            self.mapping.release(steps);
        }
    }
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn ensure(holds: bool, otherwise: &'static str) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Flaw(otherwise)) }
}
