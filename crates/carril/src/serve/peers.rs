//! TCP between nodes.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use carril_broker::{Broker, Network, Stream};
use carril_metadata::Address;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};

/// Keeps a lack of descriptors from becoming a busy loop.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub(super) struct Tcp;

struct Connection(TcpStream);

impl Network for Tcp {
    fn connect(
        &self,
        address: Address,
    ) -> Pin<Box<dyn Future<Output = io::Result<Box<dyn Stream>>> + Send>> {
        Box::pin(async move {
            Connection::wrap(TcpStream::connect((address.host, address.port)).await?)
        })
    }
}

/// Hands the connections that arrive on `sockets` to the broker.
pub(super) fn accept(sockets: Vec<std::net::TcpListener>, broker: &Arc<Broker>) -> io::Result<()> {
    for socket in sockets {
        tokio::spawn(keep_accepting(super::ports::register(socket)?, broker.clone()));
    }
    Ok(())
}

async fn keep_accepting(socket: TcpListener, broker: Arc<Broker>) {
    loop {
        match socket.accept().await.and_then(|(stream, from)| Ok((Connection::wrap(stream)?, from)))
        {
            Ok((stream, from)) => broker.serve_peer(stream, from.to_string()),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a peer connection");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

impl Connection {
    fn wrap(stream: TcpStream) -> io::Result<Box<dyn Stream>> {
        stream.set_nodelay(true)?;
        Ok(Box::new(Self(stream)))
    }
}

impl Stream for Connection {
    fn adopt(self: Box<Self>) -> io::Result<Box<dyn Stream>> {
        Ok(Box::new(Self(TcpStream::from_std(self.0.into_std()?)?)))
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
