//! Hands queued replies to the socket: small pieces gathered, large runs of records by reference.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Buf;
use carril_disk::Origin;
use carril_wire::Outgoing;
use tokio::io::{AsyncWrite, Interest};
use tokio::net::TcpStream;

/// The most pieces in one vectored write.
const MAX_WRITE_SLICES: usize = 256;
/// Below this, copying records costs less than a call of their own.
const MIN_REFERENCED_BYTES: usize = 128 * 1024;

/// Makes one write from the front of `outgoing`.
pub(super) fn poll_send(
    stream: &mut TcpStream,
    cx: &mut Context,
    outgoing: &Outgoing,
) -> Poll<io::Result<usize>> {
    let wanted = outgoing.remaining().min(carril_bulk::piece());
    let first = &outgoing.chunk()[..wanted.min(outgoing.chunk().len())];
    if let Some(origin) = origin_of(first) {
        // Not every file system can do it. If the socket is at fault, a plain write fails too.
        if let Ok(count @ 1..) = ready!(poll_send_file(stream, cx, &origin)) {
            return Poll::Ready(Ok(count));
        }
    }
    if first.len() == wanted {
        return Pin::new(stream).poll_write(cx, first);
    }
    let mut slices = [IoSlice::new(&[]); MAX_WRITE_SLICES];
    let count = outgoing.chunks_vectored(&mut slices);
    let count = carril_bulk::slices_in_piece(&slices[..count]).max(1);
    let copied = slices[1..count].iter().take_while(|slice| origin_of(slice).is_none()).count();
    Pin::new(stream).poll_write_vectored(cx, &slices[..=copied])
}

fn origin_of(bytes: &[u8]) -> Option<Origin> {
    (bytes.len() >= MIN_REFERENCED_BYTES).then(|| Origin::of(bytes))?
}

fn poll_send_file(
    stream: &TcpStream,
    cx: &mut Context,
    origin: &Origin,
) -> Poll<io::Result<usize>> {
    loop {
        ready!(stream.poll_write_ready(cx))?;
        match stream.try_io(Interest::WRITABLE, || origin.send(stream.as_fd())) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            sent => return Poll::Ready(sent),
        }
    }
}
