//! Reading and changing settings.

use carril_wire::ErrorCode::*;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text, versions};
use crate::node::Node;
use crate::requests::{Topic, configured};

const TOPIC: i8 = 2;
const BROKER: i8 = 4;

crate::scenarios! {
    describe_configs_answers_each_resource_once,
    alter_configs_resets_what_it_leaves_out,
    incremental_changes_leave_the_rest,
    config_resources_are_listed_by_type,
}

fn describe_configs_answers_each_resource_once(client: &mut Client) {
    Topic::create_from(client, configured("described", "retention.ms", "604800000"));
    let resources = [
        (TOPIC, "described"),
        (TOPIC, "described"),
        (BROKER, "1"),
        (BROKER, "2"),
        (TOPIC, "missing"),
        (1, "x"),
    ];
    for version in versions::<DescribeConfigsRequest>() {
        let request = describe(&resources)
            .with_include_synonyms(true)
            .with_include_documentation(version >= 3);
        let results = client.call(version, &request).results;
        let codes: Vec<_> = results.iter().map(|result| error(result.error_code)).collect();
        assert_eq!(
            codes,
            [None, None, Some(InvalidRequest), Some(UnknownTopicOrPartition), Some(InvalidRequest)]
        );
        let set = results[0]
            .configs
            .iter()
            .find(|config| config.name.as_str() == "retention.ms")
            .unwrap();
        assert_eq!((set.config_source, set.synonyms[0].source), (1, 1));
        assert_eq!(set.documentation.as_ref().is_some_and(|text| !text.is_empty()), version >= 3);
        assert!(
            results[1]
                .configs
                .iter()
                .any(|config| config.name.as_str() == "node.id" && config.read_only)
        );
    }
}

fn alter_configs_resets_what_it_leaves_out(client: &mut Client) {
    use alter_configs_request::{AlterConfigsResource, AlterableConfig};
    for version in versions::<AlterConfigsRequest>() {
        let name = format!("altered-{version}");
        Topic::create_from(client, configured(&name, "retention.ms", "5"));
        let codes = ["many", "9"].map(|value| {
            let config = AlterableConfig::default()
                .with_name(text("retention.bytes"))
                .with_value(Some(text(value)));
            let resource = AlterConfigsResource::default()
                .with_resource_type(TOPIC)
                .with_resource_name(text(&name));
            let request = AlterConfigsRequest::default()
                .with_resources(vec![resource.with_configs(vec![config])]);
            error(client.call(version, &request).responses[0].error_code)
        });
        assert_eq!(codes, [Some(InvalidConfig), None]);
        assert_eq!(overrides(client, TOPIC, &name), ["retention.bytes=9"]);
    }
}

fn incremental_changes_leave_the_rest(client: &mut Client) {
    for version in versions::<IncrementalAlterConfigsRequest>() {
        let name = format!("edited-{version}");
        Topic::create_from(client, configured(&name, "retention.ms", "5"));
        let changes = [
            (edit(TOPIC, &name, "retention.bytes", 0), None),
            (edit(TOPIC, &name, "retention.ms", 0).with_validate_only(true), None),
            (edit(TOPIC, &name, "retention.ms", 7), Some(InvalidRequest)),
            (edit(BROKER, "", "num.partitions", 0), None),
        ];
        for (request, expected) in changes {
            assert_eq!(error(client.call(version, &request).responses[0].error_code), expected);
        }
        assert_eq!(overrides(client, TOPIC, &name), ["retention.bytes=9", "retention.ms=5"]);
        assert_eq!(overrides(client, BROKER, ""), ["num.partitions=9"]);
        client.call(version, &edit(BROKER, "", "num.partitions", 1));
        assert!(overrides(client, BROKER, "").is_empty());
    }
}

fn config_resources_are_listed_by_type(client: &mut Client) {
    Topic::create(client, "resource", 1);
    let of = |types: &[i8]| ListConfigResourcesRequest::default().with_resource_types(types.into());
    assert!(client.call(0, &of(&[])).config_resources.is_empty());
    assert!(
        client
            .ask(&of(&[]))
            .config_resources
            .iter()
            .any(|each| each.resource_name.as_str() == "resource")
    );
    assert_eq!(client.ask(&of(&[BROKER, BROKER])).config_resources.len(), 1);
    assert_eq!(error(client.ask(&of(&[3])).error_code), Some(UnsupportedVersion));
}

#[test]
fn too_many_resources_are_refused() {
    let names: Vec<_> = (0..=10_000).map(|number| format!("0{number}")).collect();
    let resources: Vec<_> = names.iter().map(|name| (BROKER, name.as_str())).collect();
    let results = Node::start(&[]).client().ask(&describe(&resources)).results;
    assert_eq!(
        (error(results[1].error_code), results[1].configs.len()),
        (Some(PolicyViolation), 0)
    );
}

fn describe(resources: &[(i8, &str)]) -> DescribeConfigsRequest {
    let resource = |&(kind, name): &(i8, &str)| {
        let resource = DescribeConfigsResource::default().with_resource_type(kind);
        resource.with_resource_name(text(name)).with_configuration_keys(None)
    };
    DescribeConfigsRequest::default().with_resources(resources.iter().map(resource).collect())
}

pub fn edit(kind: i8, name: &str, setting: &str, operation: i8) -> IncrementalAlterConfigsRequest {
    use incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
    let config =
        AlterableConfig::default().with_name(text(setting)).with_config_operation(operation);
    let resource =
        AlterConfigsResource::default().with_resource_type(kind).with_resource_name(text(name));
    let resource = resource.with_configs(vec![config.with_value(Some(text("9")))]);
    IncrementalAlterConfigsRequest::default().with_resources(vec![resource])
}

fn overrides(client: &mut Client, kind: i8, name: &str) -> Vec<String> {
    let configs = client.ask(&describe(&[(kind, name)])).results.remove(0).configs;
    let changed = configs.into_iter().filter(|config| config.config_source <= 3);
    changed.map(|config| format!("{}={}", config.name, config.value.unwrap())).collect()
}
