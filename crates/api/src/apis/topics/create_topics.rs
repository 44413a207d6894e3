//! CreateTopics: answers once the new partitions' leaders serve.

use carril_controller::{CreateTopic, Created};
use carril_metadata::Overrides;
use carril_metadata::settings::{Described, describe_topic};
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::create_topics_response::{
    CreatableTopicConfigs, CreatableTopicResult,
};
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};

use super::check_creation;
use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::configs::check_resource_count;
use crate::apis::decisions::{decide, timeout};
use crate::apis::fields::{code, message, node_ids, text};
use crate::apis::walk::unrepeated;
use crate::call::{Answer, Call, Handler};

const CONFIGS_SINCE: i16 = 5;

impl Handler for CreateTopicsRequest {
    const NAME: &str = "CreateTopics";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let topics = unrepeated(self.topics, |topic| topic.name.clone());
        let (count, validate_only) = (check_resource_count(topics.len()), self.validate_only);
        let access = call.access();
        let commands = topics.iter().map(|(topic, once)| {
            count.clone().and(once.clone())?;
            check_creation(&access, &topic.name)?;
            Ok(CreateTopic { validate_only, ..command(topic)? })
        });
        let commands = commands.collect();
        let outcomes = decide(&call, timeout(self.timeout_ms), commands).await;
        let results = topics.into_iter().zip(outcomes).map(|((topic, _), outcome)| {
            result(&access, &topic.name, outcome).with_name(topic.name)
        });
        Answer::Now(CreateTopicsResponse::default().with_topics(results.collect()))
    }

    fn codes(response: &CreateTopicsResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().map(|topic| topic.error_code)
    }
}

fn command(topic: &CreatableTopic) -> Result<CreateTopic, Refusal> {
    let assignment = topic.assignments.iter();
    Ok(CreateTopic {
        partitions: Some(topic.num_partitions).filter(|count| *count != -1),
        replication_factor: Some(topic.replication_factor).filter(|factor| *factor != -1),
        assignment: assignment
            .map(|each| (each.partition_index, node_ids(&each.broker_ids)))
            .collect(),
        overrides: topic.configs.iter().map(setting).collect::<Result<Overrides, _>>()?,
        ..CreateTopic::named(topic.name.as_str())
    })
}

fn setting(config: &CreatableTopicConfig) -> Result<(String, String), Refusal> {
    let value = config.value.as_ref().ok_or_else(|| {
        let cause = format!("The setting {:?} cannot be null.", config.name.as_str());
        Refusal::new(ErrorCode::InvalidConfig, cause)
    })?;
    Ok((config.name.to_string(), value.to_string()))
}

fn result(access: &Access, name: &str, outcome: Result<Created, Refusal>) -> CreatableTopicResult {
    let result = CreatableTopicResult::default()
        .with_error_code(code(&outcome))
        .with_error_message(message(&outcome));
    let Some(created) = outcome.ok().filter(|_| access.call.version >= CONFIGS_SINCE) else {
        return result;
    };
    let result = result.with_topic_id(created.id.0);
    if !access.allows(Operation::DescribeConfigs, Resource::Topic(name)) {
        return result.with_topic_config_error_code(ErrorCode::TopicAuthorizationFailed.code());
    }
    let startup = access.call.broker().startup();
    let settings = describe_topic(startup, &access.view.image, &created.overrides);
    result
        .with_num_partitions(created.partitions)
        .with_replication_factor(created.replication_factor)
        .with_configs(Some(settings.into_iter().map(config).collect()))
}

fn config(setting: Described) -> CreatableTopicConfigs {
    CreatableTopicConfigs::default()
        .with_name(text(setting.name))
        .with_value(setting.value.map(text))
        .with_read_only(setting.read_only)
        .with_config_source(setting.source as i8)
}
