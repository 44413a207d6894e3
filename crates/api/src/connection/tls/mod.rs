//! TLS on a client's socket, in large reads and writes.
//!
//! Records pass through one buffer that all of a thread's connections share. A connection keeps
//! only what is left over: part of a record that it read, and the rest of one write.

mod sealing;

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, BytesMut};
use carril_wire::Outgoing;
use rustls::server::{ServerConnectionData, UnbufferedServerConnection};
use rustls::unbuffered::{ConnectionState, EncodeError, EncodeTlsData, UnbufferedStatus};
use rustls::{CommonState, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// The most plaintext in one record.
const RECORD_BYTES: usize = 16 * 1024;
/// The most that one read takes.
const SCRATCH_BYTES: usize = 256 * 1024;
/// The most that waits for the rest of a record or of a handshake message, which has up to 64 KiB.
const MAX_INCOMPLETE_BYTES: usize = 80 * 1024;

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; SCRATCH_BYTES]);
}

/// A violation of the protocol is an [`io::Error`] around a [`rustls::Error`].
pub(super) struct TlsStream {
    socket: TcpStream,
    session: UnbufferedServerConnection,
    /// Received, but not enough for rustls to go on.
    incomplete: Vec<u8>,
    /// Decrypted, but more than the reader had room for.
    unread: BytesMut,
    /// Encrypted, but more than the socket had room for.
    unsent: BytesMut,
    /// The plaintext that counts as sent once `unsent` has left.
    covered: usize,
    flow: Flow,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Open,
    /// The client sends no more, but may still read.
    Ended,
    Broken,
}

impl TlsStream {
    pub async fn accept(socket: TcpStream, config: Arc<ServerConfig>) -> io::Result<Box<Self>> {
        let session = UnbufferedServerConnection::new(config).map_err(violation)?;
        let (incomplete, unread, unsent, covered) = Default::default();
        let mut stream = Box::new(Self {
            socket,
            session,
            incomplete,
            unread,
            unsent,
            covered,
            flow: Flow::Open,
        });
        poll_fn(|cx| stream.poll_handshake(cx)).await?;
        Ok(stream)
    }

    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    pub fn session(&self) -> &CommonState {
        &self.session
    }

    pub fn poll_read_ready(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && self.flow == Flow::Open {
            self.socket.poll_read_ready(cx)
        } else {
            Poll::Ready(Ok(()))
        }
    }

    /// A stream that ends without notice is no error, since every frame states its length.
    pub fn poll_read(
        &mut self,
        cx: &mut Context,
        room: &mut impl BufMut,
    ) -> Poll<io::Result<usize>> {
        let space = room.remaining_mut();
        let kept = self.unread.len().min(space);
        room.put_slice(&self.unread[..kept]);
        consume(&mut self.unread, kept);
        while room.remaining_mut() == space && self.flow == Flow::Open {
            ready!(self.poll_receive(cx, room))?;
        }
        Poll::Ready(Ok(space - room.remaining_mut()))
    }

    /// Bytes count only once the socket has all of their records, so nothing is left to flush.
    pub fn poll_send(&mut self, cx: &mut Context, outgoing: &Outgoing) -> Poll<io::Result<usize>> {
        if self.covered == 0 {
            ready!(self.poll_flush(cx))?;
            ready!(self.socket.poll_write_ready(cx))?;
            SCRATCH.with_borrow_mut(|scratch| self.begin_write(cx, outgoing, scratch))?;
        }
        ready!(self.poll_flush(cx))?;
        Poll::Ready(Ok(std::mem::take(&mut self.covered)))
    }

    fn poll_handshake(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        loop {
            ready!(self.poll_flush(cx))?;
            if !self.session.is_handshaking() {
                return Poll::Ready(Ok(()));
            }
            if self.flow != Flow::Open {
                return Poll::Ready(Err(ErrorKind::UnexpectedEof.into()));
            }
            ready!(self.poll_receive(cx, &mut [0_u8; 0].as_mut_slice()))?;
        }
    }

