//! The single messages of PLAIN and OAUTHBEARER.

use carril_security::sasl::{Bearer, Cause, Identity, Plain};

#[test]
fn plain_takes_no_authorization_id_but_the_users_own() {
    for message in ["\0alice\0pass word", "alice\0alice\0pass word"] {
        let Plain { user, password } = Plain::parse(message.as_bytes()).unwrap();
        assert_eq!((user, password), ("alice", "pass word"));
    }
    let refusal = Plain::parse(b"admin\0alice\0secret").err();
    assert!(matches!(refusal, Some(Cause::Impersonation { .. })));
}

#[test]
fn plain_needs_three_fields_of_text() {
    let messages: [&[u8]; 6] = [b"", b"a\0b", b"\0a\0b\0", b"\0\0b", b"\0a\0", b"\0a\0\xff"];
    for message in messages {
        assert!(matches!(Plain::parse(message).err(), Some(Cause::Malformed(_))), "{message:?}");
    }
}

#[test]
fn a_token_is_found_among_extensions() {
    for message in [
        "n,,\x01auth=Bearer a.b.c\x01\x01",
        "n,a=alice,\x01host=example.com\x01port=143\x01auth=bearer  a.b.c\x01\x01",
        "n,,\x01auth=Bearer a.b.c\x01logicalCluster=lkc-1\x01\x01",
        "n,,\x01auth=Bearer a.b.c\x01\x01\x01",
    ] {
        let bearer = Bearer::parse(message.as_bytes()).unwrap();
        assert_eq!(bearer.token, "a.b.c");
        assert!(bearer.admit(Identity::user("alice")).is_ok());
    }
}

#[test]
fn a_token_stands_only_for_its_subject() {
    let bearer = Bearer::parse(b"n,a=admin,\x01auth=Bearer a.b.c\x01\x01").unwrap();
    assert!(matches!(bearer.admit(Identity::user("alice")), Err(Cause::Impersonation { .. })));
}

#[test]
fn a_bearer_message_needs_exactly_one_token() {
    for message in [
        "\x01",
        "n,,\x01\x01",
        "n,,\x01host=a\x01\x01",
        "n,,\x01auth=Basic a\x01\x01",
        "n,,\x01auth=Bearer a\x01",
        "n,,\x01auth=Bearer a\x01auth=Bearer b\x01\x01",
    ] {
        let refusal = Bearer::parse(message.as_bytes()).err();
        assert!(matches!(refusal, Some(Cause::Malformed(_))), "{message:?}");
    }
}
