//! A connection's socket, with or without TLS.

use std::io;
use std::pin::pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use carril_wire::Outgoing;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::outbound;
use super::tls::TlsStream;

pub(super) enum Transport {
    Plain(TcpStream),
    Tls(Box<TlsStream>),
}

impl Transport {
    /// Limits what the kernel queues beyond the client's window. `None` leaves that to the system.
    pub fn limit_unsent(&self, bytes: Option<u32>) {
        let socket = match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream.socket(),
        };
        // Only Linux has it, and a connection works without.
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(socket).set_tcp_notsent_lowat(bytes.unwrap_or(0));
        #[cfg(not(target_os = "linux"))]
        let _ = (socket, bytes);
    }

    pub fn poll_read_ready(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        match self {
            Self::Plain(socket) => socket.poll_read_ready(cx),
            Self::Tls(stream) => stream.poll_read_ready(cx),
        }
    }

    /// Appends to `room`, which is not full. Zero is the end of the stream.
    pub fn poll_read(
        &mut self,
        cx: &mut Context,
        room: &mut impl BufMut,
    ) -> Poll<io::Result<usize>> {
        match self {
            Self::Plain(socket) => pin!(socket.read_buf(room)).poll(cx),
            Self::Tls(stream) => stream.poll_read(cx, room),
        }
    }

    /// Tells how many bytes from the front of `outgoing` the socket has taken.
    pub fn poll_send(&mut self, cx: &mut Context, outgoing: &Outgoing) -> Poll<io::Result<usize>> {
        match self {
            Self::Plain(socket) => outbound::poll_send(socket, cx, outgoing),
            Self::Tls(stream) => stream.poll_send(cx, outgoing),
        }
    }
}
