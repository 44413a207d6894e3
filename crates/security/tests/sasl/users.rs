//! Stored users, decoys and remembered passwords.

use std::collections::BTreeSet;

use carril_metadata::access::ScramMechanism::{self, Sha256, Sha512};
use carril_metadata::access::{Credential, SaltKey};
use carril_metadata::{Image, Record};
use carril_security::sasl::{
    Account, Accounts, Cause, Remembered, credential_from_password, stretch,
};

/// Few iterations keep the tests quick.
pub fn credential(mechanism: ScramMechanism, password: &str) -> Credential {
    credential_from_password(mechanism, password, 2)
}

pub fn image(key: u8, users: &[(&str, ScramMechanism, Credential)]) -> Image {
    let mut image = Image::default();
    image.apply(Record::SaltKey(SaltKey([key; 32])));
    for (user, mechanism, credential) in users {
        let mut all = image.user(user).cloned().unwrap_or_default();
        all.insert(*mechanism, credential.clone());
        image.apply(Record::User((*user).into(), all));
    }
    image
}

pub fn accounts(image: &Image) -> Accounts<'_> {
    Accounts { image, admin: Some("admin") }
}

#[test]
fn a_decoy_depends_on_the_key_the_name_and_the_mechanism_alone() {
    let salt =
        |image: &Image, user, mechanism| accounts(image).account(user, mechanism).credential.salt;
    let (before, other) = (image(1, &[]), image(2, &[]));
    let after = image(1, &[("alice", Sha256, credential(Sha256, "secret"))]);
    let restarted = Image::decode(&after.encode()).unwrap();
    assert_eq!(salt(&before, "bob", Sha256), salt(&restarted, "bob", Sha256));

    let salts = [
        (&before, "bob", Sha256),
        (&before, "bob", Sha512),
        (&before, "eve", Sha256),
        (&other, "bob", Sha256),
    ];
    assert_eq!(BTreeSet::from(salts.map(|(image, user, hash)| salt(image, user, hash))).len(), 4);
}

#[test]
fn decoys_take_the_form_of_most_credentials() {
    let raw = |user| (user, Sha256, stretch(Sha256, "secret", &[200; 100], 3));
    let image = image(1, &[raw("a"), raw("b"), ("c", Sha256, credential(Sha256, "secret"))]);
    let Account { credential, absence } = accounts(&image).account("bob", Sha256);
    assert_eq!((credential.iterations, credential.salt.len()), (3, 100));
    assert_eq!(absence, Some(Cause::UnknownUser("bob".into())));
}

#[test]
fn made_up_salts_are_130_bit_numerals_like_those_of_kafkas_tools() {
    let image = image(1, &[]);
    let salt = |n: u32| accounts(&image).account(&n.to_string(), Sha256).credential.salt;
    let salts: Vec<_> = (0..500).map(|n| String::from_utf8(salt(n)).unwrap()).collect();
    assert!(salts.iter().all(|salt| salt.len() < 26 || salt.starts_with('1')));
    // 36^25 is 0.594 of 2^130.
    assert!((160..250).contains(&salts.iter().filter(|salt| salt.len() == 26).count()));
}

#[test]
fn a_plain_password_may_be_that_of_either_credential() {
    let image = image(
        1,
        &[
            ("alice", Sha256, credential(Sha256, "one")),
            ("alice", Sha512, credential(Sha512, "two")),
            ("bob", Sha512, credential(Sha512, "three")),
            ("admin", Sha256, credential(Sha256, "stored")),
        ],
    );
    let run = |user, password| accounts(&image).password_check(user, password).run();
    for (user, password) in [("alice", "one"), ("alice", "two"), ("bob", "three")] {
        assert_eq!(run(user, password), Ok(()));
    }
    assert_eq!(run("bob", "one"), Err(Cause::WrongPassword("bob".into())));
    assert_eq!(run("admin", "stored"), Err(Cause::WrongPassword("admin".into())));
    assert_eq!(run("eve", "one"), Err(Cause::UnknownUser("eve".into())));
}

#[test]
fn a_remembered_password_holds_for_one_user_and_one_credential() {
    let shared = credential(Sha256, "secret");
    let old = image(1, &[("alice", Sha256, shared.clone()), ("bob", Sha256, shared)]);
    let new = image(1, &[("alice", Sha256, credential(Sha256, "secret"))]);
    let mut remembered = Remembered::default();
    remembered.keep(&accounts(&old).password_check("alice", "secret"));

    let mut recalls =
        |image, user, word| remembered.recalls(&accounts(image).password_check(user, word));
    assert!(recalls(&old, "alice", "secret"));
    assert!(!recalls(&old, "alice", "secreT") && !recalls(&old, "alices", "ecret"));
    assert!(!recalls(&old, "bob", "secret") && !recalls(&new, "alice", "secret"));
}

#[test]
fn only_passwords_in_use_stay_remembered() {
    let (image, mut remembered) = (image(1, &[]), Remembered::default());
    let check = |user: &str| accounts(&image).password_check(user, "secret");
    let (idle, busy) = (check("idle"), check("busy"));
    remembered.keep(&idle);
    remembered.keep(&busy);
    for number in 0..4200 {
        remembered.keep(&check(&number.to_string()));
        assert!(remembered.recalls(&busy));
    }
    assert!(!remembered.recalls(&idle));
}
