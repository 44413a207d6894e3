//! Creating, listing and deleting ACLs.

use carril_wire::ErrorCode::{self, *};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text, versions};
use crate::node::Node;

const ANY: i8 = 1;
const MATCH: i8 = 2;
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;

const ENFORCING: &[(&str, &str)] = &[
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("super.users", "User:ANONYMOUS"),
];

crate::scenarios! {
    acls_are_refused_where_none_are_enforced,
}

fn acls_are_refused_where_none_are_enforced(client: &mut Client) {
    for version in versions::<CreateAclsRequest>() {
        assert_eq!(create(client, version, vec![acl("t", LITERAL)]), [Some(SecurityDisabled)]);
        assert_eq!(describe(client, version, None, ANY), Err(SecurityDisabled));
        assert_eq!(delete(client, version, vec![filter(None, ANY)]), [Err(SecurityDisabled)]);
    }
}

#[test]
fn a_filter_lists_and_deletes_by_spelling_or_by_effect() {
    let node = Node::start(ENFORCING);
    let client = &mut node.client();
    let all = [("*", LITERAL), ("o", PREFIXED), ("orders", LITERAL), ("orders", PREFIXED)];
    for version in versions::<CreateAclsRequest>() {
        let acls = all.iter().chain(&all).map(|(name, pattern)| acl(name, *pattern));
        assert_eq!(create(client, version, acls.collect()), [None; 8]);
        let mut listed = |name, pattern| describe(client, version, name, pattern).unwrap();
        assert_eq!(listed(None, ANY), ["*", "o", "orders", "orders"]);
        assert_eq!(listed(None, PREFIXED), ["o", "orders"]);
        assert_eq!(listed(Some("orders"), ANY), ["orders", "orders"]);
        assert_eq!(listed(Some("offers"), MATCH), ["*", "o"]);
        assert_eq!(listed(Some("*"), LITERAL), ["*"]);

        let filters = vec![filter(Some("o"), MATCH), filter(None, 0), filter(None, ANY)];
        let names = |names: [&str; 2]| Ok(names.map(String::from).to_vec());
        assert_eq!(
            delete(client, version, filters),
            [names(["*", "o"]), Err(InvalidRequest), names(["orders", "orders"])]
        );
        assert_eq!(describe(client, version, None, ANY), Ok(Vec::new()));
    }
}

#[test]
fn a_bad_acl_costs_only_itself() {
    let node = Node::start(ENFORCING);
    let (client, good) = (&mut node.client(), || acl("t", LITERAL));
    let bad = [
        acl("", LITERAL),
        acl("t", MATCH),
        good().with_resource_type(ANY),
        good().with_operation(ANY),
        good().with_permission_type(0),
        good().with_principal(text("alice")),
    ];
    let codes = create(client, 3, bad.into_iter().chain([good()]).collect());
    assert_eq!(codes, [[Some(InvalidRequest); 6].as_slice(), &[None]].concat());
    assert_eq!(describe(client, 3, None, ANY).unwrap(), ["t"]);
    assert_eq!(describe(client, 3, None, 9), Err(InvalidRequest));
}

#[test]
fn ten_thousand_acls_come_and_go_by_one_request_each_way() {
    let node = Node::start(ENFORCING);
    let client = &mut node.client();
    let users = || (0..10_000).map(|n| text(&format!("User:{n}")));
    let acls = users().map(|user| acl("t", LITERAL).with_principal(user));
    assert!(create(client, 3, acls.collect()).iter().all(Option::is_none));
    assert_eq!(describe(client, 3, None, ANY).unwrap().len(), 10_000);
    let filters = users().map(|user| filter(Some("t"), ANY).with_principal_filter(Some(user)));
    let deleted = delete(client, 3, filters.collect());
    assert_eq!(deleted, vec![Ok(vec!["t".to_owned()]); 10_000]);
}

/// Lets alice read topics.
fn acl(name: &str, pattern: i8) -> AclCreation {
    AclCreation::default()
        .with_resource_type(2)
        .with_resource_name(text(name))
        .with_resource_pattern_type(pattern)
        .with_principal(text("User:alice"))
        .with_host(text("*"))
        .with_operation(3)
        .with_permission_type(3)
}

fn filter(name: Option<&str>, pattern: i8) -> DeleteAclsFilter {
    DeleteAclsFilter::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(name.map(text))
        .with_pattern_type_filter(pattern)
        .with_principal_filter(None)
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY)
}

fn create(client: &mut Client, version: i16, acls: Vec<AclCreation>) -> Vec<Option<ErrorCode>> {
    let results = client.call(version, &CreateAclsRequest::default().with_creations(acls)).results;
    results.iter().map(|result| error(result.error_code)).collect()
}

/// The resource name of each ACL.
type Names = Result<Vec<String>, ErrorCode>;

fn describe(client: &mut Client, version: i16, name: Option<&str>, pattern: i8) -> Names {
    let request = DescribeAclsRequest::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(name.map(text))
        .with_pattern_type_filter(pattern)
        .with_principal_filter(None)
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY);
    let response = client.call(version, &request);
    let resources = response.resources.iter();
    let names = resources.flat_map(|it| vec![it.resource_name.to_string(); it.acls.len()]);
    error(response.error_code).map_or(Ok(names.collect()), Err)
}

fn delete(client: &mut Client, version: i16, filters: Vec<DeleteAclsFilter>) -> Vec<Names> {
    let response = client.call(version, &DeleteAclsRequest::default().with_filters(filters));
    let results = response.filter_results.iter().map(|result| {
        let names = result.matching_acls.iter().map(|acl| acl.resource_name.to_string());
        error(result.error_code).map_or(Ok(names.collect()), Err)
    });
    results.collect()
}
