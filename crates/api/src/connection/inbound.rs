//! Cuts a socket's bytes into request frames.
//!
//! Frames are served from the buffer that they were read into. Only the beginning of one that does
//! not fit there, or that arrived behind whole ones, is moved: at most one [`WINDOW_BYTES`].

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_util::future::{BoxFuture, FutureExt};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::fault::Fault;
use crate::memory::{Account, Buffer, Charge, Pool, SMALL_BYTES};

const PREFIX_BYTES: usize = size_of::<i32>();
/// An API key, a version, a correlation id and the length of a client id.
const MIN_REQUEST_BYTES: i32 = 10;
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
    max_request_bytes: usize,
    account: Arc<Account>,
    pool: Arc<Pool>,
}

impl Inbound {
    pub fn new(max_request_bytes: usize, account: Arc<Account>, pool: Arc<Pool>) -> Self {
        let (whole, is_whole_charged, filling, growth) = Default::default();
        Self { whole, is_whole_charged, filling, growth, max_request_bytes, account, pool }
    }

    /// The API key of the next frame, if all of the frame is here.
    pub fn next_key(&mut self) -> Result<Option<i16>, Fault> {
        if self.whole.is_empty() {
            self.seal()?;
        }
        Ok(self.whole.get(PREFIX_BYTES..).map(|mut request| request.get_i16()))
    }

    /// Takes the frame that [`Self::next_key`] has found, without its length.
    pub fn take_frame(&mut self) -> Bytes {
        let size = self.whole.get_u32() as usize;
        if size == self.whole.len() {
            std::mem::take(&mut self.whole)
        } else {
            self.whole.split_to(size)
        }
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
        stream: &mut TcpStream,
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
        pin!(stream.read_buf(&mut self.filling.room_until(end))).poll(cx)
    }

    /// Reads a little while no request can start, so that a client's leaving is noticed.
    pub fn poll_ahead(
        &mut self,
        cx: &mut Context,
        stream: &mut TcpStream,
    ) -> Poll<io::Result<usize>> {
        self.growth = None;
        let end = SMALL_BYTES.saturating_sub(self.whole.len());
        if self.filling.len() >= end {
            return Poll::Pending;
        }
        ready!(stream.poll_read_ready(cx))?;
        if self.filling.capacity() < end {
            self.filling.grow(end, None);
        }
        pin!(stream.read_buf(&mut self.filling.room_until(end))).poll(cx)
    }

    /// Lets go of large buffers that hold little, before the connection sleeps.
    pub fn settle(&mut self) {
        if self.is_whole_charged && self.whole.len() <= SMALL_BYTES {
            self.whole = Bytes::copy_from_slice(&self.whole);
            self.is_whole_charged = false;
        }
        let is_wasteful = self.filling.is_charged() && self.filling.len() < SMALL_BYTES;
        if is_wasteful || !self.has_begun_frame() {
            self.filling = Buffer::copy_of(self.filling.as_ref(), &self.account);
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
            if let Some(lent) = self.pool.lend(end, &self.account) {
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
        let growth =
            self.growth.get_or_insert_with(|| self.account.clone().draw(capacity, end).boxed());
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
        let lend =
            |size: usize| self.pool.lend(WINDOW_BYTES.max(size + PREFIX_BYTES), &self.account);
        match size.and_then(lend) {
            Some(lent) => lent.with(beginning),
            None => Buffer::copy_of(beginning, &self.account),
        }
    }

    fn begun_size(&self) -> usize {
        self.frame_size(self.filling.as_ref()).unwrap_or(PREFIX_BYTES)
    }

    /// The size of the frame that `bytes` begin with, as far as they tell.
    fn frame_size(&self, bytes: &[u8]) -> Result<usize, Fault> {
        let Some(prefix) = bytes.first_chunk() else { return Ok(PREFIX_BYTES) };
        let (size, limit) = match i32::from_be_bytes(*prefix) {
            size @ ..MIN_REQUEST_BYTES => return Err(Fault::TooShort(size)),
            size => (size as usize, self.max_request_bytes),
        };
        match prefix {
            _ if size <= limit => Ok(PREFIX_BYTES + size),
            [0x16, 0x03, ..] => Err(Fault::Tls),
            _ if HTTP_OPENINGS.contains(&prefix) => Err(Fault::Http),
            _ => Err(Fault::TooLong { size, limit }),
        }
    }
}
