//! What must hold on Apache Kafka as it does here. A line that starts with `>` is printed for each
//! refusal, so that two runs can be compared for the places of the codes as well.

mod scenarios;

use carril_metadata::access::{Operation, Permission, ResourceKind};
use carril_wire::ErrorCode;
use kafka_protocol::messages::{ApiKey, CreateAclsRequest};

use super::manual;
use super::samples::advertised;
use super::stage::{Reply, Right, Scene, Stage, acl, insist};
use crate::client::Client;

const KINDS: [(ResourceKind, ErrorCode); 4] = [
    (ResourceKind::Topic, ErrorCode::TopicAuthorizationFailed),
    (ResourceKind::Group, ErrorCode::GroupAuthorizationFailed),
    (ResourceKind::TransactionalId, ErrorCode::TransactionalIdAuthorizationFailed),
    (ResourceKind::Cluster, ErrorCode::ClusterAuthorizationFailed),
];

#[test]
fn nothing_else_makes_up_for_a_right_that_the_manual_names() {
    let mut stage = Stage::on_either("lacking");
    let all = KINDS.map(|(kind, _)| (Operation::All, kind));
    for (api, sample, versions) in advertised(&mut stage.node.client()) {
        for need in manual::needs(api) {
            stage.grant(&all, &need);
            for &version in &versions {
                let reply = sample.call(&stage.scene, &mut stage.guest, version);
                println!("> {api:?} v{version} without {need:?}: {:?}", reply.codes());
                assert_refused(&stage.scene, (api, version), need[0], &reply);
            }
        }
    }
}

#[test]
fn the_rights_that_the_manual_names_are_enough() {
    let mut stage = Stage::on_either("enough");
    for (api, sample, versions) in advertised(&mut stage.node.client()) {
        for mut rights in choices(&manual::needs(api)) {
            // The sample names a topic that is yet to be made.
            rights.extend(
                (api == ApiKey::Metadata).then_some((Operation::Create, ResourceKind::Topic)),
            );
            stage.grant(&rights, &[]);
            for &version in &versions {
                let reply = sample.call(&stage.scene, &mut stage.guest, version);
                let is_denied = KINDS.iter().any(|(_, code)| reply.errors().contains(code));
                let is_hidden = hides((api, version)) && !reply.mentions(&stage.scene.own.name);
                assert!(!is_denied && !is_hidden, "{api:?} v{version} with {rights:?}: {reply:?}");
            }
        }
    }
}

#[track_caller]
pub fn assert_refused(scene: &Scene, asked: (ApiKey, i16), (_, kind): Right, reply: &Reply) {
    let mut errors = reply.errors();
    errors.dedup();
    if hides(asked) {
        assert!(errors.is_empty() && !reply.mentions(&scene.own.name), "{asked:?}: {reply:?}");
    } else {
        let (_, code) = KINDS.into_iter().find(|(each, _)| *each == kind).unwrap();
        assert_eq!(errors, [code], "{asked:?}: {reply:?}");
    }
}

pub fn allow_everyone_everything(admin: &mut Client) {
    let acls =
        KINDS.map(|(kind, _)| acl("User:*", "unknown", (Operation::All, kind), Permission::Allow));
    insist(admin, 3, &CreateAclsRequest::default().with_creations(acls.into()));
}

/// Whether it refuses by leaving things out, and has no code to say so.
fn hides(asked: (ApiKey, i16)) -> bool {
    matches!(
        asked,
        (ApiKey::ListGroups | ApiKey::ListTransactions, _) | (ApiKey::DescribeLogDirs, ..3)
    )
}

/// Every way to take one right for each need.
fn choices(needs: &[Vec<Right>]) -> Vec<Vec<Right>> {
    needs.iter().fold(vec![Vec::new()], |chosen, need| {
        let longer =
            need.iter().flat_map(|right| chosen.iter().map(|it| [it, &[*right][..]].concat()));
        longer.collect()
    })
}
