//! Changing settings at run time.

use carril_controller::*;
use carril_metadata::settings::{Edit, Operation};
use carril_metadata::{OFFSETS_TOPIC, Resource};
use carril_wire::{ErrorCode, NodeId};

use crate::cluster::*;

fn topic() -> ConfigResource {
    ConfigResource::Topic(TOPIC.into())
}

fn replace(resource: ConfigResource, pairs: &[(&str, &str)]) -> AlterConfig {
    AlterConfig { resource, change: ConfigChange::Replace(overrides(pairs)), validate_only: false }
}

fn edit(edits: &[(&str, Operation)]) -> AlterConfig {
    let edits = edits
        .iter()
        .map(|(name, operation)| Edit { name: name.to_string(), operation: operation.clone() })
        .collect();
    AlterConfig { resource: topic(), change: ConfigChange::Edit(edits), validate_only: false }
}

#[track_caller]
fn expect(cluster: &Cluster, pairs: &[(&str, &str)]) {
    assert_eq!(*cluster.image.overrides(Resource::Topic(cluster.id().topic)), overrides(pairs));
}

#[test]
fn replacing_resets_what_is_left_out_and_editing_does_not() {
    let mut cluster = Cluster::with_partition(&[1], 1);
    cluster.accept(replace(topic(), &[("retention.ms", "5")]));
    cluster.configure("retention.bytes", "7");
    expect(&cluster, &[("retention.ms", "5"), ("retention.bytes", "7")]);
    cluster.accept(edit(&[("retention.ms", Operation::Delete)]));
    expect(&cluster, &[("retention.bytes", "7")]);
    cluster.ignore(set(topic(), "retention.bytes", "7"));
    cluster.ignore(AlterConfig { validate_only: true, ..set(topic(), "retention.bytes", "8") });
}

#[test]
fn list_edits_start_from_the_default() {
    let mut cluster = Cluster::of(1);
    cluster.accept(CreateTopic::named(TOPIC));
    cluster.accept(edit(&[("cleanup.policy", Operation::Append("compact".into()))]));
    expect(&cluster, &[("cleanup.policy", "delete,compact")]);
    cluster.accept(edit(&[("cleanup.policy", Operation::Subtract("delete".into()))]));
    expect(&cluster, &[("cleanup.policy", "compact")]);
}

#[test]
fn one_bad_setting_refuses_the_whole_change() {
    let mut cluster = Cluster::with_partition(&[1], 1);
    for bad in [("retention.bytes", "lots"), ("no.such.setting", "1")] {
        let pairs = [("retention.ms", "5"), bad];
        assert!(cluster.refuse(replace(topic(), &pairs), ErrorCode::InvalidConfig).contains(bad.0));
        let create = CreateTopic { overrides: overrides(&pairs), ..CreateTopic::named("other") };
        cluster.refuse(create, ErrorCode::InvalidConfig);
    }
    cluster
        .refuse(edit(&[("retention.ms", Operation::Append("5".into()))]), ErrorCode::InvalidConfig);
    let twice = [("retention.ms", Operation::Set("5".into())), ("retention.ms", Operation::Delete)];
    cluster.refuse(edit(&twice), ErrorCode::InvalidRequest);
}

#[test]
fn nodes_and_the_cluster_have_overrides_of_their_own() {
    let mut cluster = Cluster::of(1);
    let name = "log.retention.bytes";
    cluster.accept(set(ConfigResource::Cluster, name, "1"));
    cluster.accept(set(ConfigResource::Node(NodeId(1)), name, "2"));
    assert_eq!(cluster.image.overrides(Resource::Cluster)[name], "1");
    assert_eq!(cluster.image.overrides(Resource::Node(NodeId(1)))[name], "2");
    cluster
        .refuse(set(ConfigResource::Node(NodeId(2)), name, "3"), ErrorCode::BrokerIdNotRegistered);
    cluster.refuse(set(topic(), "retention.bytes", "4"), ErrorCode::UnknownTopicOrPartition);
}

#[test]
fn no_node_has_an_in_sync_minimum_of_its_own() {
    let own = set(ConfigResource::Node(NodeId(1)), "min.insync.replicas", "1");
    Cluster::of(1).refuse(own, ErrorCode::InvalidConfig);
}

#[test]
fn retention_cannot_be_let_loose_on_committed_offsets() {
    let mut cluster = Cluster::of(1);
    let id = cluster.accept(CreateTopic::named(OFFSETS_TOPIC)).id;
    let offsets = || ConfigResource::Topic(OFFSETS_TOPIC.into());
    cluster.refuse(set(offsets(), "cleanup.policy", "compact,delete"), ErrorCode::InvalidConfig);
    cluster.accept(replace(offsets(), &[]));
    assert_eq!(
        *cluster.image.overrides(Resource::Topic(id)),
        overrides(&[("cleanup.policy", "compact")])
    );
}
