//! The wrapping of everything stored or sent: a version byte, a postcard value and a CRC-32C.

use serde::Serialize;
use serde::de::DeserializeOwned;

const VERSION: u8 = 1;

/// Why bytes do not hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Checksum,
    Version(u8),
    Shape,
}

pub(crate) fn seal(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(value, vec![VERSION]).expect("a vector takes any value");
    bytes.extend(carril_wire::checksum(&bytes).to_le_bytes());
    bytes
}

/// Checks the CRC first, so that a flipped bit is not taken for a newer version.
pub(crate) fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Flaw> {
    let (content, checksum) = bytes.split_last_chunk().ok_or(Flaw::Checksum)?;
    let (&version, body) = content.split_first().ok_or(Flaw::Checksum)?;
    if carril_wire::checksum(content) != u32::from_le_bytes(*checksum) {
        return Err(Flaw::Checksum);
    }
    if version != VERSION {
        return Err(Flaw::Version(version));
    }
    match postcard::take_from_bytes(body) {
        Ok((value, [])) => Ok(value),
        _ => Err(Flaw::Shape),
    }
}
