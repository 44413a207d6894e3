//! Cuts a socket's bytes into request frames.
//!
//! Frames are served from the buffer that they were read into. Only the beginning of one that does
//! not fit there, or that arrived behind whole ones, is moved: at most one [`WINDOW_BYTES`].

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_util::future::{BoxFuture, FutureExt};

use super::transport::Transport;
use crate::fault::Fault;
use crate::memory::{Account, Buffer, Charge, Pool, SMALL_BYTES};
use crate::throttle::HEAD_BYTES;

const PREFIX_BYTES: usize = size_of::<i32>();
/// An API key, a version, a correlation id and the length of a client id.
pub(super) const MIN_REQUEST_BYTES: i32 = 10;
/// How much one read takes while no larger frame is known to be coming.
const WINDOW_BYTES: usize = 64 * 1024;
const HTTP_OPENINGS: [&[u8; PREFIX_BYTES]; 8] =
    [b"GET ", b"HEAD", b"POST", b"PUT ", b"DELE", b"OPTI", b"CONN", b"PRI "];

pub(super) struct Inbound {
    /// Whole frames, back to back.
    whole: Bytes,
    is_whole_charged: bool,
    /// What came after them.
    filling: Buffer,
    /// The wait for memory in which `filling` can grow.
    growth: Option<BoxFuture<'static, Charge>>,
    terms: Terms,
    /// The next frame may have to wait for a quota, so it is not read early.
    pub is_sparing: bool,
}

/// How large a frame may be, and whose memory it takes.
pub(super) struct Terms {
    pub min_bytes: i32,
    pub max_bytes: usize,
    /// The name of the setting behind `max_bytes`.
    pub setting: &'static str,
    pub account: Arc<Account>,
    pub pool: Option<Arc<Pool>>,
}

impl Inbound {
    pub fn new(terms: Terms) -> Self {
        let (whole, is_whole_charged, filling, growth) = Default::default();
        Self { whole, is_whole_charged, filling, growth, terms, is_sparing: false }
    }

    /// The terms hold from the next frame on, though it has arrived.
    pub fn set_terms(&mut self, terms: Terms) {
        (self.terms, self.growth) = (terms, None);
    }

    /// The next frame without its length, if all of it is here.
    pub fn next_frame(&mut self) -> Result<Option<&[u8]>, Fault> {
        if self.whole.is_empty() {
            self.seal()?;
        }
        Ok(self.whole.get(PREFIX_BYTES..self.frame_size(&self.whole)?))
    }

    /// Takes the frame that [`Self::next_frame`] has found, without its length.
    pub fn take_frame(&mut self) -> Bytes {
        let size = self.whole.get_u32() as usize;
        if size == self.whole.len() {
            std::mem::take(&mut self.whole)
        } else {
            self.whole.split_to(size)
        }
    }

    /// What has arrived of the next frame, from its length on, and perhaps of later ones.
    pub fn unserved(&self) -> &[u8] {
        if self.whole.is_empty() { self.filling.as_ref() } else { &self.whole }
    }

    pub fn has_frame(&self) -> bool {
        !self.whole.is_empty()
    }

    pub fn has_begun_frame(&self) -> bool {
        self.filling.len() > 0
    }

    /// Reads towards the next frame, when there is no whole one. Zero is the end of the stream.
    pub fn poll_fill(
        &mut self,
        cx: &mut Context,
        stream: &mut Transport,
    ) -> Poll<io::Result<usize>> {
        ready!(stream.poll_read_ready(cx))?;
        let frame = self.begun_size();
        // Reading into a full buffer would look like the end of the stream.
        if self.filling.len() >= frame {
            return Poll::Pending;
        }
        // Taking the next length along lets the next frame begin in a buffer that fits it.
        let end = if frame > WINDOW_BYTES { frame + PREFIX_BYTES } else { WINDOW_BYTES };
        if self.filling.capacity() < frame {
            ready!(self.poll_room(cx, end));
        }
        let end = if self.is_sparing { frame + PREFIX_BYTES } else { end };
        stream.poll_read(cx, &mut self.filling.room_until(end))
    }

