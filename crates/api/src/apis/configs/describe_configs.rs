//! DescribeConfigs: the settings of topics, of groups, of this node, or the cluster's defaults.

use std::collections::BTreeSet;

use carril_controller::ConfigResource;
use carril_metadata::settings::{
    Described, Synonym, describe_cluster_defaults, describe_group, describe_node, describe_topic,
};
use carril_wire::Refusal;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use tokio::task::coop::consume_budget;

use super::{check_resource_count, resource};
use crate::access::{Operation, Rule};
use crate::apis::fields::{code, invalid_request, message, text};
use crate::apis::lookup;
use crate::apis::walk::distinct;
use crate::call::{Answer, Call, Handler};

impl Handler for DescribeConfigsRequest {
    const NAME: &str = "DescribeConfigs";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(mut self, call: Call) -> Answer<Self> {
        let resources = std::mem::take(&mut self.resources);
        let resources =
            distinct(resources, |each| (each.resource_type, each.resource_name.clone()));
        let count = check_resource_count(resources.len());
        let mut results = Vec::with_capacity(resources.len());
        for asked in resources {
            consume_budget().await;
            let settings = count.clone().and_then(|()| describe(&call, &asked));
            results.push(result(&self, asked, settings));
        }
        Answer::Now(DescribeConfigsResponse::default().with_results(results))
    }

    fn codes(response: &DescribeConfigsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|result| result.error_code)
    }
}

fn describe(call: &Call, asked: &DescribeConfigsResource) -> Result<Vec<Described>, Refusal> {
    let (access, startup, me) = (call.access(), call.broker().startup(), call.broker().me().id);
    let view = &access.view;
    match resource(&access, Operation::DescribeConfigs, asked.resource_type, &asked.resource_name)?
    {
        ConfigResource::Topic(name) => {
            Ok(describe_topic(startup, &view.image, &lookup::cleared_topic(view, &name)?.overrides))
        }
        ConfigResource::Group(id) => {
            Ok(describe_group(startup, &view.image, view.image.group_overrides(&id)))
        }
        ConfigResource::Cluster => Ok(describe_cluster_defaults(&view.image)),
        ConfigResource::Node(id) if id == me => Ok(describe_node(startup, &view.image)),
        ConfigResource::Node(id) => {
            Err(invalid_request(format!("This is node {me}: ask node {id} for its own settings.")))
        }
    }
}

fn result(
    request: &DescribeConfigsRequest,
    asked: DescribeConfigsResource,
    settings: Result<Vec<Described>, Refusal>,
) -> DescribeConfigsResult {
    let keys: BTreeSet<_> =
        asked.configuration_keys.iter().flatten().map(|key| key.as_str()).collect();
    let result = DescribeConfigsResult::default()
        .with_error_code(code(&settings))
        .with_error_message(message(&settings))
        .with_resource_type(asked.resource_type)
        .with_resource_name(asked.resource_name);
    let wanted =
        settings.into_iter().flatten().filter(|each| keys.is_empty() || keys.contains(&*each.name));
    result.with_configs(wanted.map(|setting| config(request, setting)).collect())
}

fn config(request: &DescribeConfigsRequest, setting: Described) -> DescribeConfigsResourceResult {
    let synonyms = setting.synonyms.into_iter().filter(|_| request.include_synonyms);
    DescribeConfigsResourceResult::default()
        .with_name(text(setting.name))
        .with_is_sensitive(setting.is_sensitive)
        .with_value(setting.value.map(text))
        .with_read_only(setting.read_only)
        .with_config_source(setting.source as i8)
        .with_config_type(setting.value_type as i8)
        .with_synonyms(synonyms.map(synonym).collect())
        .with_documentation(request.include_documentation.then(|| text(setting.documentation)))
}

fn synonym(synonym: Synonym) -> DescribeConfigsSynonym {
    DescribeConfigsSynonym::default()
        .with_name(synonym.name.into())
        .with_value(Some(text(synonym.value)))
        .with_source(synonym.source as i8)
}
