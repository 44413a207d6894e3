//! The index against a reading of Kafka's rules that looks at every ACL.

use std::net::IpAddr;

use carril_metadata::access::{Hosts, Permission};
use carril_metadata::{Image, Record};
use fastrand::Rng;

use super::*;
use crate::Principal;

const USERS: [&str; 4] = ["alice", "al", "bob", "root"];
const PRINCIPALS: [&str; 6] =
    ["User:alice", "User:al", "User:bob", "User:*", "User:root", "Group:alice"];
const ADDRESSES: [&str; 4] = ["10.0.0.1", "10.0.0.2", "10.1.0.1", "::1"];
const HOSTS: [&str; 10] = [
    "*",
    "*",
    "*",
    "10.0.0.1",
    "10.1.0.1",
    "10.0.0.0/16",
    "10.0.0.0/8",
    "::1",
    "0:0:0:0:0:0:0:1",
    "localhost",
];

struct Model<'a> {
    acls: &'a Acls,
    policy: &'a AclPolicy,
    caller: &'a Caller,
}

impl Model<'_> {
    fn allows(&self, operation: Operation, kind: ResourceKind, name: &str) -> bool {
        let bearing: Vec<_> =
            self.acls.iter().filter(|acl| acl.kind == kind && acl.covers(name)).collect();
        let says = |permission| {
            let mut own = bearing.iter().filter(|acl| self.is_meant(acl));
            own.any(|acl| acl.permission == permission && reaches(acl, operation))
        };
        self.policy.super_users.contains(self.caller.principal.as_str())
            || (bearing.is_empty() && self.policy.allows_if_no_acl)
            || (says(Permission::Allow) && !says(Permission::Deny))
    }

    /// No ACL spells `?`, so these names stand for all there are.
    fn allows_any(&self, operation: Operation, kind: ResourceKind) -> bool {
        let names = self.acls.iter().flat_map(|acl| [acl.name.clone(), format!("{}?", acl.name)]);
        names.chain(["?".into()]).any(|name| self.allows(operation, kind, &name))
    }

    fn is_meant(&self, acl: &Acl) -> bool {
        ["User:*", self.caller.principal.as_str()].contains(&&*acl.principal)
            && Hosts::parse(&acl.host).is_some_and(|it| it.around(self.caller.host) == Some(it))
    }
}

fn reaches(acl: &Acl, operation: Operation) -> bool {
    use Operation::*;
    let is_implied = matches!(
        (acl.operation, operation),
        (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
    );
    [All, operation].contains(&acl.operation) || (is_implied && acl.permission == Permission::Allow)
}

fn name(rng: &mut Rng) -> String {
    (0..rng.usize(1..5)).map(|_| rng.choice(['a', 'a', 'b', 'é', 'è', '*']).unwrap()).collect()
}

fn random_acl(rng: &mut Rng) -> Acl {
    Acl {
        kind: rng.choice([ResourceKind::Topic, ResourceKind::Topic, ResourceKind::Group]).unwrap(),
        name: name(rng),
        pattern: *rng.choice(Pattern::EACH).unwrap(),
        principal: rng.choice(PRINCIPALS).unwrap().into(),
        host: rng.choice(HOSTS).unwrap().into(),
        operation: *rng.choice(&Operation::EACH[..10]).unwrap(),
        permission: if rng.u8(..4) == 0 { Permission::Deny } else { Permission::Allow },
    }
}

fn caller(user: &str, address: &str) -> Caller {
    Caller::new(Principal::user(user), address.parse::<IpAddr>().unwrap())
}

fn churn(image: &mut Image, rng: &mut Rng, scale: usize) {
    let doomed: Vec<_> = image.acls().iter().filter(|_| rng.u8(..4) == 0).cloned().collect();
    doomed.into_iter().for_each(|acl| image.apply(Record::AclDeleted(acl)));
    (0..rng.usize(..=scale)).for_each(|_| image.apply(Record::AclCreated(random_acl(rng))));
    if rng.u8(..8) == 0 {
        *image = Image::decode(&image.encode()).unwrap();
    }
}

/// Returns how many of its questions were answered with yes.
fn compare(authorizer: &Authorizer, acls: &Acls, policy: &AclPolicy, rng: &mut Rng) -> usize {
    let caller = &caller(rng.choice(USERS).unwrap(), rng.choice(ADDRESSES).unwrap());
    let model = Model { acls, policy, caller };
    let operations = &Operation::EACH[1..11];
    let operation = *rng.choice(operations).unwrap();
    let any = authorizer.allows_any(caller, operation, ResourceKind::Group);
    assert_eq!(any, model.allows_any(operation, ResourceKind::Group), "{caller:?} {operation}");
    let ask = |_: &_| {
        let (name, operation) = (name(rng), *rng.choice(operations).unwrap());
        let resource = rng.choice([Resource::Topic(&name), Resource::Group(&name)]).unwrap();
        let expected = model.allows(operation, resource.kind(), &name);
        let decided = authorizer.allows(caller, operation, resource);
        assert_eq!(decided, expected, "{caller:?} {operation} {resource} {acls:#?}");
        expected
    };
    (0..25).filter(ask).count()
}

#[test]
fn it_decides_like_the_model_as_acls_come_and_go_and_an_old_copy_stays_as_it_was() {
    let mut allowed = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let super_users = ["User:root".to_owned()].into();
        let policy = AclPolicy { super_users, allows_if_no_acl: seed % 2 == 0 };
        let (mut image, mut authorizer) = (Image::default(), Authorizer::enforcing(policy.clone()));
        for _ in 0..10 {
            let (old, old_acls) = (authorizer.clone(), image.acls().clone());
            churn(&mut image, rng, [2, 12, 80][seed as usize % 3]);
            authorizer.follow(image.acls());
            assert_eq!(authorizer.generation() == old.generation(), *image.acls() == old_acls);
            allowed += compare(&authorizer, image.acls(), &policy, rng);
            compare(&old, &old_acls, &policy, rng);
        }
        authorizer.follow(&Acls::default());
        let kinds = &authorizer.0.unwrap().kinds;
        assert!(kinds.iter().all(|kind| kind.wildcard.is_empty() && kind.named.is_bare()));
    }
    assert!((4000..11_000).contains(&allowed), "{allowed} of 15,000");
}