    /// Reads a little while no request can start, so that a client's leaving is noticed.
    pub fn poll_ahead(
        &mut self,
        cx: &mut Context,
        stream: &mut Transport,
    ) -> Poll<io::Result<usize>> {
        self.growth = None;
        let most = if self.is_sparing { HEAD_BYTES } else { SMALL_BYTES };
        let end = most.saturating_sub(self.whole.len());
        if self.filling.len() >= end {
            return Poll::Pending;
        }
        ready!(stream.poll_read_ready(cx))?;
        if self.filling.capacity() < end {
            self.filling.grow(end, None);
        }
        stream.poll_read(cx, &mut self.filling.room_until(end))
    }

    /// Lets go of large buffers that hold little, before the connection sleeps.
    pub fn settle(&mut self) {
        if self.is_whole_charged && self.whole.len() <= SMALL_BYTES {
            self.whole = Bytes::copy_from_slice(&self.whole);
            self.is_whole_charged = false;
        }
        let is_wasteful = self.filling.is_charged() && self.filling.len() < SMALL_BYTES;
        if is_wasteful || !self.has_begun_frame() {
            self.filling = Buffer::copy_of(self.filling.as_ref(), &self.terms.account);
        }
    }

    /// Gives up waiting for memory, because nothing more will be read.
    pub fn stop(&mut self) {
        self.growth = None;
    }

    pub fn discard(&mut self) {
        (self.whole, self.filling) = Default::default();
    }

    /// Without a buffer from the pool, memory is drawn in step with the bytes that have arrived.
    fn poll_room(&mut self, cx: &mut Context, end: usize) -> Poll<()> {
        let capacity = (2 * self.filling.len()).max(SMALL_BYTES).min(end);
        if self.growth.is_none() {
            if let Some(lent) = self.lend(end) {
                self.filling = lent.with(self.filling.as_ref());
                return Poll::Ready(());
            }
            if self.filling.len() < self.filling.capacity() {
                return Poll::Ready(());
            }
            if self.filling.len() < SMALL_BYTES {
                self.filling.grow(SMALL_BYTES, None);
                return Poll::Ready(());
            }
        }
        let growth = self
            .growth
            .get_or_insert_with(|| self.terms.account.clone().draw(capacity, end).boxed());
        let charge = ready!(growth.poll_unpin(cx));
        self.growth = None;
        self.filling.grow(capacity, Some(charge));
        Poll::Ready(())
    }

    /// Moves the whole frames of `filling` to `whole`.
    fn seal(&mut self) -> Result<(), Fault> {
        let bytes = self.filling.as_ref();
        self.frame_size(bytes)?;
        let mut rest = bytes;
        while let Some(after) = self.frame_size(rest).ok().and_then(|size| rest.get(size..)) {
            rest = after;
        }
        let end = bytes.len() - rest.len();
        if end > 0 {
            let next = self.buffer_for(rest);
            self.is_whole_charged = self.filling.is_charged();
            self.whole = Bytes::from_owner(std::mem::replace(&mut self.filling, next));
            self.whole.truncate(end);
        }
        Ok(())
    }

    fn buffer_for(&self, beginning: &[u8]) -> Buffer {
        let size = self.frame_size(beginning).ok().filter(|_| beginning.len() > PREFIX_BYTES);
        match size.and_then(|size| self.lend(WINDOW_BYTES.max(size + PREFIX_BYTES))) {
            Some(lent) => lent.with(beginning),
            None => Buffer::copy_of(beginning, &self.terms.account),
        }
    }

    fn lend(&self, size: usize) -> Option<Buffer> {
        self.terms.pool.as_ref()?.lend(size, &self.terms.account)
    }

    fn begun_size(&self) -> usize {
        self.frame_size(self.filling.as_ref()).unwrap_or(PREFIX_BYTES)
    }

    /// The size of the frame that `bytes` begin with, as far as they tell.
    fn frame_size(&self, bytes: &[u8]) -> Result<usize, Fault> {
        let Some(prefix) = bytes.first_chunk() else { return Ok(PREFIX_BYTES) };
        let (size, limit) = match i32::from_be_bytes(*prefix) {
            size if size < self.terms.min_bytes => return Err(Fault::TooShort(size)),
            size => (size as usize, self.terms.max_bytes),
        };
        match prefix {
            _ if size <= limit => Ok(PREFIX_BYTES + size),
            [0x16, 0x03, ..] => Err(Fault::Tls),
            _ if HTTP_OPENINGS.contains(&prefix) => Err(Fault::Http),
            _ => Err(Fault::TooLong { size, setting: self.terms.setting, limit }),
        }
    }
}
