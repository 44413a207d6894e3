//! The one part of a consumer's opaque group metadata that the broker has to understand.

use super::reader::Reader;
use super::{Encoding, MAX_REQUEST_ELEMENTS};

/// The topics of a consumer-protocol subscription, or `None` if `metadata` is not one.
///
/// Every version starts with the topics, so versions newer than the broker are read too.
pub fn subscribed_topics(metadata: &[u8]) -> Option<Vec<String>> {
    let mut reader = Reader::new(metadata, Encoding::Classic);
    let version = i16::from_be_bytes(reader.fixed().ok()?);
    let count = reader.length().ok()?;
    if version < 0 || count > MAX_REQUEST_ELEMENTS {
        return None;
    }
    (0..count).map(|_| Some(str::from_utf8(reader.text().ok()?).ok()?.to_owned())).collect()
}
