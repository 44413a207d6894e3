//! Turns the bytes that an editor saved into text.

use std::char::{REPLACEMENT_CHARACTER, decode_utf16};

/// Reads UTF-8, or UTF-16 with a byte-order mark, and ends every line with a line feed. Bytes that
/// cannot be decoded become replacement characters, since they do no harm in a comment. `None`
/// means that this is not text in either encoding.
pub(crate) fn decode(bytes: &[u8]) -> Option<String> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    let text = text.trim_start_matches('\u{feff}');
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    let chars = decode_utf16(pairs.iter().copied().map(unit));
    Some(chars.map(|char| char.unwrap_or(REPLACEMENT_CHARACTER)).collect())
}
