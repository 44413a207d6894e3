//! Follows a request's bytes along its shape, and adds up what decoding them would allocate.

use std::ops::Range;

use super::reader::Reader;
use super::shape::{DECODED_TEXT_BYTES, Field, Kind};
use super::{Encoding, MAX_DECODED_BYTES, MAX_REQUEST_ELEMENTS, Malformed};

/// An unknown tagged field goes into a `BTreeMap`, where it can take a node of its own.
const DECODED_TAG_BYTES: usize = 512;
/// Covers the reference count that a body gets when it is first shared.
const DECODED_BASE_BYTES: usize = 64;

/// What a request holds, set against the budgets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    elements: usize,
    pub(super) bytes: usize,
}

pub(super) struct Walk<'a, F> {
    reader: Reader<'a>,
    body_len: usize,
    version: i16,
    tally: Tally,
    /// Told where each string lies that is not UTF-8.
    on_bad_text: F,
}

impl<'a, F: FnMut(Range<usize>)> Walk<'a, F> {
    pub(super) fn new(body: &'a [u8], version: i16, encoding: Encoding, on_bad_text: F) -> Self {
        let tally = Tally { elements: 0, bytes: DECODED_BASE_BYTES };
        let reader = Reader::new(body, encoding);
        Self { reader, body_len: body.len(), version, tally, on_bad_text }
    }

    pub(super) fn run(mut self, fields: &[Field]) -> Result<Tally, Malformed> {
        self.structure(fields).map(|()| self.tally)
    }

    fn structure(&mut self, fields: &[Field]) -> Result<(), Malformed> {
        for field in fields {
            if field.tag.is_none() && field.is_in(self.version) {
                self.value(field.kind)?;
            }
        }
        if self.reader.encoding == Encoding::Flexible {
            let count = self.reader.varint()? as usize;
            self.charge(count, DECODED_TAG_BYTES)?;
            (0..count).try_for_each(|_| self.tagged(fields))?;
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self, kind: Kind) -> Result<(), Malformed> {
        match kind {
            Kind::Fixed(width) => self.skip(width),
            Kind::Text => self.text(),
            Kind::Data => self.reader.length().and_then(|length| self.skip(length)),
            Kind::Numbers(width) => self.count(width).and_then(|count| self.skip(count * width)),
            Kind::Texts => (0..self.count(DECODED_TEXT_BYTES)?).try_for_each(|_| self.text()),
            Kind::Structs { fields, size } => {
                (0..self.count(size)?).try_for_each(|_| self.structure(fields))
            }
            Kind::Struct(fields) => self.structure(fields),
            Kind::Optional(fields) => match i8::from_be_bytes(self.reader.fixed()?) {
                -1 => Ok(()),
                1 => self.structure(fields),
                other => Err(Malformed::Length(other.into())),
            },
        }
    }

    /// The decoder reads a known tag's value without regard to its stated size. Unless the two
    /// agree, it would go on from another place than the guard.
    fn tagged(&mut self, fields: &[Field]) -> Result<(), Malformed> {
        let tag = Some(self.reader.varint()?);
        let known = fields.iter().find(|field| field.tag == tag && field.is_in(self.version));
        let Some(field) = known else { return self.reader.skip_sized() };
        let (size, before) = (self.reader.varint()?, self.reader.left());
        self.value(field.kind)?;
        let agree = before - self.reader.left() == size as usize;
        if agree { Ok(()) } else { Err(Malformed::Length(size.into())) }
    }

    fn text(&mut self) -> Result<(), Malformed> {
        let text = self.reader.text()?;
        if !text.is_ascii() && str::from_utf8(text).is_err() {
            let end = self.body_len - self.reader.left();
            (self.on_bad_text)(end - text.len()..end);
        }
        Ok(())
    }

    fn skip(&mut self, length: usize) -> Result<(), Malformed> {
        self.reader.take(length).map(drop)
    }

    /// Reads and charges the length of an array whose elements decode to `size` bytes each.
    fn count(&mut self, size: usize) -> Result<usize, Malformed> {
        let count = self.reader.length()?;
        self.charge(count, size).map(|()| count)
    }

    fn charge(&mut self, count: usize, size: usize) -> Result<(), Malformed> {
        let left = self.reader.left();
        if count > left {
            return Err(Malformed::Count { count, left });
        }
        self.tally.elements += count;
        if self.tally.elements > MAX_REQUEST_ELEMENTS {
            return Err(Malformed::TooManyElements);
        }
        self.tally.bytes += count * size;
        if self.tally.bytes > MAX_DECODED_BYTES { Err(Malformed::TooLarge) } else { Ok(()) }
    }
}
