//! No version of any API does anything for a caller without a login, or without rights.

use kafka_protocol::messages::*;

use super::samples::advertised;
use super::stage::{Reply, Stage};
use super::{manual, parity};
use crate::client::Client;
use crate::requests::Topic;

#[test]
fn a_caller_who_has_not_authenticated_is_cut_off_and_changes_nothing() {
    let Stage { node, mut admin, scene, .. } = Stage::on_carril("unknown");
    // With every right, so that only the missing login can stop it.
    parity::allow_everyone_everything(&mut admin);
    let before = everything(&mut admin);
    for (api, sample, versions) in advertised(&mut admin) {
        for version in versions {
            let mut stranger = node.client_on("MEMBERS");
            sample.send(&scene, &mut stranger, version);
            assert_eq!(stranger.rest(), b"", "{api:?} v{version}");
        }
    }
    assert_eq!(everything(&mut admin), before);
}

#[test]
fn a_caller_without_rights_is_refused_and_changes_nothing() {
    let mut stage = Stage::on_carril("denied");
    let before = everything(&mut stage.admin);
    for (api, sample, versions) in advertised(&mut stage.admin) {
        let Some(need) = manual::needs(api).into_iter().next() else {
            assert_eq!(api, ApiKey::DescribeCluster, "nothing else is for everyone");
            continue;
        };
        for version in versions {
            let reply = sample.call(&stage.scene, &mut stage.guest, version);
            parity::assert_refused(&stage.scene, (api, version), need[0], &reply);
        }
    }
    assert_eq!(everything(&mut stage.admin), before);
}

/// The version of the metadata, the groups, and the bounds of every log, internal ones included.
fn everything(admin: &mut Client) -> Vec<Reply> {
    let version = admin.ask(&ApiVersionsRequest::default()).finalized_features_epoch;
    let mut state = vec![Reply::of(&version), Reply::of(&admin.ask(&ListGroupsRequest::default()))];
    for listed in admin.ask(&MetadataRequest::default().with_topics(None)).topics {
        let topic = Topic { name: listed.name.unwrap(), id: listed.topic_id };
        for time in [-2, -1] {
            let searches: Vec<_> =
                listed.partitions.iter().map(|it| (it.partition_index, time)).collect();
            state.push(Reply::of(&admin.ask(&topic.list_offsets(&searches))));
        }
    }
    state
}
