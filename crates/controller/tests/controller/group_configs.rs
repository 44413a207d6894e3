//! The settings of consumer groups, and what is kept from nodes of an older release.

use std::time::Duration;

use carril_controller::*;
use carril_metadata::settings::{AssignmentMode, GroupSettings};
use carril_wire::{ErrorCode, NodeId};

use crate::cluster::*;

fn group() -> ConfigResource {
    ConfigResource::Group("g".into())
}

fn resolve(cluster: &Cluster) -> GroupSettings {
    GroupSettings::resolve(&cluster.startup, &cluster.image, cluster.image.group_overrides("g"))
}

#[test]
fn a_groups_own_setting_beats_the_clusters_until_it_is_reset() {
    let mut cluster = Cluster::of(1);
    cluster.accept(set(ConfigResource::Cluster, "carril.assignment", "advise"));
    cluster.accept(set(group(), "carril.assignment", "load"));
    assert_eq!(resolve(&cluster).assignment, AssignmentMode::Load);
    let change = ConfigChange::Replace(overrides(&[]));
    cluster.accept(AlterConfig { resource: group(), change, validate_only: false });
    assert_eq!(resolve(&cluster).assignment, AssignmentMode::Advise);
    assert_eq!(cluster.image.configured_groups().len(), 0);
}

#[test]
fn a_bad_value_is_refused_with_the_allowed_ones() {
    let mut cluster = Cluster::of(1);
    for (name, value, allowed) in [
        ("carril.assignment", "fast", "auto, load, advise or off"),
        ("consumer.session.timeout.ms", "1000", "from 45000 to 60000"),
        ("consumer.heartbeat.interval.ms", "20000", "from 5000 to 15000"),
        ("group.consumer.session.timeout.ms", "50000", "consumer.session.timeout.ms"),
    ] {
        let message = cluster.refuse(set(group(), name, value), ErrorCode::InvalidConfig);
        assert!(message.contains(allowed), "{message}");
    }
}

#[test]
fn a_session_must_be_longer_than_the_heartbeat_interval() {
    let mut cluster = Cluster::started_with(1, &[("group.consumer.min.session.timeout.ms", "1")]);
    cluster.refuse(set(group(), "consumer.session.timeout.ms", "5000"), ErrorCode::InvalidConfig);
    cluster.accept(set(group(), "consumer.session.timeout.ms", "5001"));
    assert_eq!(resolve(&cluster).session_timeout, Duration::from_millis(5001));
}

#[test]
fn nothing_is_recorded_that_an_older_node_could_not_read() {
    let Cluster { image, startup, mut rng } = Cluster::of(2);
    let mut draft = Draft::new(image, &startup, &mut rng)
        .sparing(Some(carril_controller::Outdated { node: NodeId(2), format: 1 }));
    let refusal = draft.decide(set(group(), "carril.assignment", "load").into()).unwrap_err();
    assert!(refusal.message.contains("Node 2 runs an older Carril"), "{refusal}");
    draft.decide(CreateTopic::named(TOPIC).into()).unwrap();
    assert_eq!(draft.finish().unwrap().encode()[0], 1);
}
