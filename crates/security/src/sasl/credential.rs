//! SCRAM's arithmetic (RFC 5802, section 3). As in Kafka, a password is its UTF-8 bytes, without
//! SASLprep.

use std::num::NonZero;

use carril_metadata::access::{Credential, ScramMechanism};
use ring::rand::SystemRandom;
use ring::{digest, hmac, pbkdf2};
use subtle::ConstantTimeEq;

const DIGITS: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// A credential with a new salt. It takes milliseconds, so keep it off the network threads.
pub fn credential_from_password(
    mechanism: ScramMechanism,
    password: &str,
    iterations: u32,
) -> Credential {
    stretch(mechanism, password, &numeral(&random_key()), iterations)
}

/// The credential that `password` has under a given salt. It takes milliseconds.
pub fn stretch(
    mechanism: ScramMechanism,
    password: &str,
    salt: &[u8],
    iterations: u32,
) -> Credential {
    let salted = salted(mechanism, password, salt, iterations);
    credential_from_salted(mechanism, salt, iterations, &salted)
}

pub(super) fn salted(
    mechanism: ScramMechanism,
    password: &str,
    salt: &[u8],
    iterations: u32,
) -> Vec<u8> {
    let algorithm = match mechanism {
        ScramMechanism::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
        ScramMechanism::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
    };
    let mut salted = vec![0; mechanism.key_len()];
    let rounds = NonZero::new(iterations).unwrap_or(NonZero::<u32>::MIN);
    pbkdf2::derive(algorithm, rounds, salt, password.as_bytes(), &mut salted);
    salted
}

/// From a password that the client has stretched, as AlterUserScramCredentials sends it.
pub fn credential_from_salted(
    mechanism: ScramMechanism,
    salt: &[u8],
    iterations: u32,
    salted_password: &[u8],
) -> Credential {
    let client_key = sign(mechanism, salted_password, b"Client Key");
    Credential {
        salt: salt.into(),
        iterations,
        stored_key: hash(mechanism, client_key.as_ref()).as_ref().into(),
        server_key: sign(mechanism, salted_password, b"Server Key").as_ref().into(),
    }
}

/// From the operating system's generator.
pub fn random_key() -> [u8; 32] {
    ring::rand::generate(&SystemRandom::new()).expect("the system has random numbers").expose()
}

/// Takes the same time wherever the two differ, and whether or not their lengths do.
pub fn same_secret(one: &[u8], other: &[u8]) -> bool {
    let [one, other] = [one, other].map(|secret| digest::digest(&digest::SHA256, secret));
    one.as_ref().ct_eq(other.as_ref()).into()
}

pub(super) fn sign(mechanism: ScramMechanism, key: &[u8], message: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(algorithm(mechanism), key), message)
}

pub(super) fn hash(mechanism: ScramMechanism, bytes: &[u8]) -> digest::Digest {
    digest::digest(algorithm(mechanism).digest_algorithm(), bytes)
}

/// A keyed hash of several parts, such that no other parts give the same input.
pub(super) fn sign_parts(key: &hmac::Key, parts: &[&[u8]]) -> hmac::Tag {
    let mut context = hmac::Context::with_key(key);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    context.sign()
}

/// The first 130 bits of `random` in base 36. Kafka's tools make their salts so, and ours must not
/// be told from theirs.
pub(super) fn numeral(random: &[u8]) -> Vec<u8> {
    let mut number = random[..17].to_vec();
    number[0] &= 0b11;
    let mut digits = Vec::new();
    while digits.is_empty() || number.iter().any(|byte| *byte != 0) {
        let mut rest = 0;
        for byte in &mut number {
            let value = rest << 8 | usize::from(*byte);
            (*byte, rest) = ((value / DIGITS.len()) as u8, value % DIGITS.len());
        }
        digits.insert(0, DIGITS[rest]);
    }
    digits
}

pub(super) fn is_numeral(salt: &[u8]) -> bool {
    (20..=26).contains(&salt.len()) && salt.iter().all(|byte| DIGITS.contains(byte))
}

fn algorithm(mechanism: ScramMechanism) -> hmac::Algorithm {
    match mechanism {
        ScramMechanism::Sha256 => hmac::HMAC_SHA256,
        ScramMechanism::Sha512 => hmac::HMAC_SHA512,
    }
}
