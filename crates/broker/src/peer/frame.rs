//! Frames between peers: two 32-bit lengths, a postcard head, and a payload that is never copied.

use std::io::{self, ErrorKind, IoSlice};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const PREFIX_LEN: usize = 8;
const MIN_READ: usize = 16 << 10;
/// Memory is taken in steps of this size as bytes arrive, whatever length a frame announces.
const MAX_GROWTH: usize = 8 << 20;

/// Reads one connection's frames.
#[derive(Default)]
pub(crate) struct FrameReader {
    buffer: BytesMut,
}

impl FrameReader {
    /// The next frame, of at most `limit` bytes. Cancelling loses nothing.
    pub async fn read<T: DeserializeOwned>(
        &mut self,
        stream: &mut (impl AsyncRead + Unpin),
        limit: usize,
    ) -> io::Result<(T, Bytes)> {
        self.fill(stream, PREFIX_LEN).await?;
        let mut prefix = &self.buffer[..PREFIX_LEN];
        let (head_len, payload_len) = (prefix.get_u32() as usize, prefix.get_u32() as usize);
        let size = head_len.saturating_add(payload_len);
        if size > limit {
            return Err(invalid(format!("a frame of {size} bytes exceeds the limit of {limit}")));
        }
        self.fill(stream, PREFIX_LEN + size).await?;
        let head = decode(&self.buffer[PREFIX_LEN..][..head_len])?;
        self.buffer.advance(PREFIX_LEN + head_len);
        let payload = self.buffer.split_to(payload_len).freeze();
        if size > MAX_GROWTH {
            self.shrink();
        }
        Ok((head, payload))
    }

    /// Lets go of the room that earlier frames needed.
    pub fn shrink(&mut self) {
        self.buffer = BytesMut::from(&self.buffer[..]);
    }

    async fn fill(&mut self, stream: &mut (impl AsyncRead + Unpin), len: usize) -> io::Result<()> {
        while self.buffer.len() < len {
            self.buffer.reserve((len - self.buffer.len()).clamp(MIN_READ, MAX_GROWTH));
            let count =
                stream.read_buf(&mut (&mut self.buffer).limit(carril_bulk::piece())).await?;
            if count == 0 {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"));
            }
            carril_bulk::count(count);
        }
        Ok(())
    }
}

/// Sends `head` and the parts of a payload in one vectored write, unless it is bulk work. TLS may hold
/// some back until the flush.
pub(crate) async fn write_frame(
    stream: &mut (impl AsyncWrite + Unpin),
    head: &impl Serialize,
    payload: &[Bytes],
) -> io::Result<()> {
    let mut front = Vec::with_capacity(256);
    front.resize(PREFIX_LEN, 0);
    let mut front = postcard::to_extend(head, front).map_err(invalid)?;
    let lengths = [front.len() - PREFIX_LEN, payload.iter().map(Bytes::len).sum()];
    for (field, length) in front.chunks_mut(4).zip(lengths) {
        field.copy_from_slice(&u32::try_from(length).map_err(invalid)?.to_be_bytes());
    }
    let parts = std::iter::once(&front[..]).chain(payload.iter().map(Bytes::as_ref));
    let mut slices: Vec<_> = parts.map(IoSlice::new).collect();
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        let written = match carril_bulk::slices_in_piece(rest) {
            0 => stream.write(&rest[0][..rest[0].len().min(carril_bulk::piece())]).await?,
            whole => stream.write_vectored(&rest[..whole]).await?,
        };
        if written == 0 {
            return Err(ErrorKind::WriteZero.into());
        }
        IoSlice::advance_slices(&mut rest, written);
        carril_bulk::count(written);
    }
    stream.flush().await
}

pub(crate) fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_stdvec(value).expect("peer messages always encode").into()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| invalid(format!("a malformed message: {error}")))
}

pub(crate) fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}
