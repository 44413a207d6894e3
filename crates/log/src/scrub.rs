//! Checks, a slice at a time, the batches that opening a log did not read.

use crate::LogError;
use crate::index::{Mark, Saved};
use crate::walk::Span;

/// How much one job checks, give or take a batch.
const SLICE_BYTES: usize = 4 << 20;

/// Checks the next slice of one segment, and fills the holes in its index.
pub struct ScrubJob(pub(crate) Span);

impl ScrubJob {
    /// Returns how many bytes were checked; the log learns the outcome by itself. Blocks.
    pub fn run(self) -> Result<usize, LogError> {
        let from = *self.0.file.scrubbed.lock();
        let goal = self.0.trusted_from.min(from.position + SLICE_BYTES);
        self.0.walk(|walk| {
            let saved = walk.saved_marks()?;
            walk.at = from;
            walk.expect_to_read(SLICE_BYTES);
            while walk.at.position < goal
                && let Some(header) = walk.peek()?
            {
                walk.pass(&header)?;
                self.mark_if_due(walk.at, &saved);
            }
            *self.0.file.scrubbed.lock() = walk.at;
            Ok(walk.at.position - from.position)
        })
    }

    fn mark_if_due(&self, border: Mark, saved: &Saved) {
        let is_before = |mark: &Mark| mark.position <= border.position;
        let marks = [self.0.file.index.around(is_before)[0], saved.last(is_before)];
        let previous = marks.into_iter().flatten().map(|mark| mark.position).max();
        if border.is_due(previous.unwrap_or(0), self.0.index_interval) {
            self.0.file.index.add(border);
        }
    }
}
