//! Whole SCRAM exchanges.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carril_metadata::access::ScramMechanism::{self, Sha256, Sha512};
use carril_metadata::settings::SaslMechanism;
use carril_security::sasl::{Account, Cause, ScramChallenge, ScramOpening, stretch};
use ring::{digest, hmac, pbkdf2};

use crate::users::{accounts, credential, image};

pub const PASSWORD: &str = "contraseña";

pub fn account(mechanism: ScramMechanism) -> Account {
    Account { credential: stretch(mechanism, PASSWORD, b"salt", 2), absence: None }
}

pub fn challenge(mechanism: ScramMechanism, first: &str) -> ScramChallenge {
    ScramOpening::parse(mechanism, first.as_bytes())
        .unwrap()
        .challenge(account(mechanism), "SERVER")
}

/// The client's last message, for the salt of [`account`].
pub fn prove(challenge: &ScramChallenge, bare: &str, unsigned: &str) -> Vec<u8> {
    let (stretching, signing) = match challenge.opening().mechanism() {
        Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
        Sha512 => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
    };
    let sign = |key: &[u8], message: &[u8]| hmac::sign(&hmac::Key::new(signing, key), message);
    let mut salted = vec![0; signing.digest_algorithm().output_len()];
    pbkdf2::derive(stretching, 2.try_into().unwrap(), b"salt", PASSWORD.as_bytes(), &mut salted);
    let key = sign(&salted, b"Client Key");
    let stored = digest::digest(signing.digest_algorithm(), key.as_ref());
    let signed = [bare.as_bytes(), challenge.message(), unsigned.as_bytes()].join(&b',');
    let signature = sign(stored.as_ref(), &signed);
    let proof: Vec<u8> = key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
    format!("{unsigned},p={}", STANDARD.encode(proof)).into_bytes()
}

fn exchange(
    mechanism: ScramMechanism,
    header: &str,
    bare: &str,
    unsigned: &str,
) -> Result<(), Cause> {
    let challenge = challenge(mechanism, &[header, bare].concat());
    challenge.finish(&prove(&challenge, bare, unsigned), account(mechanism)).map(drop)
}

#[test]
fn the_example_of_rfc_7677() {
    let salt = STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
    let account = Account { credential: stretch(Sha256, "pencil", &salt, 4096), absence: None };
    let opening = ScramOpening::parse(Sha256, b"n,,n=user,r=rOprNGfwEbeRWgbNEkqO").unwrap();
    let challenge = opening.challenge(account.clone(), "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
    let nonce = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    assert_eq!(
        challenge.message(),
        format!("{nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096").as_bytes()
    );

    let reply = format!("c=biws,{nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
    let last = challenge.finish(reply.as_bytes(), account).unwrap();
    assert_eq!(last, b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
}

#[test]
fn every_form_that_clients_send_is_taken() {
    for mechanism in [Sha256, Sha512] {
        for (header, bare, unsigned) in [
            ("n,,", "n=alice,r=abc", "c=biws,r=abcSERVER"),
            ("n,,", "n=alice,r=abc", "c=biws,r=abcabcSERVER"),
            ("y,,", "n=alice,r=abc", "c=eSws,r=abcSERVER"),
            ("n,a=alice,", "n=alice,r=abc", "c=bixhPWFsaWNlLA==,r=abcSERVER"),
            ("n,a=alice,", "n=alice,r=abc", "c=biws,r=abcSERVER"),
            ("n,,", "n=alice,r=abc,tokenauth=false,x=", "c=biws,r=abcSERVER,y=z"),
        ] {
            assert_eq!(exchange(mechanism, header, bare, unsigned), Ok(()), "{header}{bare}");
        }
    }
}

#[test]
fn a_true_proof_of_another_nonce_or_header_is_refused() {
    for (header, unsigned) in [
        ("n,,", "c=biws,r=abcOTHER"),
        ("n,,", "c=biws,r=abc"),
        ("n,,", "c=biws,r=xabcSERVER"),
        ("n,,", "c=eSws,r=abcSERVER"),
        ("y,,", "c=biws,r=abcSERVER"),
    ] {
        let outcome = exchange(Sha256, header, "n=alice,r=abc", unsigned);
        assert!(matches!(outcome, Err(Cause::Malformed(_))), "{header}{unsigned}");
    }
}

#[test]
fn a_name_is_unescaped_once() {
    let opening = ScramOpening::parse(Sha256, "n,,n=a=2Cb=3D2C ñ,r=abc".as_bytes()).unwrap();
    assert_eq!(opening.user(), "a,b=2C ñ");
}

#[test]
fn a_bad_opening_is_refused_with_its_cause() {
    for (message, cause) in [
        ("", "GS2 header"),
        ("p=tls-unique,,n=alice,r=abc", "channel bindings are not supported"),
        ("n,,m=x,n=alice,r=abc", "mandatory SCRAM extensions"),
        ("n,,n=alice,r=abc,tokenauth=true", "delegation tokens"),
        ("n,a=bob,n=alice,r=abc", "user 'alice' asked to act as 'bob'"),
        ("n,,n=a=b,r=abc", "=3D"),
        ("n,,n=a=2ñ,r=abc", "=3D"),
        ("n,,n=,r=abc", "empty"),
        ("n,,n=alice", "the nonce is missing"),
        ("n,,n=alice,r=a\nb", "not printable"),
        (&format!("n,,n=alice,r={}", "a".repeat(20_000)), "too long"),
    ] {
        let refusal = ScramOpening::parse(Sha256, message.as_bytes()).err().expect(message);
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[test]
fn the_log_tells_failures_apart_and_the_client_cannot() {
    let image = image(
        1,
        &[
            ("changed", Sha256, credential(Sha256, "new")),
            ("other", Sha512, credential(Sha512, PASSWORD)),
            ("wrong", Sha256, stretch(Sha256, "other", b"salt", 2)),
        ],
    );
    for (user, logged) in [
        ("changed", "the credential of user 'changed' changed during the exchange"),
        ("other", "user 'other' has no SCRAM-SHA-256 credential"),
        ("wrong", "wrong password for user 'wrong'"),
        ("no\nbody", "unknown user 'no\\nbody'"),
    ] {
        let bare = format!("n={user},r=abc");
        let challenge = challenge(Sha256, &format!("n,,{bare}"));
        let reply = prove(&challenge, &bare, "c=biws,r=abcSERVER");
        let cause = challenge.finish(&reply, accounts(&image).account(user, Sha256)).unwrap_err();
        assert_eq!(cause.to_string(), logged);
        assert_eq!(
            cause.message(SaslMechanism::ScramSha256),
            "Authentication failed during authentication due to invalid credentials with SASL \
             mechanism SCRAM-SHA-256"
        );
    }
}
