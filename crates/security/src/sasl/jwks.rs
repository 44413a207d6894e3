//! An issuer's public keys (RFC 7517), and the signatures that they check (RFC 7518 and 8037).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{self as ring_sig, RsaParameters, RsaPublicKeyComponents};
use ring::signature::{UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;
use serde_json::Value;

use super::{Text, TokenFault};

const MAX_KEYS: usize = 1000;
/// Bounds the work for a token that names no key.
const MAX_KEYS_TRIED: usize = 8;
const RSA_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;

/// A JWKS document, less the keys that cannot check a token.
#[derive(Debug, PartialEq, Eq)]
pub struct KeySet {
    keys: Vec<Key>,
    skipped: Vec<String>,
}

/// It never quotes the document, which may be some other, secret file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeySetError {
    #[error("it is not JSON (line {line}, column {column})")]
    NotJson { line: usize, column: usize },
    #[error("it has no list named keys")]
    NoList,
    #[error("it has more than {MAX_KEYS} keys")]
    TooMany,
}

#[derive(Debug, PartialEq, Eq)]
struct Key {
    id: Option<String>,
    algorithm: Option<String>,
    material: Material,
}

#[derive(Debug, PartialEq, Eq)]
enum Material {
    Rsa { n: Vec<u8>, e: Vec<u8> },
    Point(Curve, Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Curve {
    P256,
    P384,
    Ed25519,
}

#[derive(Clone, Copy)]
enum Scheme {
    Rsa(&'static RsaParameters),
    Point(Curve, &'static dyn VerificationAlgorithm),
}

#[derive(Deserialize)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    r#use: Option<String>,
    key_ops: Option<Vec<String>>,
    crv: Option<String>,
    n: Option<String>,
    e: Option<String>,
    x: Option<String>,
    y: Option<String>,
}

impl KeySet {
    pub fn parse(document: &[u8]) -> Result<Self, KeySetError> {
        let document: Value = serde_json::from_slice(document)
            .map_err(|error| KeySetError::NotJson { line: error.line(), column: error.column() })?;
        let entries = document["keys"].as_array().ok_or(KeySetError::NoList)?;
        if entries.len() > MAX_KEYS {
            return Err(KeySetError::TooMany);
        }
        let mut set = Self { keys: Vec::new(), skipped: Vec::new() };
        for entry in entries {
            let id = Text::from(entry["kid"].as_str().unwrap_or_default());
            match Key::parse(entry) {
                Ok(key) => set.keys.push(key),
                Err(reason) => set.skipped.push(format!("key {id} {reason}")),
            }
        }
        Ok(set)
    }

    pub fn usable(&self) -> usize {
        self.keys.len()
    }

    /// Why each of the others is left out.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// The token's header only picks among our keys. It never supplies one, nor a key's type.
    pub(super) fn verify(
        &self,
        algorithm: &str,
        key_id: Option<&str>,
        signed: &[u8],
        signature: &[u8],
    ) -> Result<(), TokenFault> {
        let scheme = Scheme::named(algorithm).ok_or(TokenFault::Algorithm(algorithm.into()))?;
        let is_named = |key: &&Key| key_id.is_none() || key.id.as_deref() == key_id;
        let mut named = self.keys.iter().filter(is_named).peekable();
        if named.peek().is_none() {
            return Err(TokenFault::UnknownKey(key_id.unwrap_or_default().into()));
        }
        let mut fitting = named.filter(|key| key.suits(algorithm, scheme)).take(MAX_KEYS_TRIED);
        if fitting.any(|key| key.material.verifies(scheme, signed, signature)) {
            return Ok(());
        }
        Err(match key_id {
            Some(id) => TokenFault::BadSignature(id.into()),
            None => TokenFault::NoMatchingKey,
        })
    }
}

impl Scheme {
    /// Neither `none` nor HMAC, with which anyone who has the key set could sign.
    fn named(algorithm: &str) -> Option<Self> {
        Some(match algorithm {
            "RS256" => Self::Rsa(&ring_sig::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => Self::Rsa(&ring_sig::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => Self::Rsa(&ring_sig::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => Self::Rsa(&ring_sig::RSA_PSS_2048_8192_SHA256),
            "PS384" => Self::Rsa(&ring_sig::RSA_PSS_2048_8192_SHA384),
            "PS512" => Self::Rsa(&ring_sig::RSA_PSS_2048_8192_SHA512),
            "ES256" => Self::Point(Curve::P256, &ring_sig::ECDSA_P256_SHA256_FIXED),
            "ES384" => Self::Point(Curve::P384, &ring_sig::ECDSA_P384_SHA384_FIXED),
            "EdDSA" | "Ed25519" => Self::Point(Curve::Ed25519, &ring_sig::ED25519),
            _ => return None,
        })
    }
}

impl Key {
    fn parse(entry: &Value) -> Result<Self, &'static str> {
        let jwk = Jwk::deserialize(entry).map_err(|_| "is malformed")?;
        let may_verify = jwk.key_ops.as_ref().is_none_or(|ops| ops.iter().any(|op| op == "verify"));
        if !may_verify || jwk.r#use.as_ref().is_some_and(|purpose| purpose != "sig") {
            return Err("is not for signatures");
        }
        if jwk.alg.as_ref().is_some_and(|algorithm| Scheme::named(algorithm).is_none()) {
            return Err("is for an unsupported algorithm");
        }
        Ok(Self { material: Material::parse(&jwk)?, id: jwk.kid, algorithm: jwk.alg })
    }

    fn suits(&self, algorithm: &str, scheme: Scheme) -> bool {
        let is_of_its_type = match (&self.material, scheme) {
            (Material::Rsa { .. }, Scheme::Rsa(_)) => true,
            (Material::Point(curve, _), Scheme::Point(wanted, _)) => *curve == wanted,
            _ => false,
        };
        is_of_its_type && self.algorithm.as_ref().is_none_or(|only| only == algorithm)
    }
}

impl Material {
    fn parse(jwk: &Jwk) -> Result<Self, &'static str> {
        let uncompressed = |curve, width| {
            Ok(Self::Point(
                curve,
                [vec![4], padded(&jwk.x, width)?, padded(&jwk.y, width)?].concat(),
            ))
        };
        match (jwk.kty.as_str(), jwk.crv.as_deref()) {
            ("RSA", _) => match number(&jwk.n)? {
                n if RSA_BYTES.contains(&n.len()) => Ok(Self::Rsa { n, e: number(&jwk.e)? }),
                _ => Err("does not have 2048 to 8192 bits"),
            },
            ("EC", Some("P-256")) => uncompressed(Curve::P256, 32),
            ("EC", Some("P-384")) => uncompressed(Curve::P384, 48),
            ("OKP", Some("Ed25519")) => Ok(Self::Point(Curve::Ed25519, padded(&jwk.x, 32)?)),
            _ => Err("is of an unsupported type"),
        }
    }

    fn verifies(&self, scheme: Scheme, signed: &[u8], signature: &[u8]) -> bool {
        match (self, scheme) {
            (Self::Rsa { n, e }, Scheme::Rsa(padding)) => {
                RsaPublicKeyComponents { n, e }.verify(padding, signed, signature).is_ok()
            }
            (Self::Point(_, point), Scheme::Point(_, algorithm)) => {
                UnparsedPublicKey::new(algorithm, point).verify(signed, signature).is_ok()
            }
            _ => false,
        }
    }
}

/// Without leading zeros, which some issuers add and others drop. Some also pad their base64.
fn number(field: &Option<String>) -> Result<Vec<u8>, &'static str> {
    let text = field.as_deref().ok_or("is malformed")?.trim_end_matches('=');
    let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| "is malformed")?;
    let digits: Vec<u8> = bytes.into_iter().skip_while(|byte| *byte == 0).collect();
    if digits.is_empty() { Err("is malformed") } else { Ok(digits) }
}

fn padded(field: &Option<String>, width: usize) -> Result<Vec<u8>, &'static str> {
    let digits = number(field)?;
    let zeros = width.checked_sub(digits.len()).ok_or("is malformed")?;
    Ok([vec![0; zeros], digits].concat())
}