    /// Makes one read, of up to a record more than `room` takes, and decrypts all that it can.
    fn poll_receive(&mut self, cx: &mut Context, room: &mut impl BufMut) -> Poll<io::Result<()>> {
        SCRATCH.with_borrow_mut(|scratch| {
            let start = self.incomplete.len();
            let end = (room.remaining_mut().max(start) + RECORD_BYTES).min(SCRATCH_BYTES);
            let mut read = ReadBuf::new(&mut scratch[start..end]);
            ready!(Pin::new(&mut self.socket).poll_read(cx, &mut read))?;
            let end = start + read.filled().len();
            if end == start {
                self.flow = Flow::Ended;
                return Poll::Ready(Ok(()));
            }
            scratch[..start].copy_from_slice(&self.incomplete);
            let opened = self.open(&mut scratch[..end], room);
            if opened.is_err() {
                self.break_off();
            }
            if self.covered == 0 {
                // What rustls has to say by itself leaves now, or else with the next reply.
                _ = self.poll_flush(cx);
            }
            Poll::Ready(opened.map_err(violation))
        })
    }

    fn open(&mut self, mut input: &mut [u8], room: &mut impl BufMut) -> Result<(), rustls::Error> {
        loop {
            let UnbufferedStatus { mut discard, state } = self.session.process_tls_records(input);
            let mut is_done = false;
            match state? {
                ConnectionState::ReadTraffic(mut traffic) => {
                    while let Some(record) = traffic.next_record().transpose()? {
                        let fitting = record.payload.len().min(room.remaining_mut());
                        room.put_slice(&record.payload[..fitting]);
                        self.unread.extend_from_slice(&record.payload[fitting..]);
                        discard += record.discard;
                    }
                }
                ConnectionState::EncodeTlsData(data) => encode(data, &mut self.unsent),
                ConnectionState::TransmitTlsData(data) => data.done(),
                ConnectionState::PeerClosed => self.flow = Flow::Ended,
                _ => is_done = true,
            }
            input = &mut input[discard..];
            if is_done {
                return self.keep(input);
            }
        }
    }

    fn keep(&mut self, incomplete: &[u8]) -> Result<(), rustls::Error> {
        if incomplete.len() > MAX_INCOMPLETE_BYTES && self.flow == Flow::Open {
            return Err(rustls::InvalidMessage::HandshakePayloadTooLarge.into());
        }
        self.incomplete = incomplete[..incomplete.len().min(MAX_INCOMPLETE_BYTES)].to_vec();
        Ok(())
    }

    /// Queues the alert that tells the client why. Nothing else is asked of rustls from now on.
    fn break_off(&mut self) {
        self.flow = Flow::Broken;
        while self.session.wants_write()
            && let Ok(ConnectionState::EncodeTlsData(data)) =
                self.session.process_tls_records(&mut []).state
        {
            encode(data, &mut self.unsent);
        }
    }

    fn begin_write(
        &mut self,
        cx: &mut Context,
        outgoing: &Outgoing,
        scratch: &mut [u8],
    ) -> io::Result<()> {
        let (covered, records) = sealing::seal(self.writer()?, outgoing, scratch)?;
        let sent = match Pin::new(&mut self.socket).poll_write(cx, records)? {
            Poll::Ready(count) => count,
            Poll::Pending => 0,
        };
        self.unsent.extend_from_slice(&records[sent..]);
        self.covered = covered;
        Ok(())
    }

    fn writer(&mut self) -> io::Result<sealing::Writer<'_>> {
        let is_sound = self.flow != Flow::Broken;
        // rustls remembers places in what it has seen of a handshake message.
        match is_sound.then(|| self.session.process_tls_records(&mut self.incomplete).state) {
            Some(Ok(ConnectionState::WriteTraffic(writer))) => Ok(writer),
            _ => Err(ErrorKind::BrokenPipe.into()),
        }
    }

    fn poll_flush(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(cx, &self.unsent))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                count => consume(&mut self.unsent, count),
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// Tells the client that the end is meant, if the socket takes that at once.
impl Drop for TlsStream {
    fn drop(&mut self) {
        let mut notice = [0; 128];
        if self.unsent.is_empty()
            && let Ok(mut writer) = self.writer()
            && let Ok(length) = writer.queue_close_notify(&mut notice)
        {
            _ = self.socket.try_write(&notice[..length]);
        }
    }
}

fn encode(mut data: EncodeTlsData<'_, ServerConnectionData>, out: &mut BytesMut) {
    let start = out.len();
    while let Err(EncodeError::InsufficientSize(lack)) = data.encode(&mut out[start..]) {
        out.resize(start + lack.required_size, 0);
    }
}

/// Advances, and frees the memory with the last byte.
fn consume(bytes: &mut BytesMut, count: usize) {
    bytes.advance(count);
    if bytes.is_empty() {
        *bytes = BytesMut::new();
    }
}

fn violation(error: rustls::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error)
}
