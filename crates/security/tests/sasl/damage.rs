//! Seeded damage to good messages. It never panics, never gets anyone in, and never reaches the
//! log as more than one short line.

use carril_metadata::access::ScramMechanism::Sha256;
use carril_security::sasl::{Bearer, KeySet, Plain, ScramOpening};
use serde_json::json;

use crate::issuer::{Issuer, check, claims, header, key_set};
use crate::scram::{account, challenge, prove};

const SEEDS: u64 = 1500;
const TELLING: &[u8] = b"\0\x01\n,=.\"{}[]:-e9\xc3\xff";

fn damaged(good: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let damage = |seed| {
        let (mut rng, mut bytes) = (fastrand::Rng::with_seed(seed), good.to_vec());
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..=bytes.len());
            let span = at..bytes.len().min(at + rng.usize(..8));
            let put = match rng.u8(..5) {
                0 => Vec::new(),
                1 => vec![rng.u8(..)],
                2 => bytes[span.clone()].repeat(rng.usize(2..300)),
                3 => "ñ\u{2028}".into(),
                _ => vec![TELLING[rng.usize(..TELLING.len())]],
            };
            bytes.splice(span, put);
        }
        bytes
    };
    (0..SEEDS).map(damage).filter(move |bytes| bytes != good)
}

fn assert_loggable(cause: impl ToString) {
    let line = cause.to_string();
    assert!(line.len() < 2500 && !line.contains(char::is_control), "{line:?}");
    assert!(!line.contains("hunter2"), "{line:?}");
}

#[test]
fn first_messages() {
    let goods = [
        "alice\0alice\0hunter2",
        "n,a=al=2Cice,n=al=2Cice,r=abc,x=y",
        "n,a=alice,\x01auth=Bearer hunter2\x01x=y\x01\x01",
    ];
    for message in goods.iter().flat_map(|good| damaged(good.as_bytes())) {
        let refusals = [
            Plain::parse(&message).err(),
            ScramOpening::parse(Sha256, &message).err(),
            Bearer::parse(&message).err(),
        ];
        refusals.into_iter().flatten().for_each(assert_loggable);
    }
}

#[test]
fn a_scram_proof() {
    let (challenge, account) = (challenge(Sha256, "n,,n=alice,r=abc"), account(Sha256));
    let good = prove(&challenge, "n=alice,r=abc", "c=biws,r=abcSERVER");
    assert!(challenge.finish(&good, account.clone()).is_ok());
    for message in damaged(&good) {
        assert_loggable(challenge.finish(&message, account.clone()).unwrap_err());
    }
}

#[test]
fn a_token() {
    let (issuer, keys) = (Issuer::new(1), key_set(&[Issuer::new(1).jwk("one")]));
    let good = issuer.sign(&header(), &claims());
    assert!(check(&good, &keys).is_ok());
    for token in damaged(good.as_bytes()) {
        assert_loggable(check(&String::from_utf8_lossy(&token), &keys).unwrap_err());
    }
}

#[test]
fn claims_that_the_issuer_has_signed() {
    let (issuer, keys) = (Issuer::new(1), key_set(&[Issuer::new(1).jwk("one")]));
    for claims in damaged(claims().to_string().as_bytes()).take(300) {
        let token = issuer.sign_bytes(header().to_string().as_bytes(), &claims);
        check(&token, &keys).err().into_iter().for_each(assert_loggable);
    }
}

#[test]
fn a_key_set() {
    let forged = Issuer::new(2).sign(&header(), &claims());
    let good = json!({"keys": [Issuer::new(1).jwk("one")]}).to_string();
    for document in damaged(good.as_bytes()) {
        match KeySet::parse(&document) {
            Ok(keys) => {
                keys.skipped().iter().for_each(assert_loggable);
                assert_loggable(check(&forged, &keys).unwrap_err());
            }
            Err(error) => assert_loggable(error),
        }
    }
}
