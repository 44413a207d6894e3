//! The frame around everything that is stored beside the segments: a checksum, a format version
//! and a length, then the payload. Bytes after the payload are ignored.

use carril_wire::checksum;
use serde::Serialize;
use serde::de::DeserializeOwned;

const PLAIN: u8 = 1;
/// The payload of the first version, and then an annex.
const ANNEXED: u8 = 2;
pub(crate) const HEAD_LEN: usize = 9;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    Damaged,
    Version(u8),
}

/// A payload. It is written in the first version for as long as its annex is empty.
pub(crate) trait Stored: Serialize + DeserializeOwned {
    /// The facts that the first version has no place for.
    type Annex: Default + PartialEq + Serialize + DeserializeOwned;

    fn annex(&self) -> Self::Annex;
    fn attach(&mut self, annex: Self::Annex);
}

pub(crate) fn wrap(payload: &[u8]) -> Vec<u8> {
    seal(PLAIN, payload)
}

pub(crate) fn unwrap(bytes: &[u8]) -> Result<&[u8], Unreadable> {
    match open(bytes)? {
        (PLAIN, payload) => Ok(payload),
        (version, _) => Err(Unreadable::Version(version)),
    }
}

pub(crate) fn encode<T: Stored>(value: &T) -> Vec<u8> {
    let (version, payload) = match value.annex() {
        annex if annex == T::Annex::default() => (PLAIN, postcard::to_stdvec(value)),
        annex => (ANNEXED, postcard::to_stdvec(&(value, annex))),
    };
    seal(version, &payload.expect("plain data encodes"))
}

pub(crate) fn decode<T: Stored>(bytes: &[u8]) -> Result<T, Unreadable> {
    let decoded = match open(bytes)? {
        (PLAIN, payload) => postcard::from_bytes(payload).map(|value| (value, T::Annex::default())),
        (ANNEXED, payload) => postcard::from_bytes(payload),
        (version, _) => return Err(Unreadable::Version(version)),
    };
    let (mut value, annex): (T, _) = decoded.map_err(|_| Unreadable::Damaged)?;
    value.attach(annex);
    Ok(value)
}

fn seal(version: u8, payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).expect("every table is bounded");
    let checked = [&[version][..], &length.to_be_bytes(), payload].concat();
    [&checksum(&checked).to_be_bytes()[..], &checked].concat()
}

fn open(bytes: &[u8]) -> Result<(u8, &[u8]), Unreadable> {
    let (&[a, b, c, d, version, length @ ..], rest) =
        bytes.split_first_chunk::<HEAD_LEN>().ok_or(Unreadable::Damaged)?;
    let payload = rest.get(..u32::from_be_bytes(length) as usize).ok_or(Unreadable::Damaged)?;
    if checksum(&bytes[4..HEAD_LEN + payload.len()]) != u32::from_be_bytes([a, b, c, d]) {
        return Err(Unreadable::Damaged);
    }
    Ok((version, payload))
}
