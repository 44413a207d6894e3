//! Zeros behind the last batch of a busy segment, which later batches overwrite.
//!
//! Linux sizes the page cache's units by the write that first touches them, and most of what it spends
//! on a small append, then and at writeback, is per unit. So one write in many reaches far ahead.

use std::ops::Range;

/// A padded file's size is a multiple of this.
const MIN_STEP_BYTES: usize = 64 << 10;
/// Less than this is padding.
const MAX_STEP_BYTES: usize = 256 << 10;
/// Each write on ext4 visits every block of its unit, so a unit should not hold many more writes than this.
const WRITES_PER_STEP: usize = 8;
/// Smaller writes share a page anyway, and larger ones get large units by themselves.
const PADDED_WRITE_BYTES: Range<usize> = 2 << 10..MAX_STEP_BYTES / 2;

static ZEROS: [u8; MAX_STEP_BYTES] = [0; MAX_STEP_BYTES];

/// What to put behind a write that lengthens its file, which may grow to `limit`.
pub(crate) fn behind(write: &Range<usize>, limit: usize) -> &'static [u8] {
    let step = (WRITES_PER_STEP * write.len()).clamp(MIN_STEP_BYTES, MAX_STEP_BYTES);
    let end = write.end.next_multiple_of(step.next_power_of_two());
    let is_worthwhile = PADDED_WRITE_BYTES.contains(&write.len()) && end <= limit;
    &ZEROS[..if is_worthwhile { end - write.end } else { 0 }]
}

/// Whether padding could fill this end of a file.
pub(crate) fn fits(tail: &Range<usize>) -> bool {
    (1..MAX_STEP_BYTES).contains(&tail.len()) && tail.end.is_multiple_of(MIN_STEP_BYTES)
}

pub(crate) fn is_blank(bytes: &[u8]) -> bool {
    ZEROS.starts_with(bytes)
}
