//! The buffer handed to the encoder: it recognises a payload by its address and skips the copy.

use std::ops::Range;

use bytes::buf::UninitSlice;
use bytes::{BufMut, Bytes};
use kafka_protocol::protocol::buf::ByteBufMut;

use super::{Outgoing, Splice};

/// Below this, a copy is cheaper than two more slices in a vectored write.
const MIN_SPLICED_BYTES: usize = 2048;

pub(super) struct Splicer<'a> {
    queue: &'a mut Outgoing,
    payloads: &'a [Bytes],
    /// Where the search for the next payload starts.
    next: usize,
}

impl<'a> Splicer<'a> {
    pub(super) fn new(queue: &'a mut Outgoing, payloads: &'a [Bytes]) -> Self {
        Self { queue, payloads, next: 0 }
    }

    fn put_large(&mut self, bytes: &[u8]) {
        let mut candidates = (self.next..self.payloads.len()).chain(0..self.next);
        let Some(found) = candidates.find(|&index| std::ptr::eq(&*self.payloads[index], bytes))
        else {
            return self.queue.encoded.extend_from_slice(bytes);
        };
        let splice = Splice { at: self.queue.encoded.len(), payload: self.payloads[found].clone() };
        self.queue.splices.push_back(splice);
        self.next = found + 1;
    }
}

// SAFETY: the three methods that deal in uninitialised memory are those of one `Vec<u8>`.
#[expect(unsafe_code, reason = "`BufMut` is an unsafe trait")]
unsafe impl BufMut for Splicer<'_> {
    fn remaining_mut(&self) -> usize {
        self.queue.encoded.remaining_mut()
    }

    fn chunk_mut(&mut self) -> &mut UninitSlice {
        self.queue.encoded.chunk_mut()
    }

    unsafe fn advance_mut(&mut self, count: usize) {
        // SAFETY: the caller has initialised `count` bytes of this vector's `chunk_mut`.
        unsafe { self.queue.encoded.advance_mut(count) }
    }

    #[inline]
    fn put_slice(&mut self, bytes: &[u8]) {
        if bytes.len() < MIN_SPLICED_BYTES {
            self.queue.encoded.extend_from_slice(bytes);
        } else {
            self.put_large(bytes);
        }
    }
}

/// Positions leave out spliced payloads. No response's encoder depends on them.
impl ByteBufMut for Splicer<'_> {
    fn offset(&self) -> usize {
        self.queue.encoded.offset()
    }

    fn seek(&mut self, offset: usize) {
        self.queue.encoded.seek(offset);
    }

    fn range(&mut self, range: Range<usize>) -> &mut [u8] {
        self.queue.encoded.range(range)
    }
}
