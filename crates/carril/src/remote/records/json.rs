//! A record as one line of JSON, which `consume` writes and `produce` reads back without loss.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carril_client::Message;
use carril_wire::Timestamp;
use carril_wire::batch::Record;
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const BASE64: &str = "base64";

/// A misspelt field must not quietly turn a record into a tombstone, so `value` is required.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a value")]
pub(super) struct Line<'a> {
    topic: Option<Cow<'a, str>>,
    partition: Option<i32>,
    offset: Option<i64>,
    time_ms: Option<i64>,
    key: Option<Field<'a>>,
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<Field<'a>>,
    #[serde(default)]
    headers: Vec<Header<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header<'a> {
    name: Field<'a>,
    value: Option<Field<'a>>,
}

/// A string if the bytes are UTF-8, and otherwise `{"base64": "..."}`.
struct Field<'a>(Cow<'a, [u8]>);

impl<'a> Line<'a> {
    pub fn of(topic: &'a str, partition: i32, record: Record<'a>) -> Self {
        let field = |bytes: &'a [u8]| Field(bytes.into());
        let header =
            |(name, value): (_, Option<_>)| Header { name: field(name), value: value.map(field) };
        Self {
            topic: Some(topic.into()),
            partition: Some(partition),
            offset: Some(record.offset.0),
            time_ms: Some(record.timestamp.0),
            key: record.key.map(field),
            value: record.value.map(field),
            headers: record.each_header().map(header).collect(),
        }
    }

    pub fn into_message(self) -> Message {
        let bytes = |field: Field| field.0.into_owned();
        let header = |Header { name, value }| (bytes(name), value.map(bytes));
        Message {
            partition: self.partition,
            timestamp: self.time_ms.map(Timestamp),
            key: self.key.map(bytes),
            value: self.value.map(bytes),
            headers: self.headers.into_iter().map(header).collect(),
        }
    }
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(text) = str::from_utf8(&self.0) {
            return serializer.serialize_str(text);
        }
        let mut object = serializer.serialize_map(Some(1))?;
        object.serialize_entry(BASE64, &STANDARD.encode(&self.0))?;
        object.end()
    }
}

impl<'de> Deserialize<'de> for Field<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldReader).map(|bytes| Self(bytes.into()))
    }
}

struct FieldReader;

impl<'de> Visitor<'de> for FieldReader {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a string or {"base64": "..."}"#)
    }

    fn visit_str<E>(self, text: &str) -> Result<Vec<u8>, E> {
        Ok(text.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Vec<u8>, A::Error> {
        let other = || de::Error::invalid_type(de::Unexpected::Other("object"), &Self);
        object.next_key::<String>()?.filter(|name| name == BASE64).ok_or_else(other)?;
        let text: String = object.next_value()?;
        if object.next_key::<String>()?.is_some() {
            return Err(other());
        }
        STANDARD.decode(text).map_err(|_| de::Error::custom("that is not base64"))
    }
}

#[cfg(test)]
mod tests {
    use super::Line;

    #[test]
    fn a_line_that_could_be_mistaken_for_a_record_is_refused() {
        for line in [
            r#"{}"#,
            r#"{"key": "k"}"#,
            r#"{"value": "v", "keys": "k"}"#,
            r#"{"value": 1}"#,
            r#"{"value": {"id": 1}}"#,
            r#"{"value": {"base64": "!"}}"#,
            r#"{"value": {"base64": "", "id": 1}}"#,
        ] {
            assert!(serde_json::from_str::<Line>(line).is_err(), "{line}");
        }
        let tombstone =
            serde_json::from_str::<Line>(r#"{"key": {"base64": "/w=="}, "value": null}"#);
        let tombstone = tombstone.unwrap().into_message();
        assert_eq!((tombstone.key, tombstone.value), (Some(vec![0xff]), None));
    }
}
