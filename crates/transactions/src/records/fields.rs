//! The variable-length fields of Kafka's flexible encoding.

use std::collections::BTreeMap;

use bytes::BufMut;
use carril_wire::varint;

use super::BadRecord;

/// The optional fields that end a structure.
#[derive(Default)]
pub struct Tags(BTreeMap<u32, Vec<u8>>);

impl Tags {
    pub fn get(input: &mut &[u8]) -> Result<Self, BadRecord> {
        let mut tags = Self::default();
        for _ in 0..varint::take(input)? {
            let (tag, length) = (varint::take(input)?, varint::take(input)?);
            tags.set(tag, input.split_off(..length as usize).ok_or(BadRecord::Truncated)?);
        }
        Ok(tags)
    }

    pub fn put(&self, output: &mut Vec<u8>) {
        varint::put(output, self.0.len());
        for (tag, field) in &self.0 {
            varint::put(output, *tag as usize);
            varint::put(output, field.len());
            output.put_slice(field);
        }
    }

    pub fn set(&mut self, tag: u32, field: impl Into<Vec<u8>>) {
        self.0.insert(tag, field.into());
    }

    pub fn field<const N: usize>(&self, tag: u32) -> Result<Option<[u8; N]>, BadRecord> {
        let sized = |field: &Vec<u8>| field[..].try_into().or(Err(BadRecord::Malformed));
        self.0.get(&tag).map(sized).transpose()
    }
}

/// `None` is null.
pub fn put_length(output: &mut Vec<u8>, length: Option<usize>) {
    varint::put(output, length.map_or(0, |length| length + 1));
}

/// Null counts as empty.
pub fn get_length(input: &mut &[u8]) -> Result<usize, BadRecord> {
    Ok(varint::take(input)?.saturating_sub(1) as usize)
}

pub fn get_text<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a str, BadRecord> {
    let bytes = input.split_off(..length).ok_or(BadRecord::Truncated)?;
    str::from_utf8(bytes).or(Err(BadRecord::Malformed))
}
