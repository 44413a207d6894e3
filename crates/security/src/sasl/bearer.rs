//! OAUTHBEARER (RFC 7628): one message, with a token.

use super::gs2::Header;
use super::{Cause, Identity, text_of};

/// The challenge that refuses a token. The client must answer it before it is told of the failure.
pub const INVALID_TOKEN: &str = r#"{"status":"invalid_token"}"#;

const MAX_MESSAGE_BYTES: usize = 128 << 10;
const SEPARATOR: char = '\x01';

pub struct Bearer<'a> {
    pub token: &'a str,
    authorization_id: Option<String>,
}

impl<'a> Bearer<'a> {
    /// Pairs other than `auth` are extensions (KIP-342). They are unsigned, so they are ignored.
    pub fn parse(message: &'a [u8]) -> Result<Self, Cause> {
        let (header, rest) = Header::split(text_of(message, MAX_MESSAGE_BYTES)?)?;
        let pairs = rest.strip_prefix(SEPARATOR).and_then(|rest| rest.strip_suffix("\x01\x01"));
        let pairs = pairs.ok_or(Cause::Malformed("the pairs are not enclosed in separators"))?;
        let mut token = None;
        for pair in pairs.split(SEPARATOR) {
            match pair.split_once('=') {
                Some(("auth", _)) if token.is_some() => {
                    return Err(Cause::Malformed("there are two tokens"));
                }
                Some(("auth", value)) => token = Some(token_of(value)?),
                Some((key, _)) if !key.is_empty() => {}
                // kafka-python leaves an empty pair if its provider has an empty set of extensions.
                None if pair.is_empty() => {}
                _ => return Err(Cause::Malformed("an extension is not KEY=VALUE")),
            }
        }
        let token = token.ok_or(Cause::Malformed("the token is missing"))?;
        Ok(Self { token, authorization_id: header.authorization_id })
    }

    /// Whether the message may stand for `holder`, whom its token names.
    pub fn admit(&self, holder: Identity) -> Result<Identity, Cause> {
        Cause::unless_same(holder.principal.name(), self.authorization_id.as_deref())?;
        Ok(holder)
    }
}

fn token_of(value: &str) -> Result<&str, Cause> {
    match value.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("Bearer") => {
            Ok(token.trim_start_matches(' '))
        }
        _ => Err(Cause::Malformed("the scheme is not Bearer")),
    }
}
