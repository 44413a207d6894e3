//! Stands between a client's bytes and `kafka-protocol`, which allocates whatever a count asks for.
//!
//! [`inspect`] walks a request along its shape without allocating, and holds every count to the
//! bytes that are left and to a budget. Only then does the decoder see it.

mod head;
pub(crate) mod reader;
mod replies;
mod requests;
mod shape;
#[cfg(test)]
mod tests;
mod walk;

use std::marker::PhantomData;
use std::ops::Range;

use bytes::Bytes;
use kafka_protocol::protocol::Request;

pub use head::RequestHead;
pub use replies::{Askable, decode_reply};
pub use requests::{RequestVisitor, for_each_request};
use shape::Field;
use walk::{Tally, Walk};

/// The most array elements and tagged fields in one request. Naming 100,000 partitions, each of
/// its own topic or with three replicas, stays below it.
pub const MAX_REQUEST_ELEMENTS: usize = 500_000;
/// The most memory that one request's arrays and tagged fields may decode to.
pub const MAX_DECODED_BYTES: usize = 32 * 1024 * 1024;

/// A request whose shape the guard knows.
pub trait Guarded: Request {
    /// Its fields in wire order, over all versions.
    const FIELDS: &'static [Field];
}

/// Why a request cannot be read. Its connection has to be closed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("version {0} of the request is not supported")]
    Version(i16),
    #[error("the request ends in the middle of a field")]
    Truncated,
    #[error("the request holds {0}, which is not a valid length there")]
    Length(i64),
    #[error("the request holds a variable-length number of more than 32 bits")]
    Varint,
    #[error("the request announces {count} elements with {left} bytes left")]
    Count { count: usize, left: usize },
    #[error("the request has more than {MAX_REQUEST_ELEMENTS} elements")]
    TooManyElements,
    #[error("the request would decode to more than {MAX_DECODED_BYTES} bytes")]
    TooLarge,
    #[error("the request cannot be decoded: {0}")]
    Rejected(String),
}

/// Makes sure that a request's body is safe to decode.
///
/// Bytes after the last field are ignored, as in Kafka: some clients send them.
pub fn inspect<R: Guarded>(body: Bytes, version: i16) -> Result<Inspected<R>, Malformed> {
    if !(R::VERSIONS.min..=R::VERSIONS.max).contains(&version) {
        return Err(Malformed::Version(version));
    }
    let mut has_bad_text = false;
    let tally = walk::<R>(&body, version, |_| has_bad_text = true)?;
    Ok(Inspected { body, version, tally, has_bad_text, request: PhantomData })
}

/// A request's body that has passed the guard.
#[derive(Debug)]
pub struct Inspected<R> {
    body: Bytes,
    version: i16,
    tally: Tally,
    has_bad_text: bool,
    request: PhantomData<fn() -> R>,
}

impl<R: Guarded> Inspected<R> {
    /// At most how many bytes [`Self::decode`] allocates.
    pub fn decoded_size(&self) -> usize {
        self.tally.bytes + if self.has_bad_text { self.body.len() } else { 0 }
    }

    /// The request, with `?` for each byte of a string that is not UTF-8. Its strings and bytes
    /// share the body's memory, so copy what is to be kept.
    pub fn decode(mut self) -> Result<R, Malformed> {
        if self.has_bad_text {
            let mut repaired = self.body.to_vec();
            walk::<R>(&self.body, self.version, |text| repair(&mut repaired[text]))?;
            self.body = repaired.into();
        }
        R::decode(&mut self.body, self.version).map_err(|why| Malformed::Rejected(why.to_string()))
    }
}

fn walk<R: Guarded>(
    body: &[u8],
    version: i16,
    on_bad_text: impl FnMut(Range<usize>),
) -> Result<Tally, Malformed> {
    Walk::new(body, version, Encoding::of(R::header_version(version)), on_bad_text).run(R::FIELDS)
}

/// How a version of a request writes its lengths, and whether it has tagged fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Classic,
    Flexible,
}

impl Encoding {
    fn of(header_version: i16) -> Self {
        if header_version >= 2 { Self::Flexible } else { Self::Classic }
    }
}

/// Replaces each byte that is not UTF-8 by `?`, which no topic's name may hold.
fn repair(mut text: &mut [u8]) {
    while let Err(error) = str::from_utf8(text) {
        text = &mut text[error.valid_up_to()..];
        text[0] = b'?';
    }
}
