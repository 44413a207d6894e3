//! Bounded, streaming decompression into a buffer that each thread reuses.
//!
//! The buffer holds the piece being inflated and the record that it ends in, never the whole batch,
//! unless the format makes the whole batch one piece.

mod gzip;
mod lz4;
mod snappy;
mod zstd;

use std::cell::Cell;

use super::{Compression, Invalid};

/// How much a streaming format inflates at a time: little enough to be read back from the cache.
const PIECE_BYTES: usize = 64 * 1024;
/// The largest buffer that a thread keeps between batches.
const MAX_RETAINED_BYTES: usize = 2 * 1024 * 1024;

/// Takes the whole records off the front of what has been inflated, and says how many bytes.
type Consumer<'a> = &'a mut dyn FnMut(&[u8]) -> Result<usize, Stop>;

/// Where a batch comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// It must be readable by every consumer.
    Producer,
    /// It is read if that is possible at all, since an earlier release may have admitted it.
    Log,
}

/// Why a walk ended early.
pub(super) enum Stop {
    /// The visitor has seen enough.
    Satisfied,
    Invalid(Invalid),
}

impl From<Invalid> for Stop {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

thread_local! {
    // Taken out while in use, so that a visitor may walk another batch.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Feeds `consume` what `input` inflates to, and returns how many bytes it left unconsumed.
pub(super) fn inflate(
    codec: Compression,
    input: &[u8],
    source: Source,
    limit: usize,
    consume: Consumer<'_>,
) -> Result<usize, Stop> {
    let buffer = BUFFER.take();
    let mut output = Output { buffer, start: 0, end: 0, total: 0, source, limit, consume };
    let outcome = match codec {
        Compression::None => output.copy(input),
        Compression::Gzip => gzip::inflate(input, &mut output),
        Compression::Snappy => snappy::inflate(input, &mut output),
        Compression::Lz4 => lz4::inflate(input, &mut output),
        Compression::Zstd => zstd::inflate(input, &mut output),
    };
    if output.buffer.capacity() <= MAX_RETAINED_BYTES {
        BUFFER.set(output.buffer);
    }
    outcome.map(|()| output.end - output.start)
}

/// Where a decompressor writes: it asks for `room`, fills some and `commit`s that.
struct Output<'a> {
    buffer: Vec<u8>,
    /// `start..end` is inflated but not consumed.
    start: usize,
    end: usize,
    total: usize,
    source: Source,
    limit: usize,
    consume: Consumer<'a>,
}

impl Output<'_> {
    /// How many more bytes the batch may inflate to.
    fn allowance(&self) -> usize {
        self.limit - self.total
    }

    /// Fails if `size` more bytes would break the limit.
    fn admit(&self, size: usize) -> Result<(), Invalid> {
        if size <= self.allowance() {
            Ok(())
        } else {
            Err(Invalid::Inflation { limit: self.limit })
        }
    }

    /// The `size` free bytes that follow the latest output.
    fn room(&mut self, size: usize) -> &mut [u8] {
        if self.buffer.len() - self.end < size {
            self.make_room(size);
        }
        &mut self.buffer[self.end..][..size]
    }

    fn make_room(&mut self, size: usize) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.buffer.resize((self.end + size).max(self.buffer.len()), 0);
    }

    /// Hands on the first `size` bytes of the room, and returns them.
    fn commit(&mut self, size: usize) -> Result<&[u8], Stop> {
        self.admit(size)?;
        self.total += size;
        self.end += size;
        self.start += (self.consume)(&self.buffer[self.start..self.end])?;
        Ok(&self.buffer[self.end - size..self.end])
    }

    /// Hands on bytes that were stored as they are.
    fn copy(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        self.admit(bytes.len())?;
        self.room(bytes.len()).copy_from_slice(bytes);
        self.commit(bytes.len()).map(drop)
    }
}

/// Takes `N` bytes off the front of `input`.
fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}
