//! One connection, with one request on it at a time.

use std::io::{self, ErrorKind};

use bytes::{Buf, Bytes};
use carril_metadata::Address;
use carril_tls::HandshakeError;
use carril_wire::{Askable, decode_reply};
use kafka_protocol::messages::RequestHeader;
use kafka_protocol::protocol::{Encodable, StrBytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Fault, Options, Tls, text};

/// Room for a batch of the size of the largest request that a broker takes by default.
const MAX_REPLY_BYTES: u32 = 128 << 20;
/// Memory for a longer reply is drawn as it arrives.
const TRUSTED_REPLY_BYTES: u32 = 1 << 20;

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

/// After a failed or abandoned call it must be dropped.
pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    client_id: StrBytes,
    calls: i32,
}

impl Connection {
    pub async fn open(address: &Address, options: &Options) -> Result<Self, Fault> {
        let socket = TcpStream::connect((address.host.as_str(), address.port)).await;
        let socket = socket.map_err(Fault::Unreachable)?;
        _ = socket.set_nodelay(true);
        let stream: Box<dyn Stream> = match &options.tls {
            None => Box::new(socket),
            Some(Tls { connector, server_name }) => {
                let name = server_name.as_ref().unwrap_or(&address.host);
                Box::new(connector.connect(name, socket).await.map_err(Fault::Handshake)?)
            }
        };
        Ok(Self { stream, client_id: text(&options.client_id), calls: 0 })
    }

    pub async fn call<R: Askable>(&mut self, request: &R) -> Result<R::Response, Fault> {
        self.calls = self.calls.wrapping_add(1);
        let frame = self.frame(request).ok_or(Fault::Garbled)?;
        self.stream.write_all(&frame).await.map_err(|cause| self.broken(cause))?;
        self.stream.flush().await.map_err(|cause| self.broken(cause))?;
        let mut reply = self.receive().await?;
        if reply.try_get_i32() != Ok(self.calls) {
            return Err(Fault::Garbled);
        }
        decode_reply::<R>(reply).map_err(|_| Fault::Garbled)
    }

    /// `None` if a string is too long for the protocol.
    fn frame<R: Askable>(&self, request: &R) -> Option<Vec<u8>> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(R::VERSION)
            .with_correlation_id(self.calls)
            .with_client_id(Some(self.client_id.clone()));
        let mut frame = vec![0; 4];
        header.encode(&mut frame, R::header_version(R::VERSION)).ok()?;
        request.encode(&mut frame, R::VERSION).ok()?;
        let size = i32::try_from(frame.len() - 4).ok()?;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        Some(frame)
    }

    async fn receive(&mut self) -> Result<Bytes, Fault> {
        let size = self.stream.read_u32().await.map_err(|cause| self.broken(cause))?;
        match size.to_be_bytes() {
            // The start of a TLS alert.
            [0x15, 0x03, ..] => return Err(Fault::WantsTls),
            _ if size > MAX_REPLY_BYTES => return Err(Fault::Garbled),
            _ => {}
        }
        let mut reply = Vec::with_capacity(size.min(TRUSTED_REPLY_BYTES) as usize);
        let read = (&mut self.stream).take(size.into()).read_to_end(&mut reply).await;
        match read.map_err(Fault::Lost)? {
            read if read < size as usize => Err(Fault::Lost(ErrorKind::UnexpectedEof.into())),
            _ => Ok(reply.into()),
        }
    }

    /// Under TLS 1.3, a refusal of our certificate comes in place of the first answer.
    fn broken(&self, cause: io::Error) -> Fault {
        match cause {
            cause if self.calls != 1 => Fault::Lost(cause),
            cause => match HandshakeError::from(cause) {
                HandshakeError::HungUp => Fault::Unwelcome,
                HandshakeError::Io(cause) => Fault::Lost(cause),
                refusal => Fault::Handshake(refusal),
            },
        }
    }
}
