//! Checks a JSON Web Token (RFC 7519): first its signature, and only then what it says.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use carril_wire::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use super::{Identity, KeySet, Text};
use crate::Principal;

const MAX_TOKEN_BYTES: usize = 64 << 10;
/// A header is parsed before anything is known of its sender.
const MAX_HEADER_BYTES: usize = 16 << 10;

type Claims = Map<String, Value>;

/// What a token must say.
#[derive(Clone, Debug)]
pub struct TokenRules {
    pub issuer: String,
    /// It must be meant for one of these.
    pub audiences: Vec<String>,
    /// The claim that holds the user's name.
    pub subject_claim: String,
    /// How far the issuer's clock may be from ours.
    pub skew: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenFault {
    #[error("malformed token: {0}")]
    Malformed(&'static str),
    #[error("untrusted token: the algorithm {0} is not accepted")]
    Algorithm(Text),
    #[error("untrusted token: the JWKS has no key {0}")]
    UnknownKey(Text),
    #[error("untrusted token: it names no key, and none in the JWKS has signed it")]
    NoMatchingKey,
    #[error("untrusted token: the signature is not that of key {0}")]
    BadSignature(Text),
    #[error("the token's claim {0} is missing or of the wrong type")]
    Claim(Text),
    #[error("the token of {user} has the wrong issuer, {issuer}")]
    Issuer { user: Text, issuer: Text },
    #[error("the token of {user} has the wrong audience, {audience}")]
    Audience { user: Text, audience: Text },
    #[error("the token of {user} expired {seconds} s ago")]
    Expired { user: Text, seconds: u64 },
    #[error("the token of {user} is not valid for another {seconds} s")]
    Early { user: Text, seconds: u64 },
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

impl TokenFault {
    /// Whether newer keys might make the token good.
    pub fn wants_keys(&self) -> bool {
        matches!(self, Self::UnknownKey(_) | Self::NoMatchingKey | Self::BadSignature(_))
    }
}

impl TokenRules {
    /// `now` is the time of day.
    pub fn check(
        &self,
        token: &str,
        keys: &KeySet,
        now: Timestamp,
    ) -> Result<Identity, TokenFault> {
        let claims = signed_claims(token, keys)?;
        let user = text(&claims, &self.subject_claim)?;
        let issuer = text(&claims, "iss")?;
        if issuer != self.issuer {
            return Err(TokenFault::Issuer { user: user.into(), issuer: issuer.into() });
        }
        self.check_audience(user, &claims)?;
        let expires = self.check_times(user, &claims, now)?;
        Ok(Identity { principal: Principal::user(user), expires: Some(expires) })
    }

    fn check_audience(&self, user: &str, claims: &Claims) -> Result<(), TokenFault> {
        let named: Vec<&str> = match claims.get("aud") {
            Some(Value::Array(many)) => many.iter().filter_map(Value::as_str).collect(),
            _ => vec![text(claims, "aud")?],
        };
        if self.audiences.iter().any(|ours| named.contains(&ours.as_str())) {
            return Ok(());
        }
        Err(TokenFault::Audience { user: user.into(), audience: named.join(", ").as_str().into() })
    }

    /// When the token lapses.
    fn check_times(
        &self,
        user: &str,
        claims: &Claims,
        now: Timestamp,
    ) -> Result<Timestamp, TokenFault> {
        let expiry = date(claims, "exp")?;
        if expiry + self.skew <= now {
            let seconds = (now - expiry).as_secs();
            return Err(TokenFault::Expired { user: user.into(), seconds });
        }
        let start = if claims.contains_key("nbf") { date(claims, "nbf")? } else { now };
        if start > now + self.skew {
            return Err(TokenFault::Early { user: user.into(), seconds: (start - now).as_secs() });
        }
        Ok(expiry + self.skew)
    }
}

fn signed_claims(token: &str, keys: &KeySet) -> Result<Claims, TokenFault> {
    let mut parts = token.split('.');
    let [Some(head), Some(body), Some(signature), None] = [(); 4].map(|()| parts.next()) else {
        return Err(TokenFault::Malformed("it is not a JWT of three parts"));
    };
    if token.len() > MAX_TOKEN_BYTES || head.len() > MAX_HEADER_BYTES {
        return Err(TokenFault::Malformed("it is too long"));
    }
    let header: Header = json(head).ok_or(TokenFault::Malformed("its header is unreadable"))?;
    if header.crit.is_some() {
        return Err(TokenFault::Malformed("its header has critical extensions"));
    }
    let signature = URL_SAFE_NO_PAD.decode(signature);
    let signature = signature.map_err(|_| TokenFault::Malformed("its signature is not base64"))?;
    let signed = &token.as_bytes()[..head.len() + 1 + body.len()];
    keys.verify(&header.alg, header.kid.as_deref(), signed, &signature)?;
    json(body).ok_or(TokenFault::Malformed("its claims are unreadable"))
}

/// The parser's error is dropped, since it may quote the token.
fn json<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}

fn text<'a>(claims: &'a Claims, name: &str) -> Result<&'a str, TokenFault> {
    let value = claims.get(name).and_then(Value::as_str);
    value.filter(|text| !text.trim().is_empty()).ok_or_else(|| TokenFault::Claim(name.into()))
}

/// Seconds since 1970, which may have a fraction. The cast saturates.
fn date(claims: &Claims, name: &str) -> Result<Timestamp, TokenFault> {
    let seconds = claims.get(name).and_then(Value::as_f64);
    Ok(Timestamp((seconds.ok_or_else(|| TokenFault::Claim(name.into()))? * 1000.0) as i64))
}
