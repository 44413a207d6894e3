//! The unsigned numbers of Kafka's flexible encoding, seven bits to a byte.

use crate::Malformed;

/// Takes a number off the front of `input`.
#[inline]
pub fn take(input: &mut &[u8]) -> Result<u32, Malformed> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *input.split_off_first().ok_or(Malformed::Truncated)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return u32::try_from(value).map_err(|_| Malformed::Varint);
        }
    }
    Err(Malformed::Varint)
}

/// Appends a number, which has at most 32 bits.
pub fn put(output: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}
