//! No SASL message, token or key set panics a parser, proves anything, or forges a log line.

#![no_main]

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use carril_metadata::access::ScramMechanism::Sha256;
use carril_security::sasl::{
    Account, Bearer, KeySet, Plain, ScramOpening, TokenRules, credential_from_salted,
};
use carril_wire::Timestamp;
use ring::signature::{Ed25519KeyPair, KeyPair};

// The input is two messages, parted by a byte that no text has.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut halves = data.splitn(2, |byte| *byte == 0xff);
    let [first, second] = [(); 2].map(|()| halves.next().unwrap_or_default());
    loggable(Plain::parse(first));
    loggable(Bearer::parse(first));
    scram(first, second);
    scram(b"n,,n=alice,r=a", first);
    if let Some(keys) = loggable(KeySet::parse(first)) {
        check(&String::from_utf8_lossy(second), &keys);
    }
    signed(first, second);
});

fn scram(first: &[u8], second: &[u8]) {
    let Some(opening) = loggable(ScramOpening::parse(Sha256, first)) else { return };
    let credential = credential_from_salted(Sha256, b"salt", 4096, &[7; 32]);
    let account = Account { credential, absence: None };
    let challenge = opening.challenge(account.clone(), "b");
    assert!(loggable(challenge.finish(second, account)).is_none());
}

/// A true signature lets the fuzzer reach the claims.
fn signed(header: &[u8], claims: &[u8]) {
    let key = Ed25519KeyPair::from_seed_unchecked(&[1; 32]).unwrap();
    let x = URL_SAFE_NO_PAD.encode(key.public_key());
    let keys = format!(r#"{{"keys":[{{"kty":"OKP","crv":"Ed25519","x":"{x}"}}]}}"#);
    let header = if header.is_empty() { br#"{"alg":"EdDSA"}"# } else { header };
    let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
    let token = format!("{signed}.{}", URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes())));
    check(&token, &KeySet::parse(keys.as_bytes()).unwrap());
}

fn check(token: &str, keys: &KeySet) {
    let (issuer, audiences, subject_claim) = ("i".into(), vec!["a".into()], "sub".into());
    let rules = TokenRules { issuer, audiences, subject_claim, skew: Duration::from_secs(1) };
    let now = Timestamp(5000);
    if let Some(identity) = loggable(rules.check(token, keys, now)) {
        assert!(identity.expires > Some(now) && !identity.principal.name().is_empty());
    }
}

fn loggable<T>(outcome: Result<T, impl ToString>) -> Option<T> {
    let line = outcome.as_ref().err().map(ToString::to_string).unwrap_or_default();
    assert!(line.len() < 2500 && !line.contains(char::is_control), "{line:?}");
    outcome.ok()
}
