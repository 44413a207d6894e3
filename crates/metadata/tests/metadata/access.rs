//! How ACLs, users and quotas are stored and found.

use carril_metadata::access::*;
use carril_metadata::{Change, Image, Record};

use crate::encoding::hex;
use crate::image_of;

const ACL: &str = "0101670103553a61012a0200";
const USER: &str = "130175010101aa802001bb01cc";
const QUOTA: &str = "140100010101630102808080808080808040";

fn acl() -> Acl {
    Acl {
        kind: ResourceKind::Group,
        name: "g".into(),
        pattern: Pattern::Prefixed,
        principal: "U:a".into(),
        host: "*".into(),
        operation: Operation::Write,
        permission: Permission::Deny,
    }
}

/// In the order of a snapshot, each with its bytes.
fn records() -> [(Record, String); 4] {
    let (salt, stored_key, server_key) = (vec![0xaa], vec![0xbb], vec![0xcc]);
    let credential = Credential { salt, iterations: 4096, stored_key, server_key };
    let (user, client_id) = (Some(EntityName::Default), Some(EntityName::Named("c".into())));
    let quota = Quota::from_iter([(QuotaKind::Request, 2.0)]);
    [
        (Record::AclCreated(acl()), format!("11{ACL}")),
        (Record::User("u".into(), [(ScramMechanism::Sha512, credential)].into()), USER.into()),
        (Record::Quota(QuotaEntity { user, client_id }, quota), QUOTA.into()),
        (Record::SaltKey(SaltKey([0xdd; 32])), format!("15{}", "dd".repeat(32))),
    ]
}

#[test]
fn the_records_keep_their_bytes_in_format_3() {
    for (record, bytes) in
        records().into_iter().chain([(Record::AclDeleted(acl()), format!("12{ACL}"))])
    {
        let change = Change { based_on: 0, records: vec![record] };
        assert_eq!(hex(&change.encode()), format!("030001{bytes}"));
        assert_eq!(Change::decode(&change.encode()).unwrap(), change);
    }
}

#[test]
fn each_term_keeps_its_stored_position_and_kafkas_number() {
    fn check<T: Copy + serde::Serialize>(each: &[T], code: fn(T) -> i8, first: i8) {
        for (position, term) in (0..).zip(each) {
            assert_eq!(postcard::to_stdvec(term).unwrap(), [position as u8]);
            assert_eq!(code(*term), first + position);
        }
    }
    check(ResourceKind::EACH, ResourceKind::code, 2);
    check(Pattern::EACH, Pattern::code, 3);
    check(Operation::EACH, Operation::code, 2);
    check(Permission::EACH, Permission::code, 2);
    check(ScramMechanism::EACH, ScramMechanism::code, 1);
    assert_eq!(postcard::to_stdvec(&QuotaKind::EACH).unwrap(), [0, 1, 2]);
    assert_eq!(Operation::from_name("DescribeConfigs"), Some(Operation::DescribeConfigs));
}

#[test]
fn a_snapshot_holds_them() {
    let image = image_of(records().map(|(record, _)| record));
    assert!(hex(&image.encode()).ends_with(&records().map(|(_, bytes)| bytes).concat()));
    assert_eq!(Image::decode(&image.encode()).unwrap(), image);
}

#[test]
fn no_key_or_salt_is_ever_printed() {
    let printed =
        format!("{:?} {:?}", records().map(|it| it.0), image_of(records().map(|it| it.0)));
    assert!(printed.contains("iterations: 4096"));
    assert!([0xaa, 0xbb, 0xcc, 0xdd].iter().all(|byte| !printed.contains(&byte.to_string())));
}

#[test]
fn a_filter_finds_by_its_short_cuts_what_a_full_search_would() {
    let mut all = Vec::new();
    for kind in [ResourceKind::Topic, ResourceKind::Group] {
        for (name, principal) in
            ["*", "a", "ab"].into_iter().flat_map(|n| [(n, "U:a"), (n, "U:ab")])
        {
            let (name, principal) = (name.to_owned(), principal.to_owned());
            let each = Acl { kind, name, principal, ..acl() };
            all.push(Acl { pattern: Pattern::Literal, operation: Operation::All, ..each.clone() });
            all.push(each);
        }
    }
    let image = image_of(all.iter().cloned().map(Record::AclCreated));
    for (one, omitted) in all.iter().flat_map(|one| (0..16).map(move |bits| (one, bits))) {
        let exact = AclFilter::from(one.clone());
        assert_eq!(image.acls().picked(&exact), [one]);
        for pattern in [PatternFilter::Any, PatternFilter::Match, exact.pattern] {
            let filter = AclFilter {
                kind: exact.kind.filter(|_| omitted & 1 == 0),
                name: exact.name.clone().filter(|_| omitted & 2 == 0),
                principal: exact.principal.clone().filter(|_| omitted & 4 == 0),
                operation: exact.operation.filter(|_| omitted & 8 == 0),
                pattern,
                ..exact.clone()
            };
            let searched: Vec<_> = image.acls().iter().filter(|acl| filter.picks(acl)).collect();
            assert!(searched.contains(&one));
            assert_eq!(image.acls().picked(&filter), searched, "{filter:?}");
        }
    }
}

#[test]
fn a_host_is_every_address_one_address_or_a_network() {
    for (host, inside, outside) in [
        ("10.0.0.7", "10.0.0.7", "10.0.0.8"),
        ("::ffff:10.0.0.7", "10.0.0.7", "::1"),
        ("0:0:0:0:0:0:0:1", "::1", "::2"),
        ("10.1.2.3/15", "10.0.0.0", "10.2.0.0"),
        ("0.0.0.0/0", "255.255.255.255", "::"),
        ("2001:db8::/32", "2001:db8:ffff::1", "2001:db9::"),
        ("::/0", "ffff::", "0.0.0.0"),
    ] {
        let hosts = Hosts::parse(host).unwrap();
        let includes = |address: &str| hosts.around(address.parse().unwrap()) == Some(hosts);
        assert!(includes(inside) && !includes(outside), "{host}");
    }
    for host in
        ["", "localhost", "10.0.0.*", "10.0.0.0/", "10.0.0.0/33", "::/129", "::ffff:a00:0/104"]
    {
        assert_eq!(Hosts::parse(host), None, "{host}");
    }
}
