//! A connection's two directions, and its two ends.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use carril_broker::Stream;
use carril_wire::NodeId;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep_until};

use super::{Fabric, Network};
use crate::trace;

/// One write in this many takes only a part of its bytes.
const SHORT_WRITE_ODDS: u32 = 20;

/// One direction. It lasts as long as its reader.
pub(super) struct Pipe {
    pub from: NodeId,
    pub to: NodeId,
    /// Each with the earliest time at which it arrives.
    segments: VecDeque<(Instant, Segment)>,
    held_until: Option<Instant>,
    /// Whether the reader will hear of it when the writer goes away.
    says_goodbye: bool,
    pub reader: Option<Waker>,
}

enum Segment {
    Data(Bytes),
    Finish,
    Reset,
}

/// Writes to the pipe `outgoing`, and reads from its twin.
pub(super) struct End {
    network: Network,
    outgoing: u64,
    arrival: Pin<Box<Sleep>>,
}

impl Pipe {
    pub fn new(from: NodeId, to: NodeId) -> Self {
        let segments = VecDeque::new();
        Self { from, to, segments, held_until: None, says_goodbye: true, reader: None }
    }

    pub fn reset(&mut self) {
        self.orphan();
        self.held_until = None;
        self.push(Instant::now(), Segment::Reset);
    }

    pub fn orphan(&mut self) {
        self.segments.clear();
        self.says_goodbye = false;
    }

    pub fn strand(&mut self, until: Instant) {
        (self.held_until, self.says_goodbye) = (Some(until), false);
    }

    fn push(&mut self, arrival: Instant, segment: Segment) {
        self.segments.push_back((arrival, segment));
        self.reader.take().into_iter().for_each(Waker::wake);
    }

    fn next_arrival(&self) -> Option<Instant> {
        self.segments.front().map(|(at, _)| self.held_until.map_or(*at, |held| held.max(*at)))
    }

    fn deliver(&mut self, buffer: &mut ReadBuf<'_>) -> io::Result<()> {
        match &mut self.segments[0].1 {
            Segment::Finish => {}
            Segment::Reset => return Err(ErrorKind::ConnectionReset.into()),
            Segment::Data(bytes) if bytes.len() > buffer.remaining() => {
                buffer.put_slice(&bytes.split_to(buffer.remaining()));
            }
            Segment::Data(bytes) => {
                buffer.put_slice(bytes);
                self.segments.pop_front();
            }
        }
        Ok(())
    }
}

impl Fabric {
    /// Bytes for an end that is gone are answered with a reset.
    fn send(&mut self, id: u64, segment: Segment) {
        let arrival = Instant::now() + self.delay();
        match self.pipes.get_mut(&id) {
            Some(pipe) => pipe.push(arrival, segment),
            None => self.with_pipe(id ^ 1, |back| back.push(arrival, Segment::Reset)),
        }
    }
}

impl End {
    pub fn new(network: Network, outgoing: u64) -> Self {
        Self { network, outgoing, arrival: Box::pin(sleep_until(Instant::now())) }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let mut fabric = self.network.0.lock();
        let unread = fabric.pipes.remove(&(self.outgoing ^ 1)).map(|pipe| pipe.segments.len());
        if fabric.pipes.get(&self.outgoing).is_some_and(|pipe| pipe.says_goodbye) {
            let goodbye = if unread > Some(0) { Segment::Reset } else { Segment::Finish };
            fabric.send(self.outgoing, goodbye);
        }
    }
}

impl Stream for End {
    fn adopt(self: Box<Self>) -> io::Result<Box<dyn Stream>> {
        Ok(self)
    }
}

impl AsyncRead for End {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { network, outgoing, arrival } = self.get_mut();
        let (mut fabric, id) = (network.0.lock(), *outgoing ^ 1);
        let is_carried = fabric.carries(fabric.pipes[&id].from, fabric.pipes[&id].to);
        let pipe = fabric.pipes.get_mut(&id).expect("a pipe lasts as long as its reader");
        pipe.reader = Some(context.waker().clone());
        let Some(due) = pipe.next_arrival().filter(|_| is_carried) else { return Poll::Pending };
        if due > Instant::now() {
            arrival.as_mut().reset(due);
            ready!(arrival.as_mut().poll(context));
        }
        Poll::Ready(pipe.deliver(buffer))
    }
}

impl AsyncWrite for End {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        let mut fabric = self.network.0.lock();
        if bytes.len() > 1 && fabric.rng.u32(..SHORT_WRITE_ODDS) == 0 {
            bytes.truncate(fabric.rng.usize(1..bytes.len()));
        }
        let written = bytes.len();
        if written > 0 {
            trace::absorb((self.outgoing, &bytes));
            fabric.send(self.outgoing, Segment::Data(bytes.into()));
        }
        Poll::Ready(Ok(written))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.network.0.lock().send(self.outgoing, Segment::Finish);
        Poll::Ready(Ok(()))
    }
}
