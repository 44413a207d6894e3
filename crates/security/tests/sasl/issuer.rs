//! Signs tokens. ring makes no RSA keys, so tests/security has those.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use carril_security::sasl::{Identity, KeySet, TokenFault, TokenRules};
use carril_wire::Timestamp;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

pub const NOW: i64 = 1_800_000_000;

pub struct Issuer(Ed25519KeyPair);

impl Issuer {
    pub fn new(seed: u8) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap())
    }

    pub fn jwk(&self, id: &str) -> Value {
        json!({"kty": "OKP", "crv": "Ed25519", "kid": id, "x": encode(self.0.public_key())})
    }

    pub fn sign(&self, header: &Value, claims: &Value) -> String {
        self.sign_bytes(header.to_string().as_bytes(), claims.to_string().as_bytes())
    }

    pub fn sign_bytes(&self, header: &[u8], claims: &[u8]) -> String {
        let signed = format!("{}.{}", encode(header), encode(claims));
        format!("{signed}.{}", encode(self.0.sign(signed.as_bytes())))
    }
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn header() -> Value {
    json!({"alg": "EdDSA", "kid": "one"})
}

pub fn claims() -> Value {
    json!({"sub": "alice", "iss": "https://issuer", "aud": "carril", "exp": NOW + 60})
}

pub fn key_set(keys: &[Value]) -> KeySet {
    KeySet::parse(json!({"keys": keys}).to_string().as_bytes()).unwrap()
}

pub fn check(token: &str, keys: &KeySet) -> Result<Identity, TokenFault> {
    let rules = TokenRules {
        issuer: "https://issuer".into(),
        audiences: vec!["kafka".into(), "carril".into()],
        subject_claim: "sub".into(),
        skew: Duration::from_secs(30),
    };
    rules.check(token, keys, Timestamp(NOW * 1000))
}
