//! ACLs, users and quotas.

use carril_controller::*;
use carril_metadata::Record;
use carril_metadata::access::ScramMechanism::{Sha256, Sha512};
use carril_metadata::access::*;
use carril_wire::ErrorCode::*;

use crate::cluster::*;

pub fn acl(topic: &str) -> Acl {
    Acl {
        kind: ResourceKind::Topic,
        name: topic.into(),
        pattern: Pattern::Literal,
        principal: "U:a".into(),
        host: "*".into(),
        operation: Operation::Read,
        permission: Permission::Allow,
    }
}

pub fn alter<const N: usize>(
    user: &str,
    changes: [(ScramMechanism, Option<Credential>); N],
) -> AlterUser {
    AlterUser { user: user.into(), changes: changes.into(), salt_key: SaltKey([7; 32]) }
}

pub fn limit(user: &str, rate: f64) -> AlterQuota {
    let entity = QuotaEntity { user: Some(EntityName::Named(user.into())), client_id: None };
    let set = Quota::from_iter([(QuotaKind::Produce, rate)]);
    AlterQuota { entity, set, ..AlterQuota::default() }
}

fn credential(mechanism: ScramMechanism) -> Credential {
    let key = vec![1; mechanism.key_len()];
    Credential { salt: vec![2], iterations: 4096, stored_key: key.clone(), server_key: key }
}

fn user(name: &str) -> AlterUser {
    alter(name, [(Sha256, Some(credential(Sha256)))])
}

#[test]
fn an_acl_is_kept_once_and_outlives_its_topic() {
    let mut cluster = Cluster::with_partition(&[1], 1);
    cluster.accept(CreateAcl(acl(TOPIC)));
    cluster.ignore(CreateAcl(acl(TOPIC)));
    cluster.accept(DeleteTopic::Name(TOPIC.into()));
    assert_eq!(cluster.accept(DeleteAcls(AclFilter::default())), [acl(TOPIC)]);
    cluster.ignore(DeleteAcls(AclFilter::default()));
}

#[test]
fn a_filter_deletes_what_it_picks_in_one_change() {
    let mut cluster = Cluster::of(1);
    let prefixed = Acl { pattern: Pattern::Prefixed, ..acl("o") };
    for acl in [acl("orders"), acl("*"), prefixed.clone(), acl("o")] {
        cluster.accept(CreateAcl(acl));
    }
    let version = cluster.image.version();
    let filter = AclFilter { pattern: PatternFilter::Match, ..acl("orders").into() };
    assert_eq!(cluster.accept(DeleteAcls(filter)), [acl("*"), prefixed, acl("orders")]);
    assert_eq!(cluster.image.version(), version + 1);
    assert!(cluster.image.acls().iter().eq([&acl("o")]));
}

