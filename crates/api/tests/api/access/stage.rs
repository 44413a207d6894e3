//! A broker that enforces ACLs, its admin, and a guest whose rights the tests set.

use std::fmt::Debug;

use carril_metadata::access::{CLUSTER_NAME, Operation, Pattern, Permission, ResourceKind};
use carril_wire::ErrorCode;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;

use super::requests::{commit, find, init};
use crate::client::{Client, error, text};
use crate::node::{Node, eventually};
use crate::requests::{Topic, batch};

const GUEST: &str = "User:ANONYMOUS";
const ANY: i8 = 1;

pub struct Stage {
    pub node: Node,
    pub admin: Client,
    pub guest: Client,
    pub scene: Scene,
}

/// Each topic has a record, and lends its name to a group and a transactional id. The guest's ACLs
/// cover every name that starts with that of `own`.
pub struct Scene {
    pub own: Topic,
    pub other: Topic,
    /// Covered too, and there to be deleted.
    pub doomed: Topic,
    /// The id and epoch of the transactional id `own`.
    pub producer: (ProducerId, i16),
}

pub type Right = (Operation, ResourceKind);

/// Any response, as its `Debug` shows it.
#[derive(Debug, PartialEq)]
pub struct Reply(String);

impl Stage {
    pub fn on_carril(name: &str) -> Self {
        let node = secured_node();
        let (admin, guest) = (node.client_on("MEMBERS"), node.client_on("GUESTS"));
        Self::set(node, admin, guest, name)
    }

    /// On the broker that `TEST_ACL_BROKER` gives as its SASL and its plaintext address, if it is set.
    pub fn on_either(name: &str) -> Self {
        let Ok(addresses) = std::env::var("TEST_ACL_BROKER") else { return Self::on_carril(name) };
        let (admin, guest) = addresses.split_once(',').unwrap();
        let [admin, guest] = [admin, guest].map(|it| Client::connect(it.parse().unwrap()));
        Self::set(secured_node(), admin, guest, name)
    }

    fn set(node: Node, admin: Client, guest: Client, name: &str) -> Self {
        let mut admin = admin.log_in("admin", "secret");
        let [own, other, doomed] = ["own", "other", "own-doomed"]
            .map(|suffix| Topic::create(&mut admin, &format!("{name}-{suffix}"), 1));
        let mut producer = (ProducerId(-1), -1);
        for topic in [&other, &doomed, &own] {
            insist(&mut admin, 9, &topic.produce(0, batch(b"first")));
            insist(&mut admin, 3, &find(&topic.name, 0, 3));
            insist(&mut admin, 3, &find(&topic.name, 1, 3));
            insist(&mut admin, 8, &commit(&topic.name, &[topic, &other], 0));
            let granted = insist(&mut admin, 4, &init(Some(&topic.name)));
            producer = (granted.producer_id, granted.producer_epoch);
        }
        Self { node, admin, guest, scene: Scene { own, other, doomed, producer } }
    }

    /// Replaces the guest's ACLs, and waits until they hold.
    pub fn grant(&mut self, allowed: &[Right], denied: &[Right]) {
        let filters = vec![acls_of(GUEST)];
        let deleted = self.admin.ask(&DeleteAclsRequest::default().with_filters(filters));
        assert_eq!(Reply::of(&deleted).errors(), []);
        self.await_acls(0);
        let name = self.scene.own.name.as_str();
        let allowed = allowed.iter().map(|right| acl(GUEST, name, *right, Permission::Allow));
        let denied = denied.iter().map(|right| acl(GUEST, name, *right, Permission::Deny));
        let creations: Vec<_> = allowed.chain(denied).collect();
        let count = creations.len();
        if count > 0 {
            let created = self.admin.ask(&CreateAclsRequest::default().with_creations(creations));
            assert_eq!(Reply::of(&created).errors(), []);
            self.await_acls(count);
        }
    }

    fn await_acls(&mut self, count: usize) {
        eventually(|| {
            let resources = self.admin.ask(&describe_acls(GUEST)).resources;
            resources.iter().map(|each| each.acls.len()).sum::<usize>() == count
        });
    }
}

impl Reply {
    pub fn of(response: &impl Debug) -> Self {
        Self(format!("{response:?}"))
    }

    /// Every field that holds a code, in order.
    pub fn codes(&self) -> Vec<i16> {
        self.numbers("error_code")
    }

    /// The codes that are errors, in ascending order.
    pub fn errors(&self) -> Vec<ErrorCode> {
        let mut codes = self.codes();
        codes.sort_unstable();
        codes.into_iter().filter_map(error).collect()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    fn numbers(&self, field: &str) -> Vec<i16> {
        let rests = self.0.split(field).skip(1).filter_map(|rest| rest.strip_prefix(": "));
        rests.map(|rest| rest.split([',', ' ']).next().unwrap().parse().unwrap()).collect()
    }
}

/// Asks until there is no error, since leaders and coordinators take a moment to appear.
pub fn insist<R>(client: &mut Client, version: i16, request: &R) -> R::Response
where
    R: Request<Response: Debug>,
{
    let mut last = None;
    eventually(|| Reply::of(last.insert(client.call(version, request))).errors().is_empty());
    last.unwrap()
}

pub fn acl(principal: &str, prefix: &str, right: Right, permission: Permission) -> AclCreation {
    let (name, pattern) = match right.1 {
        ResourceKind::Cluster => (CLUSTER_NAME, Pattern::Literal),
        _ => (prefix, Pattern::Prefixed),
    };
    AclCreation::default()
        .with_resource_type(right.1.code())
        .with_resource_name(text(name))
        .with_resource_pattern_type(pattern.code())
        .with_principal(text(principal))
        .with_host(text("*"))
        .with_operation(right.0.code())
        .with_permission_type(permission.code())
}

pub fn acls_of(principal: &str) -> DeleteAclsFilter {
    DeleteAclsFilter::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(None)
        .with_pattern_type_filter(ANY)
        .with_principal_filter(Some(text(principal)))
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY)
}

pub fn describe_acls(principal: &str) -> DescribeAclsRequest {
    DescribeAclsRequest::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(None)
        .with_pattern_type_filter(ANY)
        .with_principal_filter(Some(text(principal)))
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY)
}

fn secured_node() -> Node {
    Node::with_listeners(
        &["GUESTS=PLAINTEXT", "MEMBERS=SASL_PLAINTEXT"],
        &[
            ("carril.admin.user", "admin"),
            ("carril.admin.password", "secret"),
            ("group.initial.rebalance.delay.ms", "0"),
        ],
    )
}
