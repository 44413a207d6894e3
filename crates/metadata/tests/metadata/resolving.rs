//! From text to typed settings.

use std::time::Duration;

use carril_metadata::settings::*;
use carril_metadata::{Image, Record, Resource};
use carril_wire::NodeId;
use carril_wire::batch::TimestampType;

use crate::{image_of, overrides, startup};

fn topic(on_node: &[(&str, &str)], on_topic: &[(&str, &str)]) -> TopicSettings {
    TopicSettings::resolve(&startup(on_node), &Image::default(), &overrides(on_topic))
}

fn refusal(name: &str, value: &str) -> String {
    Startup::new(overrides(&[(name, value)])).unwrap_err().to_string()
}

#[test]
fn the_defaults_describe_one_local_node() {
    let node = Startup::default().settings();
    assert_eq!((node.node_id, node.log_dirs.to_str()), (NodeId(1), Some("carril-data")));
    assert_eq!(node.listeners[0].address.to_string(), "localhost:9092");
    assert!(node.advertised_listeners.is_empty() && node.controller_quorum_voters.is_empty());
    assert_eq!((node.peer_listener, node.default_replication_factor), (None, None));
    assert_eq!(node.offsets_retention, Duration::from_hours(7 * 24));
    assert_eq!(node.leader_imbalance_check_interval, Duration::from_secs(5));
    let topic = topic(&[], &[]);
    assert_eq!(topic.cleanup_policy, CleanupPolicy { compact: false, delete: true });
    assert_eq!((topic.retention_bytes, topic.flush_messages, topic.flush), (None, None, None));
    assert_eq!((topic.min_insync_replicas, topic.unclean_leader_election), (2, false));
}

#[test]
fn a_node_s_override_beats_the_cluster_s_which_beats_the_startup() {
    let set =
        |resource, count| Record::Overrides(resource, overrides(&[("num.partitions", count)]));
    let startup = startup(&[("node.id", "0"), ("num.partitions", "2")]);
    let mut image = image_of([set(Resource::Node(NodeId(1)), "9")]);
    let mut counts = vec![Settings::resolve(&startup, &image).num_partitions];
    for record in [set(Resource::Cluster, "3"), set(Resource::Node(NodeId(0)), "4")] {
        image.apply(record);
        counts.push(Settings::resolve(&startup, &image).num_partitions);
    }
    assert_eq!(counts, [2, 3, 4]);
}

#[test]
fn a_topic_beats_its_synonyms_and_a_finer_unit_beats_a_coarser() {
    let (hours, minutes) = (("log.retention.hours", "2"), ("log.retention.minutes", "3"));
    assert_eq!(topic(&[hours], &[]).retention, Some(Duration::from_hours(2)));
    assert_eq!(topic(&[hours, minutes], &[]).retention, Some(Duration::from_mins(3)));
    assert_eq!(
        topic(&[minutes, ("log.retention.ms", "4")], &[]).retention,
        Some(Duration::from_millis(4))
    );
    assert_eq!(topic(&[hours], &[("retention.ms", "-1")]).retention, None);
    assert_eq!(topic(&[("log.retention.hours", "-1")], &[]).retention, None);
}

#[test]
fn a_stored_value_from_another_release_is_passed_over() {
    let stored = [("segment.bytes", "huge"), ("setting.of.tomorrow", "1")];
    assert_eq!(topic(&[("log.segment.bytes", "2048")], &stored).segment_bytes, 2048);
}

#[test]
fn spaces_and_case_do_not_matter() {
    let typed = [
        ("cleanup.policy", " Compact , delete"),
        ("message.timestamp.type", "logappendtime"),
        ("unclean.leader.election.enable", "TRUE "),
    ];
    let topic = topic(&[], &typed);
    assert_eq!(topic.cleanup_policy, CleanupPolicy { compact: true, delete: true });
    assert_eq!(topic.message_timestamp_type, TimestampType::LogAppend);
    assert!(topic.unclean_leader_election);
}

#[test]
fn listeners_and_voters_are_read_as_kafka_writes_them() {
    let node = startup(&[
        ("listeners", "PLAINTEXT://:19092"),
        ("controller.quorum.voters", "2@[::1]:2, 0@a:1"),
    ])
    .settings();
    assert_eq!((&*node.listeners[0].name, node.listeners[0].address.port), ("PLAINTEXT", 19092));
    let voters =
        node.controller_quorum_voters.iter().map(|(id, address)| format!("{id}@{address}"));
    assert_eq!(voters.collect::<Vec<_>>(), ["0@a:1", "2@[::1]:2"]);
}

