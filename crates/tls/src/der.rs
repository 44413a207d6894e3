//! The two facts that rustls does not tell about a certificate: its subject and its dates.

use std::ops::Range;

use crate::date::Date;

/// The tag of the version, which the oldest certificates leave out.
const VERSION: u8 = 0xa0;

/// One tag, length and value.
#[derive(Clone, Copy)]
pub(crate) struct Element<'a> {
    pub tag: u8,
    pub content: &'a [u8],
    /// With its tag and length.
    pub encoded: &'a [u8],
}

pub(crate) struct Certificate<'a> {
    pub subject: Element<'a>,
    pub validity: Range<Date>,
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let fields = Element::first(Element::first(der)?.content)?.children()?;
        let fields = &fields[usize::from(fields.first()?.tag == VERSION)..];
        let [_serial, _algorithm, _issuer, validity, subject, ..] = *fields else { return None };
        let [from, until] = *validity.children()? else { return None };
        Some(Self { subject, validity: Date::parse(from.content)?..Date::parse(until.content)? })
    }
}

impl<'a> Element<'a> {
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let (&[tag, length], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match length {
            ..=0x7f => (length.into(), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked((length - 0x80).into())?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let content = rest.get(..length)?;
        Some(Self { tag, content, encoded: &bytes[..bytes.len() - rest.len() + length] })
    }

    pub fn children(self) -> Option<Vec<Self>> {
        let (mut rest, mut children) = (self.content, Vec::new());
        while !rest.is_empty() {
            let child = Self::first(rest)?;
            rest = &rest[child.encoded.len()..];
            children.push(child);
        }
        Some(children)
    }
}
