//! Reads the protocol's primitives from bytes that may end anywhere.

use super::{Encoding, Malformed};

/// Kafka's limit on a string in either encoding, so that any version of a reply can carry it.
const MAX_TEXT_BYTES: usize = i16::MAX as usize;

/// A null string, byte sequence or array reads as an empty one.
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    pub(super) encoding: Encoding,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8], encoding: Encoding) -> Self {
        Self { rest: bytes, encoding }
    }

    #[inline]
    pub(super) fn left(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..length).ok_or(Malformed::Truncated)
    }

    #[inline]
    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u32, Malformed> {
        crate::varint::take(&mut self.rest)
    }

    /// A string's bytes, which need not be UTF-8.
    #[inline]
    pub(crate) fn text(&mut self) -> Result<&'a [u8], Malformed> {
        match self.prefix(|bytes| i16::from_be_bytes(bytes).into())? {
            length @ ..=MAX_TEXT_BYTES => self.take(length),
            length => Err(Malformed::Length(length as i64)),
        }
    }

    /// The length of an array or of a byte sequence.
    #[inline]
    pub(crate) fn length(&mut self) -> Result<usize, Malformed> {
        self.prefix(|bytes| i32::from_be_bytes(bytes).into())
    }

    /// Skips the size and the value of a tagged field.
    pub(super) fn skip_sized(&mut self) -> Result<(), Malformed> {
        let size = self.varint()?;
        self.take(size as usize).map(drop)
    }

    #[inline]
    fn prefix<const N: usize>(&mut self, classic: fn([u8; N]) -> i64) -> Result<usize, Malformed> {
        let length = match self.encoding {
            Encoding::Classic => classic(self.fixed()?),
            Encoding::Flexible => i64::from(self.varint()?) - 1,
        };
        if length < -1 { Err(Malformed::Length(length)) } else { Ok(length.max(0) as usize) }
    }
}