fn enforcing(acls: impl IntoIterator<Item = Acl>) -> Authorizer {
    let (mut image, mut authorizer) =
        (Image::default(), Authorizer::enforcing(AclPolicy::default()));
    acls.into_iter().for_each(|acl| image.apply(Record::AclCreated(acl)));
    authorizer.follow(image.acls());
    authorizer
}

fn grant(name: &str, user: &str, operation: Operation) -> Acl {
    Acl {
        kind: ResourceKind::Topic,
        name: name.into(),
        pattern: Pattern::Prefixed,
        principal: format!("User:{user}"),
        host: "*".into(),
        operation,
        permission: Permission::Allow,
    }
}

#[test]
fn operations_are_reported_with_kafkas_numbers() {
    let alice = &caller("alice", "::1");
    let all = [Resource::Topic("t"), Resource::Group("g"), Resource::Cluster];
    let reported = all.map(|resource| Authorizer::default().operations(alice, resource));
    assert_eq!(reported, [0b0_1101_1111_1000, 0b0_1101_0100_1000, 0b1_1111_1010_0000]);
    let reader = enforcing([grant("t", "alice", Operation::Read)]);
    assert_eq!(all.map(|resource| reader.operations(alice, resource)), [1 << 3 | 1 << 8, 0, 0]);
}

#[test]
fn a_decision_allocates_nothing() {
    let names = (0..1000).map(|n| n.to_string());
    let write = |name: &str, user: &str| grant(name, user, Operation::Write);
    let authorizer = enforcing(names.flat_map(|n| [write(&n, "7"), write("7", &n)]));
    let caller = caller("7", "10.0.0.1");
    let decide = || assert!(authorizer.allows(&caller, Operation::Write, Resource::Topic("777")));
    assert_eq!(allocation_counter::measure(decide).count_total, 0);
}

#[test]
fn one_more_acl_copies_only_the_path_to_it() {
    let (mut image, mut authorizer) = (Image::default(), enforcing([]));
    let acl = |n: u32| Record::AclCreated(grant(&format!("topic-{n}"), "alice", Operation::Read));
    (0..10_000).for_each(|n| image.apply(acl(n)));
    authorizer.follow(image.acls());
    let _in_use = authorizer.clone();
    image.apply(acl(10_000));
    let used = allocation_counter::measure(|| authorizer.follow(image.acls()));
    assert!(used.bytes_total < 10_000, "{used:?}");
}

#[test]
fn the_deepest_tree_fits_the_stack() {
    let acls = (1..=1024).map(|length| grant(&"a".repeat(length), "alice", Operation::Read));
    let bob = caller("bob", "::1");
    assert!(!enforcing(acls).allows_any(&bob, Operation::Read, ResourceKind::Topic));
}
