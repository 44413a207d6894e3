//! Looks for damage to stored records, and offers the two ways to go on after it.

use std::ops::Range;

use carril_wire::Offset;

use super::{Disposal, Log};
use crate::checkpoint::Extent;
use crate::folder::Kind;
use crate::index::Mark;
use crate::segment::Segment;
use crate::{LogError, ScrubJob, salvage};

impl Log {
    /// The lowest offset that opening, a read or a scrub has found unreadable. Reads of it fail
    /// until [`Self::accept_damage`] or [`Self::repair`] is called.
    pub fn damaged_from(&self) -> Option<Offset> {
        self.folder.damaged_from()
    }

    /// A job that checks the next slice of the batches that this run has neither written nor
    /// checked. `None` when all are done, and while damage is known.
    pub fn scrub_job(&self) -> Option<ScrubJob> {
        let segment = self.live().iter().find(|segment| !segment.is_scrubbed())?;
        self.damaged_from().is_none().then(|| ScrubJob(self.span(segment)))
    }

    /// Has all batches checked again, by scrubs and as they are read. For when another replica
    /// reports that it got a bad one from this log.
    pub fn distrust(&mut self) {
        for segment in &mut self.segments {
            segment.trusted_from = segment.extent.size;
            *segment.file.scrubbed.lock() = Mark::origin(segment.extent.base);
        }
    }

    /// Sets everything from the damage on aside and truncates the log there, for a leader to refill
    /// it. Blocks.
    pub fn repair(&mut self) -> Result<(), LogError> {
        self.folder.check_writable()?;
        self.finish_swap()?;
        while let Some(offset) = self.relevant_damage() {
            match self.cut_damage(offset) {
                Err(LogError::Damaged { offset: earlier, .. }) if earlier < offset => {}
                cut => cut?,
            }
        }
        self.settle()
    }

    fn cut_damage(&mut self, offset: Offset) -> Result<(), LogError> {
        let (index, at) = self.border(offset)?;
        let Segment { file, extent, .. } = &self.segments[index];
        // A segment that goes as a whole is moved, not copied.
        let tail = if at.position > 0 { at.position..extent.size } else { 0..0 };
        let kept = salvage::set_aside(file, tail)?;
        tracing::error!(file = ?file.path(), %offset, ?kept, "cutting a log at its damage");
        self.cut((index, at), Disposal::SetAside)
    }

    /// Gives up the unreadable batches, whose bytes are set aside, and keeps all others. Their
    /// offsets are never used again, and reads skip them. For a log with no other replica. Blocks.
    pub fn accept_damage(&mut self) -> Result<(), LogError> {
        self.folder.check_writable()?;
        self.settle()?;
        while self.relevant_damage().is_some() {
            // Recovery removes the pieces of a salvage that it interrupted only below this point.
            self.checkpoint_now()?;
            let Some(offset) = self.relevant_damage() else { break };
            self.salvage(self.index_of(offset))?;
            self.report_short_files();
        }
        Ok(())
    }

    fn relevant_damage(&self) -> Option<Offset> {
        self.folder.forget_damage_before(self.live()[0].extent.base);
        self.damaged_from()
    }

    /// Splits a segment into its runs of intact batches.
    fn salvage(&mut self, index: usize) -> Result<(), LogError> {
        let (end, segment) = (self.end(), &self.segments[index]);
        let runs = salvage::intact_runs(&self.span(segment))?;
        let next_starts = runs[1..].iter().map(|run| run.start).chain([segment.extent.tail()]);
        for (run, next) in runs.iter().zip(next_starts) {
            give_up(segment, run.end..next)?;
        }
        let pieces = runs[1..].iter().map(|run| self.copy_out(segment, run));
        let pieces = pieces.collect::<Result<Vec<_>, _>>()?;
        self.folder.next_generation(Offset(0));
        self.segments[index].cut(runs[0].end);
        self.segments.splice(index + 1..index + 1, pieces);
        self.keep_segments(self.segments.len(), end, Disposal::Delete)
    }

    fn copy_out(&self, segment: &Segment, run: &Range<Mark>) -> Result<Segment, LogError> {
        let (base, bytes) = (run.start.offset, run.start.position..run.end.position);
        let mut extent = Extent { base, ..segment.extent };
        extent.end_at(Mark { position: bytes.len(), ..run.end });
        salvage::copy(&segment.file, bytes, &self.folder.path_of(base, Kind::Records))?;
        let mut piece = Segment::found(&self.folder, extent, extent.size);
        piece.aborts = segment.aborts.filed();
        Ok(piece)
    }

    /// Reports the first segment whose file lacks bytes that were synced.
    pub(super) fn report_short_files(&self) {
        let is_short = |segment: &&Segment| segment.file.readable < segment.extent.size;
        let Some(segment) = self.live().iter().find(is_short) else { return };
        let span = self.span(segment);
        let walked = span.walk(|walk| walk.seek_offset(span.end));
        if !matches!(walked, Err(LogError::Damaged { .. })) {
            span.report(Mark::origin(span.base()), "the file ends too early");
        }
    }
}

fn give_up(segment: &Segment, lost: Range<Mark>) -> Result<(), LogError> {
    if lost.start.position < lost.end.position {
        let kept = salvage::set_aside(&segment.file, lost.start.position..lost.end.position)?;
        let (file, from, until) = (segment.file.path(), lost.start.offset, lost.end.offset);
        tracing::error!(?file, %from, %until, ?kept, "gave up damaged records");
    }
    Ok(())
}