#[test]
fn a_bad_acl_is_refused_with_its_cause() {
    let mut cluster = Cluster::of(1);
    for (acl, cause) in [
        (acl(""), "resource name must not be empty"),
        (acl(&"t".repeat(1025)), "at most 1024 bytes"),
        (Acl { kind: ResourceKind::Cluster, ..acl("*") }, "kafka-cluster"),
        (Acl { principal: "alice".into(), ..acl("t") }, "write User:NAME"),
        (Acl { host: String::new(), ..acl("t") }, "host must not be empty"),
        (Acl { host: "10.0.0.0/33".into(), ..acl("t") }, "not a network"),
    ] {
        let message = cluster.refuse(CreateAcl(acl), InvalidRequest);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_most_acls_that_are_allowed_can_be_deleted_by_one_entry_of_the_log() {
    for (width, most) in [(79, 100_000), (1020, 8192)] {
        let mut cluster = Cluster::of(1);
        let numbered = |n| acl(&format!("{n:06}{}", "x".repeat(width - 6)));
        (1..most).for_each(|n| cluster.image.apply(Record::AclCreated(numbered(n))));
        cluster.accept(CreateAcl(numbered(most)));
        cluster.refuse(CreateAcl(acl("more")), PolicyViolation);
        cluster.ignore(CreateAcl(numbered(1)));
        let mut draft = Draft::new(cluster.image, &cluster.startup, &mut cluster.rng);
        draft.decide(DeleteAcls(AclFilter::default()).into()).unwrap();
        assert!(draft.finish().unwrap().encode().len() < 10 << 20);
    }
}

#[test]
fn a_user_exists_while_it_has_a_credential() {
    let mut cluster = Cluster::of(1);
    cluster.accept(alter("u", [Sha256, Sha512].map(|it| (it, Some(credential(it))))));
    cluster.ignore(user("u"));
    cluster.accept(alter("u", [(Sha256, None)]));
    assert_eq!(cluster.image.credential("u", Sha256), None);
    assert_eq!(cluster.image.credential("u", Sha512), Some(&credential(Sha512)));
    cluster.refuse(alter("u", [(Sha512, None), (Sha256, None)]), ResourceNotFound);
    cluster.accept(alter("u", [(Sha512, None)]));
    assert_eq!(cluster.image.users().len(), 0);
}

#[test]
fn the_first_user_sets_the_salt_key_for_good() {
    let mut cluster = Cluster::of(1);
    assert_eq!(cluster.image.salt_key(), None);
    cluster.accept(user("first"));
    cluster.accept(alter("first", [(Sha256, None)]));
    cluster.accept(AlterUser { salt_key: SaltKey([8; 32]), ..user("second") });
    assert_eq!(cluster.image.salt_key(), Some(&[7; 32]));
}

#[test]
fn a_bad_credential_is_refused() {
    let mut cluster = Cluster::of(1);
    let good = || credential(Sha256);
    for bad in [
        Credential { iterations: 4095, ..good() },
        Credential { iterations: 16_385, ..good() },
        Credential { salt: Vec::new(), ..good() },
        Credential { salt: vec![0; 256], ..good() },
        credential(Sha512),
    ] {
        cluster.refuse(alter("u", [(Sha256, Some(bad))]), UnacceptableCredential);
    }
    cluster.refuse(user(""), UnacceptableCredential);
    cluster.refuse(user(&"u".repeat(256)), UnacceptableCredential);
    cluster.refuse(alter("u", [(Sha256, Some(good())), (Sha256, None)]), DuplicateResource);
}

#[test]
fn a_change_of_one_limit_leaves_the_others() {
    let mut cluster = Cluster::of(1);
    let AlterQuota { entity, .. } = limit("u", 0.0);
    cluster.ignore(AlterQuota { validate_only: true, ..limit("u", 5.0) });
    cluster.accept(limit("u", 5.0));
    let of = || AlterQuota { entity: entity.clone(), ..AlterQuota::default() };
    let request = Quota::from_iter([(QuotaKind::Request, 0.5)]);
    cluster.accept(AlterQuota { set: request.clone(), ..of() });
    assert_eq!(cluster.image.quota(&entity).unwrap().get(QuotaKind::Produce), Some(5.0));
    cluster.accept(AlterQuota { remove: vec![QuotaKind::Produce, QuotaKind::Fetch], ..of() });
    assert_eq!(cluster.image.quota(&entity), Some(&request));
    cluster.accept(AlterQuota { remove: vec![QuotaKind::Request], ..of() });
    assert_eq!(cluster.image.quotas().len(), 0);
}

#[test]
fn a_bad_quota_is_refused_even_when_only_validated() {
    let mut cluster = Cluster::of(1);
    let limits = [0.0, -1.0, f64::NAN, f64::INFINITY].map(|rate| limit("u", rate));
    let entities = [limit("", 1.0), limit(&"u".repeat(256), 1.0), AlterQuota::default()];
    for bad in limits.into_iter().chain(entities) {
        cluster.refuse(AlterQuota { validate_only: true, ..bad }, InvalidRequest);
    }
}

#[test]
fn users_and_quotas_are_bounded_but_can_still_be_changed() {
    let mut cluster = Cluster::of(1);
    for name in (0..10_000).map(|n| n.to_string()) {
        cluster.accept(user(&name));
        cluster.accept(limit(&name, 1.0));
    }
    cluster.refuse(user("more"), PolicyViolation);
    cluster.refuse(limit("more", 1.0), PolicyViolation);
    cluster.accept(alter("0", [(Sha512, Some(credential(Sha512)))]));
    cluster.accept(limit("0", 2.0));
}

#[test]
fn they_wait_until_every_node_reads_format_3() {
    let (create, delete) = (CreateAcl(acl("t")), DeleteAcls(AclFilter::default()));
    let commands = [create.into(), delete.into(), user("u").into(), limit("u", 1.0).into()];
    assert_eq!(commands.map(|command: Command| command.format()), [3; 4]);
}
