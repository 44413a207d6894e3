//! The frame around everything that is stored beside the segments: a checksum, a format version
//! and a length, then the payload. Bytes after the payload are ignored.

use carril_wire::checksum;
use serde::Serialize;
use serde::de::DeserializeOwned;

const VERSION: u8 = 1;
pub(crate) const HEAD_LEN: usize = 9;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    Damaged,
    Version(u8),
}

pub(crate) fn wrap(payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).expect("every table is bounded");
    let checked = [&[VERSION][..], &length.to_be_bytes(), payload].concat();
    [&checksum(&checked).to_be_bytes()[..], &checked].concat()
}

pub(crate) fn unwrap(bytes: &[u8]) -> Result<&[u8], Unreadable> {
    let (&[a, b, c, d, version, length @ ..], rest) =
        bytes.split_first_chunk::<HEAD_LEN>().ok_or(Unreadable::Damaged)?;
    let payload = rest.get(..u32::from_be_bytes(length) as usize).ok_or(Unreadable::Damaged)?;
    if checksum(&bytes[4..HEAD_LEN + payload.len()]) != u32::from_be_bytes([a, b, c, d]) {
        return Err(Unreadable::Damaged);
    }
    if version == VERSION { Ok(payload) } else { Err(Unreadable::Version(version)) }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    wrap(&postcard::to_stdvec(value).expect("plain data encodes"))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    postcard::from_bytes(unwrap(bytes)?).map_err(|_| Unreadable::Damaged)
}