#[test]
fn a_throttle_covers_the_listed_replicas_or_all() {
    let covered = |list| {
        let topic = topic(&[], &[("leader.replication.throttled.replicas", list)]);
        let replicas = topic.leader_replication_throttled_replicas;
        [(0, 1), (1, 0), (2, 3)].map(|(index, node)| replicas.covers(index, NodeId(node)))
    };
    assert_eq!(covered("0:1, 2:3"), [true, false, true]);
    assert_eq!(covered("*"), [true; 3]);
    assert_eq!(covered(""), [false; 3]);
}

#[test]
fn an_unknown_name_gets_a_suggestion_where_there_is_one() {
    assert_eq!(
        refusal("num.partition", "1"),
        r#"unknown setting "num.partition": did you mean num.partitions?"#
    );
    for (typed, meant) in [
        ("NUM_PARTITIONS", "num.partitions"),
        ("log.dir", "log.dirs"),
        ("broker.id", "node.id"),
        ("max.groups", "carril.max.groups"),
        ("max.message.bytes", "message.max.bytes"),
    ] {
        assert!(refusal(typed, "1").ends_with(&format!("did you mean {meant}?")), "{typed}");
    }
    assert!(refusal("xyzzy", "1").ends_with("lists them all"));
}

#[test]
fn a_bad_value_is_named_in_one_short_line() {
    let expected = "expected a whole number from 1 to 2147483647";
    assert_eq!(
        refusal("num.partitions", "4\n\x1b"),
        format!(r#"num.partitions cannot be "4\n\u{{1b}}": {expected}"#)
    );
    assert!(refusal("broker.rack", &"é".repeat(40_000)).len() < 400);
    for (name, value) in [
        ("num.partitions", "0"),
        ("num.partitions", ""),
        ("default.replication.factor", "0"),
        ("log.segment.bytes", "2147483648"),
        ("log.retention.hours", "-2"),
        ("log.cleaner.min.cleanable.ratio", "NaN"),
        ("log.dirs", "a,b"),
        ("listeners", "a:1,b:2"),
        ("controller.quorum.voters", "1@a:1,1@b:1"),
        ("process.roles", "controller"),
    ] {
        assert!(refusal(name, value).starts_with(&format!("{name} cannot be")));
    }
}

#[test]
fn security_that_would_not_be_enforced_is_refused() {
    for name in ["ssl.keystore.password", "sasl.jaas.config", "principal.builder.class"] {
        let message = refusal(name, "hunter2");
        assert!(message.contains("does not enforce") && !message.contains("hunter2"), "{message}");
    }
    assert!(refusal("ssl.keystore.locaton", "a").ends_with("did you mean ssl.keystore.location?"));
}

#[test]
fn harmless_kafka_settings_are_accepted_and_change_nothing() {
    let tuning = [
        ("num.io.threads", "8"),
        ("num.replica.fetchers", "3"),
        ("log.segment.delete.delay.ms", "1000"),
    ];
    assert_eq!(startup(&tuning).settings(), Startup::default().settings());
    assert_eq!(topic(&tuning, &[]), topic(&[], &[]));
}

/// A value that passed its check must fit its field, or reading it would stop the node.
#[test]
fn whatever_is_accepted_resolves_and_is_described() {
    let numbers = [i64::MIN, -2, -1, 0, 1, 1024, i32::MAX.into(), i64::MAX].map(|n| n.to_string());
    let words =
        ["", " ", "-0", "-01", "+1", "0.5", "false", "*", ",", "a:1", "0:1", "1@a:1", "compact"];
    for value in numbers.iter().map(String::as_str).chain(words) {
        for name in Startup::names().filter(|name| Startup::check(name, value).is_ok()) {
            let startup = startup(&[(name, value)]);
            TopicSettings::resolve(&startup, &Image::default(), &overrides(&[]));
            let described = describe_node(&startup, &Image::default());
            let shown = described.iter().find(|setting| setting.name == name).unwrap();
            assert_eq!(shown.source, Source::Startup, "{name}={value}");
        }
    }
}
