//! The walk over a batch's records, which every produced byte goes through.

use std::ops::ControlFlow;

use super::inflate::{Source, Stop, inflate};
use super::{Compression, Header, Invalid, TimestampType};
use crate::{Offset, Timestamp};

/// The most that a kind of number may take, and be before its zigzag coding is undone.
#[derive(Clone, Copy)]
struct Width {
    bytes: usize,
    max: u64,
}

const VARINT: Width = Width { bytes: 5, max: u32::MAX as u64 };
const VARLONG: Width = Width { bytes: 10, max: u64::MAX };
/// The length -1, in zigzag coding.
const NULL: u64 = 1;

/// One record, borrowed from its batch or from the buffer it was inflated into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: Offset,
    /// As a consumer sees it: under LogAppendTime, the time of the whole batch.
    pub timestamp: Timestamp,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The headers as they are encoded, from their count on.
    pub headers: &'a [u8],
    /// The whole record as it is encoded, from its length on.
    pub raw: &'a [u8],
}

impl<'a> Record<'a> {
    /// The name and the value of each header, in order.
    #[inline]
    pub fn each_header(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + Clone + 'a {
        let mut fields = Fields(self.headers);
        let count = fields.count().unwrap_or(0);
        (0..count).map_while(move |_| Some((fields.nullable()??, fields.nullable()?)))
    }
}

/// Shows each record in `body` to `visit`, and makes sure that `body` holds nothing else.
pub(super) fn walk(
    header: &Header,
    body: &[u8],
    source: Source,
    max_inflated_bytes: usize,
    mut visit: impl FnMut(Record<'_>) -> ControlFlow<()>,
) -> Result<(), Invalid> {
    let mut walk = Walk::new(header);
    let mut consume = |bytes: &[u8]| walk.consume(bytes, &mut visit);
    let left_over = match header.compression() {
        Compression::None => consume(body).map(|used| body.len() - used),
        codec => inflate(codec, body, source, max_inflated_bytes, &mut consume),
    };
    match left_over {
        Ok(0) if walk.seen == walk.count => Ok(()),
        Ok(0) => Err(Invalid::Count),
        Ok(_) => Err(Invalid::Record(walk.seen)),
        Err(Stop::Satisfied) => Ok(()),
        Err(Stop::Invalid(invalid)) => Err(invalid),
    }
}

struct Walk {
    base_offset: i64,
    base_timestamp: i64,
    append_time: Option<Timestamp>,
    count: i32,
    seen: i32,
}

impl Walk {
    fn new(header: &Header) -> Self {
        let appended = header.timestamp_type() == TimestampType::LogAppend;
        Self {
            base_offset: header.base_offset().0,
            base_timestamp: header.base_timestamp().0,
            append_time: appended.then(|| header.max_timestamp()),
            count: header.record_count(),
            seen: 0,
        }
    }

    /// Visits the whole records at the start of `bytes`, and returns how many bytes they take.
    fn consume(
        &mut self,
        bytes: &[u8],
        visit: &mut impl FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Stop> {
        let mut rest = Fields(bytes);
        while !rest.0.is_empty()
            && let Some((raw, fields)) = self.next_record(&mut rest)?
        {
            if self.seen >= self.count {
                return Err(Invalid::Count.into());
            }
            if visit(self.read(raw, fields).ok_or(Invalid::Record(self.seen))?).is_break() {
                return Err(Stop::Satisfied);
            }
            self.seen += 1;
        }
        Ok(bytes.len() - rest.0.len())
    }

    /// Takes a record off `rest`, unless part of it is still to come: all of it, and its fields.
    #[inline(always)]
    fn next_record<'a>(
        &self,
        rest: &mut Fields<'a>,
    ) -> Result<Option<(&'a [u8], Fields<'a>)>, Invalid> {
        let mut ahead = *rest;
        let record = match ahead.unsigned(VARINT).map(natural) {
            Some(Some(length)) => ahead.take(length),
            None if rest.0.len() < VARINT.bytes => None,
            _ => return Err(Invalid::Record(self.seen)),
        };
        let Some(record) = record else { return Ok(None) };
        // Without a path that panics, this costs nothing to a visitor that does not look at it.
        let raw = rest.0.get(..rest.0.len() - ahead.0.len()).unwrap_or_default();
        *rest = ahead;
        Ok(Some((raw, Fields(record))))
    }

    #[inline(always)]
    fn read<'a>(&self, raw: &'a [u8], mut fields: Fields<'a>) -> Option<Record<'a>> {
        let _attributes = fields.take(1)?;
        let created = Timestamp(self.base_timestamp.wrapping_add(fields.signed(VARLONG)?));
        let offset = Offset(self.base_offset.wrapping_add(fields.signed(VARINT)?));
        let (key, value) = (fields.nullable()?, fields.nullable()?);
        let headers = fields.0;
        fields.skip_headers()?;
        let timestamp = self.append_time.unwrap_or(created);
        fields.0.is_empty().then_some(Record { offset, timestamp, key, value, headers, raw })
    }
}

/// What is left to read. Each method gives `None` for a field that is malformed or cut short.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline(always)]
    fn nullable(&mut self) -> Option<Option<&'a [u8]>> {
        match self.unsigned(VARINT)? {
            NULL => Some(None),
            length => self.take(natural(length)?).map(Some),
        }
    }

    #[inline(always)]
    fn skip_headers(&mut self) -> Option<()> {
        for _ in 0..self.count()? {
            let _key = self.nullable()??;
            let _value = self.nullable()?;
        }
        Some(())
    }

    #[inline(always)]
    fn count(&mut self) -> Option<usize> {
        natural(self.unsigned(VARINT)?)
    }

    #[inline(always)]
    fn signed(&mut self, width: Width) -> Option<i64> {
        let zigzag = self.unsigned(width)?;
        Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// Nearly every number in a record takes one or two bytes.
    #[inline(always)]
    fn unsigned(&mut self, width: Width) -> Option<u64> {
        let (value, rest) = match self.0 {
            [only @ ..0x80, rest @ ..] => (u64::from(*only), rest),
            [low, high @ ..0x80, rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(*high) << 7, rest)
            }
            bytes => long_unsigned(bytes, width)?,
        };
        self.0 = rest;
        Some(value)
    }
}

/// Undoes the zigzag coding of a varint, unless that is negative.
#[inline(always)]
fn natural(zigzag: u64) -> Option<usize> {
    (zigzag & 1 == 0).then_some((zigzag >> 1) as usize)
}

#[cold]
fn long_unsigned(bytes: &[u8], width: Width) -> Option<(u64, &[u8])> {
    let last = bytes.iter().take(width.bytes).position(|&byte| byte < 0x80)?;
    let (digits, rest) = bytes.split_at(last + 1);
    let value = digits.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
    (value <= width.max).then_some((value, rest))
}
