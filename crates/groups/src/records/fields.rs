//! Kafka's field encodings. The reader allocates only for bytes that are really there.

use std::time::Duration;

use bytes::{BufMut, Bytes};
use carril_wire::{Timestamp, varint};
use uuid::Uuid;

use super::{BadRecord, NEWEST_VERSION};

/// The longest string that a record can hold.
pub const MAX_STRING_BYTES: usize = i16::MAX as usize;

#[derive(Clone, Copy)]
enum Layout {
    /// Lengths of fixed width, and no tagged fields.
    Fixed,
    /// Lengths are varints, one above their value so that zero means null.
    Compact,
}

pub struct Reader<'a> {
    rest: &'a [u8],
    layout: Layout,
}

impl<'a> Reader<'a> {
    pub fn key(key: &'a [u8]) -> Self {
        Self { rest: key, layout: Layout::Fixed }
    }

    pub fn compact(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, layout: Layout::Compact }
    }

    /// Reads the version, which decides the layout of the rest.
    pub fn value(value: &'a [u8]) -> Result<(i16, Self), BadRecord> {
        let mut reader = Self::key(value);
        let version = reader.i16()?;
        match version {
            0..NEWEST_VERSION => Ok((version, reader)),
            NEWEST_VERSION => Ok((version, Self { layout: Layout::Compact, ..reader })),
            _ => Err(BadRecord::Version(version)),
        }
    }

    pub fn i8(&mut self) -> Result<i8, BadRecord> {
        self.array().map(i8::from_be_bytes)
    }

    pub fn i16(&mut self) -> Result<i16, BadRecord> {
        self.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, BadRecord> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, BadRecord> {
        self.array().map(i64::from_be_bytes)
    }

    pub fn uuid(&mut self) -> Result<Uuid, BadRecord> {
        self.array().map(Uuid::from_bytes)
    }

    pub fn timestamp(&mut self) -> Result<Option<Timestamp>, BadRecord> {
        self.i64().map(Timestamp::from_wire)
    }

    pub fn millis(&mut self) -> Result<Duration, BadRecord> {
        Ok(Duration::from_millis(self.i32()?.try_into().unwrap_or(0)))
    }

    pub fn str(&mut self) -> Result<&'a str, BadRecord> {
        self.nullable_str()?.ok_or(BadRecord::Malformed)
    }

    pub fn nullable_str(&mut self) -> Result<Option<&'a str>, BadRecord> {
        let length = match self.layout {
            Layout::Fixed => usize::try_from(self.i16()?).ok(),
            Layout::Compact => self.compact_length()?,
        };
        let Some(length) = length else { return Ok(None) };
        let text = str::from_utf8(self.take(length)?).ok().filter(|_| length <= MAX_STRING_BYTES);
        text.map(Some).ok_or(BadRecord::Malformed)
    }

    pub fn bytes(&mut self) -> Result<Bytes, BadRecord> {
        let length = self.count()?;
        self.take(length).map(Bytes::copy_from_slice)
    }

    pub fn count(&mut self) -> Result<usize, BadRecord> {
        let count = match self.layout {
            Layout::Fixed => usize::try_from(self.i32()?).ok(),
            Layout::Compact => self.compact_length()?,
        };
        count.ok_or(BadRecord::Malformed)
    }

    pub fn list<T, C: FromIterator<T>>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, BadRecord>,
    ) -> Result<C, BadRecord> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn tagged_fields(&mut self) -> Result<Vec<(u32, &'a [u8])>, BadRecord> {
        let count = match self.layout {
            Layout::Fixed => 0,
            Layout::Compact => self.varint()?,
        };
        let field = |_| {
            let (tag, length) = (self.varint()?, self.varint()?);
            Ok((tag, self.take(length as usize)?))
        };
        (0..count).map(field).collect()
    }

    fn compact_length(&mut self) -> Result<Option<usize>, BadRecord> {
        Ok((self.varint()? as usize).checked_sub(1))
    }

    fn varint(&mut self) -> Result<u32, BadRecord> {
        Ok(varint::take(&mut self.rest)?)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], BadRecord> {
        self.take(N)?.try_into().map_err(|_| BadRecord::Truncated)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], BadRecord> {
        self.rest.split_off(..length).ok_or(BadRecord::Truncated)
    }
}

/// Lengths are bounded where requests come in, so every one fits its field.
pub struct Writer {
    pub buf: Vec<u8>,
}

impl Writer {
    /// Starts a key with its type, or a value with its version.
    pub fn new(prefix: i16) -> Self {
        let mut buf = Vec::with_capacity(64);
        buf.put_i16(prefix);
        Self { buf }
    }

    pub fn finish(self) -> Bytes {
        self.buf.into()
    }

    pub fn str(&mut self, text: &str) {
        self.buf.put_i16(text.len().try_into().expect("strings are bounded on arrival"));
        self.buf.put_slice(text.as_bytes());
    }

    pub fn nullable_str(&mut self, text: Option<&str>) {
        match text {
            Some(text) => self.str(text),
            None => self.buf.put_i16(-1),
        }
    }

    pub fn compact_str(&mut self, text: &str) {
        self.compact_bytes(text.as_bytes());
    }

    pub fn compact_nullable_str(&mut self, text: Option<&str>) {
        match text {
            Some(text) => self.compact_str(text),
            None => self.varint(0),
        }
    }

    pub fn compact_bytes(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() + 1);
        self.buf.put_slice(bytes);
    }

    pub fn compact_list<I>(&mut self, items: I, write: impl Fn(I::Item, &mut Self))
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        let items = items.into_iter();
        self.varint(items.len() + 1);
        items.for_each(|item| write(item, self));
    }

    pub fn count(&mut self, count: usize) {
        self.buf.put_i32(count.try_into().expect("sizes are bounded on arrival"));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.buf.put_slice(bytes);
    }

    pub fn millis(&mut self, span: Duration) {
        self.buf.put_i32(span.as_millis().try_into().unwrap_or(i32::MAX));
    }

    pub fn tagged_fields(&mut self, fields: &[(u32, &[u8])]) {
        self.varint(fields.len());
        for (tag, value) in fields {
            self.varint(*tag as usize);
            self.varint(value.len());
            self.buf.put_slice(value);
        }
    }

    fn varint(&mut self, value: usize) {
        varint::put(&mut self.buf, value);
    }
}
