//! Which tokens are taken, and which keys.

use carril_security::sasl::{KeySet, KeySetError, TokenFault};
use carril_wire::Timestamp;
use ring::hmac;
use serde_json::{Value, json};

use crate::issuer::{Issuer, NOW, check, claims, encode, header, key_set};

/// A null removes the field.
fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    object
}

#[test]
fn a_good_token_names_its_user_until_it_lapses() {
    let (issuer, lapse) = (Issuer::new(1), Some(Timestamp((NOW + 90) * 1000)));
    let keys = key_set(&[Issuer::new(2).jwk("two"), issuer.jwk("one")]);
    for header in [header(), json!({"alg": "Ed25519"})] {
        let identity = check(&issuer.sign(&header, &claims()), &keys).unwrap();
        assert_eq!((identity.principal.as_str(), identity.expires), ("User:alice", lapse));
    }
}

#[test]
fn every_claim_is_checked() {
    let (issuer, keys) = (Issuer::new(1), key_set(&[Issuer::new(1).jwk("one")]));
    for (claim, value, fault) in [
        ("exp", json!(NOW - 29), None),
        ("exp", json!(NOW as f64 + 0.5), None),
        ("exp", json!(1e300), None),
        ("exp", json!(NOW - 30), Some("the token of 'alice' expired 30 s ago")),
        ("exp", json!(-1e300), Some("expired")),
        ("exp", json!("never"), Some("claim 'exp'")),
        ("exp", Value::Null, Some("claim 'exp'")),
        ("nbf", json!(NOW + 30), None),
        ("nbf", json!(NOW + 31), Some("not valid for another 31 s")),
        ("nbf", json!("now"), Some("claim 'nbf'")),
        ("aud", json!(["shop", "kafka"]), None),
        ("aud", json!(["shop", "carril2"]), Some("wrong audience, 'shop, carril2'")),
        ("aud", json!([]), Some("wrong audience")),
        ("aud", Value::Null, Some("claim 'aud'")),
        ("iss", json!("https://issuer/"), Some("wrong issuer, 'https://issuer/'")),
        ("iss", Value::Null, Some("claim 'iss'")),
        ("sub", json!(" "), Some("claim 'sub'")),
        ("sub", json!(7), Some("claim 'sub'")),
    ] {
        let outcome = check(&issuer.sign(&header(), &with(claims(), claim, value.clone())), &keys);
        match (outcome, fault) {
            (Ok(_), None) => {}
            (Err(found), Some(fault)) if found.to_string().contains(fault) => {}
            (outcome, _) => panic!("{claim} = {value} gave {outcome:?}"),
        }
    }
}

#[test]
fn a_token_cannot_choose_how_it_is_checked() {
    let (issuer, forger) = (Issuer::new(1), Issuer::new(2));
    let keys = key_set(&[issuer.jwk("one"), json!({"kty": "oct", "kid": "one", "k": "AQ"})]);
    let unsigned = |algorithm| {
        let header = with(header(), "alg", json!(algorithm));
        format!("{}.{}", encode(header.to_string()), encode(claims().to_string()))
    };
    let mac = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &[1]), unsigned("HS256").as_bytes());
    let bad_signature = || TokenFault::BadSignature("one".into());
    for (token, fault) in [
        (format!("{}.", unsigned("none")), TokenFault::Algorithm("none".into())),
        (format!("{}.{}", unsigned("HS256"), encode(mac)), TokenFault::Algorithm("HS256".into())),
        (format!("{}.", unsigned("EdDSA")), bad_signature()),
        (issuer.sign(&with(header(), "alg", json!("ES256")), &claims()), bad_signature()),
        (forger.sign(&with(header(), "jwk", forger.jwk("one")), &claims()), bad_signature()),
        (forger.sign(&with(header(), "kid", Value::Null), &claims()), TokenFault::NoMatchingKey),
        (
            issuer.sign(&with(header(), "kid", json!("two")), &claims()),
            TokenFault::UnknownKey("two".into()),
        ),
        (
            issuer.sign(&with(header(), "crit", json!(["b64"])), &claims()),
            TokenFault::Malformed("its header has critical extensions"),
        ),
    ] {
        assert_eq!(check(&token, &keys), Err(fault));
    }
}

#[test]
fn a_key_is_used_only_as_its_issuer_says() {
    let issuer = Issuer::new(1);
    for (field, value, is_used) in [
        ("use", json!("sig"), true),
        ("use", json!("enc"), false),
        ("key_ops", json!(["verify"]), true),
        ("key_ops", json!(["encrypt"]), false),
        ("alg", json!("EdDSA"), true),
        ("alg", json!("ES256"), false),
    ] {
        let keys = key_set(&[with(issuer.jwk("one"), field, value)]);
        assert_eq!(check(&issuer.sign(&header(), &claims()), &keys).is_ok(), is_used, "{field}");
    }
}

#[test]
fn keys_that_cannot_serve_are_named_and_the_rest_kept() {
    let rsa = |id, n: &[u8]| json!({"kty": "RSA", "kid": id, "n": encode(n), "e": "AQAB"});
    let keys = key_set(&[
        rsa("signed", &[&[0][..], &[255; 1024]].concat()),
        rsa("short", &[255; 128]),
        json!({"kty": "EC", "kid": "wide", "crv": "P-521"}),
        json!(7),
    ]);
    assert_eq!(keys.usable(), 1);
    let reasons = [
        "key 'short' does not have 2048 to 8192 bits",
        "key 'wide' is of an unsupported type",
        "key '' is malformed",
    ];
    assert_eq!(keys.skipped(), reasons);
    assert_eq!(KeySet::parse(b"[]"), Err(KeySetError::NoList));
    assert_eq!(KeySet::parse(b"secret"), Err(KeySetError::NotJson { line: 1, column: 1 }));
}
