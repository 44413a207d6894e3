//! What DescribeConfigs is told.

use carril_metadata::settings::*;
use carril_metadata::{Image, Overrides, Record, Resource};
use carril_wire::NodeId;

use crate::{image_of, overrides, startup};

fn find<'a>(described: &'a [Described], name: &str) -> &'a Described {
    described.iter().find(|setting| setting.name == name).unwrap()
}

fn value_and_source(setting: &Described) -> (Option<&str>, Source) {
    (setting.value.as_deref(), setting.source)
}

#[test]
fn a_topic_setting_lists_every_value_beneath_it() {
    let set =
        |resource, value| Record::Overrides(resource, overrides(&[("log.retention.ms", value)]));
    let image = image_of([set(Resource::Node(NodeId(1)), "2"), set(Resource::Cluster, "3")]);
    let startup = startup(&[("log.retention.hours", "4")]);
    let described = describe_topic(&startup, &image, &overrides(&[("retention.ms", "1")]));
    let retention = find(&described, "retention.ms");
    assert_eq!(value_and_source(retention), (Some("1"), Source::Topic));
    assert_eq!((retention.value_type, retention.read_only), (ValueType::Long, false));
    let synonyms: Vec<_> =
        retention.synonyms.iter().map(|one| (one.name, &*one.value, one.source)).collect();
    let expected = [
        ("retention.ms", "1", Source::Topic),
        ("log.retention.ms", "2", Source::Node),
        ("log.retention.ms", "3", Source::Cluster),
        ("log.retention.hours", "4", Source::Startup),
        ("log.retention.ms", "604800000", Source::Default),
    ];
    assert_eq!(synonyms, expected);
}

#[test]
fn a_value_given_in_hours_is_shown_in_the_setting_s_own_unit() {
    let startup = startup(&[("log.roll.hours", "2"), ("log.retention.hours", "-1")]);
    let topic = describe_topic(&startup, &Image::default(), &Overrides::new());
    assert_eq!(value_and_source(find(&topic, "segment.ms")), (Some("7200000"), Source::Startup));
    assert_eq!(value_and_source(find(&topic, "retention.ms")), (Some("-1"), Source::Startup));
    let node = describe_node(&startup, &Image::default());
    assert_eq!(find(&node, "log.roll.ms").value.as_deref(), Some("7200000"));
    assert_eq!(find(&node, "log.roll.hours").value.as_deref(), Some("2"));
}

#[test]
fn a_setting_that_repeats_the_default_still_counts_as_set() {
    let set = overrides(&[("cleanup.policy", "delete")]);
    let described = describe_topic(&Startup::default(), &Image::default(), &set);
    assert_eq!(find(&described, "cleanup.policy").source, Source::Topic);
    assert_eq!(find(&described, "segment.bytes").source, Source::Default);
}

#[test]
fn a_node_lists_a_setting_without_effect_only_if_it_was_given() {
    let described = describe_node(&startup(&[("num.io.threads", "8")]), &Image::default());
    assert_eq!(find(&described, "num.io.threads").documentation, "Has no effect here.");
    assert!(described.iter().all(|setting| setting.name != "log.cleaner.threads"));
    assert_eq!(value_and_source(find(&described, "broker.rack")), (None, Source::Default));
    assert!(find(&described, "node.id").read_only && !find(&described, "num.partitions").read_only);
}

#[test]
fn the_cluster_lists_only_what_was_changed_for_it() {
    let image =
        image_of([Record::Overrides(Resource::Cluster, overrides(&[("num.partitions", "4")]))]);
    let described = describe_cluster_defaults(&image);
    assert_eq!(described.len(), 1);
    assert_eq!(value_and_source(find(&described, "num.partitions")), (Some("4"), Source::Cluster));
}

#[test]
fn alter_accepts_whatever_describe_returns() {
    let changeable = |described: Vec<Described>| -> Overrides {
        let writable = described.into_iter().filter(|setting| !setting.read_only);
        writable.filter_map(|setting| Some((setting.name.into(), setting.value?))).collect()
    };
    let (startup, image) = (startup(&[("log.roll.hours", "2147483647")]), Image::default());
    let topic = changeable(describe_topic(&startup, &image, &Overrides::new()));
    assert_eq!(topic.len(), 35, "the 33 of Kafka 4.1, and two of our own");
    assert_eq!(check_overrides(ResourceKind::Topic, &topic), Ok(()));
    let resolved = |overrides| TopicSettings::resolve(&startup, &image, overrides);
    assert_eq!(resolved(&topic), resolved(&Overrides::new()));
    let node = changeable(describe_node(&startup, &image));
    assert_eq!(check_overrides(ResourceKind::Cluster, &node), Ok(()));
}
