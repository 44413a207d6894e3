//! What a client is told when its request cannot be served.

use std::borrow::Cow;
use std::fmt;

pub use kafka_protocol::ResponseError as ErrorCode;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Kafka's error code, and a sentence naming the cause for the APIs that can carry one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: ErrorCode,
    /// Empty when the code says it all.
    pub message: Cow<'static, str>,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self { code, message: message.into() }
    }
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self::new(code, "")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.message.is_empty() { self.code.fmt(f) } else { f.write_str(&self.message) }
    }
}

impl std::error::Error for Refusal {}

impl Serialize for Refusal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.code.code(), &self.message).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Refusal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (code, message) = <(i16, String)>::deserialize(deserializer)?;
        let code = ErrorCode::try_from_code(code).unwrap_or(ErrorCode::UnknownServerError);
        Ok(Self::new(code, message))
    }
}
