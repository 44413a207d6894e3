//! The header in front of every request.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::StrBytes;

use super::reader::Reader;
use super::{Encoding, Malformed, repair};

/// What a request is, and who sent it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHead {
    pub api_key: i16,
    pub version: i16,
    pub correlation_id: i32,
    /// Empty if null. It shares the frame's memory, so copy it to keep it.
    pub client_id: StrBytes,
}

impl RequestHead {
    /// Takes the header off a frame that has lost its length prefix, and leaves the body.
    ///
    /// For an unknown API or version it stops after the client id, which all headers share.
    pub fn parse(frame: &mut Bytes) -> Result<Self, Malformed> {
        let mut reader = Reader::new(frame, Encoding::Classic);
        let api_key = i16::from_be_bytes(reader.fixed()?);
        let version = i16::from_be_bytes(reader.fixed()?);
        let correlation_id = i32::from_be_bytes(reader.fixed()?);
        let client_id = repaired(frame.slice_ref(reader.text()?));
        if encoding(api_key, version) == Some(Encoding::Flexible) {
            for _ in 0..reader.varint()? {
                let _tag = reader.varint()?;
                reader.skip_sized()?;
            }
        }
        frame.advance(frame.len() - reader.left());
        Ok(Self { api_key, version, correlation_id, client_id })
    }
}

fn encoding(api_key: i16, version: i16) -> Option<Encoding> {
    let api = ApiKey::try_from(api_key).ok()?;
    let known = version <= api.valid_versions().max;
    known.then(|| Encoding::of(api.request_header_version(version)))
}

fn repaired(mut text: Bytes) -> StrBytes {
    if str::from_utf8(&text).is_err() {
        let mut copy = text.to_vec();
        repair(&mut copy);
        text = copy.into();
    }
    StrBytes::from_utf8(text).unwrap_or_default()
}
