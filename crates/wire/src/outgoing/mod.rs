//! The replies that a connection has yet to send, laid out for one vectored write.

mod splicer;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, BufMut, Bytes};
use kafka_protocol::messages::ResponseHeader;
use kafka_protocol::protocol::Encodable;

use splicer::Splicer;

/// The largest buffer that an idle connection keeps.
const MAX_RETAINED_BYTES: usize = 32 * 1024;
/// The most room for splices that an idle connection keeps.
const MAX_RETAINED_SPLICES: usize = 64;
const LENGTH_PREFIX_LEN: usize = size_of::<i32>();

/// A reply that does not fit its version or a frame.
#[derive(Debug, thiserror::Error)]
#[error("cannot encode the reply: {0}")]
pub struct Unencodable(String);

/// A queue of reply frames. Write it out as a [`Buf`], and bound it by [`Buf::remaining`].
#[derive(Debug, Default)]
pub struct Outgoing {
    /// The frames without their spliced payloads.
    encoded: Vec<u8>,
    /// How much of `encoded` has been sent.
    sent: usize,
    /// In order, and none of them empty.
    splices: VecDeque<Splice>,
    remaining: usize,
}

/// A payload that goes out just before `encoded[at]`.
#[derive(Debug)]
struct Splice {
    at: usize,
    payload: Bytes,
}

impl Outgoing {
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues a reply. After an error the queue is as it was.
    pub fn push(
        &mut self,
        correlation_id: i32,
        header_version: i16,
        response: &impl Encodable,
        version: i16,
    ) -> Result<(), Unencodable> {
        self.push_with_payloads(correlation_id, header_version, response, version, &[])
    }

    /// Like [`Self::push`], but keeps a reference to large payloads instead of a copy.
    ///
    /// `payloads` are clones of byte fields of `response`, best in the order that it holds them.
    pub fn push_with_payloads(
        &mut self,
        correlation_id: i32,
        header_version: i16,
        response: &impl Encodable,
        version: i16,
        payloads: &[Bytes],
    ) -> Result<(), Unencodable> {
        let header = ResponseHeader::default().with_correlation_id(correlation_id);
        self.frame(payloads, |splicer| {
            let encoded = header.encode(splicer, header_version);
            encoded
                .and_then(|()| response.encode(splicer, version))
                .map_err(|why| Unencodable(why.to_string()))
        })
    }

    /// Queues bytes with only their length before them, as SASL's were before it had an API.
    pub fn push_bare(&mut self, bytes: &[u8]) -> Result<(), Unencodable> {
        self.frame(&[], |splicer| {
            splicer.put_slice(bytes);
            Ok(())
        })
    }

    fn frame(
        &mut self,
        payloads: &[Bytes],
        encode: impl FnOnce(&mut Splicer<'_>) -> Result<(), Unencodable>,
    ) -> Result<(), Unencodable> {
        self.drop_sent();
        let (start, first_splice) = (self.encoded.len(), self.splices.len());
        self.encoded.extend([0; LENGTH_PREFIX_LEN]);
        encode(&mut Splicer::new(self, payloads))
            .and_then(|()| self.close_frame(start, first_splice))
            .inspect_err(|_| {
                self.encoded.truncate(start);
                self.splices.truncate(first_splice);
            })
    }

    fn close_frame(&mut self, start: usize, first_splice: usize) -> Result<(), Unencodable> {
        let spliced = self.splices.range(first_splice..).map(|splice| splice.payload.len());
        let size = self.encoded.len() - start + spliced.sum::<usize>();
        let length = i32::try_from(size - LENGTH_PREFIX_LEN)
            .map_err(|_| Unencodable(format!("{size} bytes do not fit in a frame")))?;
        self.encoded[start..][..LENGTH_PREFIX_LEN].copy_from_slice(&length.to_be_bytes());
        self.remaining += size;
        Ok(())
    }

    /// Keeps the buffer from growing on a connection that never quite catches up.
    fn drop_sent(&mut self) {
        if self.sent > self.encoded.len() / 2 {
            self.encoded.drain(..self.sent);
            self.splices.iter_mut().for_each(|splice| splice.at -= self.sent);
            self.sent = 0;
        }
    }

    /// What is left to send, in order.
    fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let splices = self.splices.iter().map(|splice| (splice.at, &splice.payload[..]));
        let mut from = self.sent;
        splices
            .chain([(self.encoded.len(), &[][..])])
            .flat_map(move |(at, payload)| {
                [&self.encoded[std::mem::replace(&mut from, at)..at], payload]
            })
            .filter(|chunk| !chunk.is_empty())
    }

    /// Advances by at most one chunk, and returns how far.
    fn advance_chunk(&mut self, count: usize) -> usize {
        let step = count.min(self.chunk().len());
        match self.splices.front_mut().filter(|splice| splice.at == self.sent) {
            Some(splice) if step < splice.payload.len() => splice.payload.advance(step),
            Some(_) => drop(self.splices.pop_front()),
            None => self.sent += step,
        }
        step
    }

    fn recycle(&mut self) {
        self.sent = 0;
        self.encoded.clear();
        self.encoded.shrink_to(MAX_RETAINED_BYTES);
        self.splices.clear();
        self.splices.shrink_to(MAX_RETAINED_SPLICES);
    }
}

impl Buf for Outgoing {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        self.chunks().next().unwrap_or_default()
    }

    fn chunks_vectored<'a>(&'a self, slots: &mut [IoSlice<'a>]) -> usize {
        let mut filled = 0;
        for (slot, chunk) in slots.iter_mut().zip(self.chunks()) {
            *slot = IoSlice::new(chunk);
            filled += 1;
        }
        filled
    }

    fn advance(&mut self, mut count: usize) {
        self.remaining = self.remaining.checked_sub(count).expect("no more is sent than is queued");
        if self.remaining == 0 {
            return self.recycle();
        }
        while count > 0 {
            count -= self.advance_chunk(count);
        }
    }
}
