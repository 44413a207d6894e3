//! Zeros behind the last batch of a busy segment, which later batches overwrite.
//!
//! Linux sizes the page cache's units by the write that first touches them, and most of what it spends
//! on a small append, then and at writeback, is per unit. So one write in many reaches far ahead.

use std::ops::Range;

/// A padded file's size is a multiple of this, and less than this is padding.
const STEP_BYTES: usize = 256 << 10;
/// Smaller writes share a page anyway, and larger ones get large units by themselves.
const PADDED_WRITE_BYTES: Range<usize> = 2 << 10..STEP_BYTES / 2;

static ZEROS: [u8; STEP_BYTES] = [0; STEP_BYTES];

/// What to put behind a write that lengthens its file, which may grow to `limit`.
pub(crate) fn behind(write: &Range<usize>, limit: usize) -> &'static [u8] {
    let end = write.end.next_multiple_of(STEP_BYTES);
    let is_worthwhile = PADDED_WRITE_BYTES.contains(&write.len()) && end <= limit;
    &ZEROS[..if is_worthwhile { end - write.end } else { 0 }]
}

/// Whether padding could fill this end of a file.
pub(crate) fn fits(tail: &Range<usize>) -> bool {
    (1..STEP_BYTES).contains(&tail.len()) && tail.end.is_multiple_of(STEP_BYTES)
}

pub(crate) fn is_blank(bytes: &[u8]) -> bool {
    ZEROS.starts_with(bytes)
}
