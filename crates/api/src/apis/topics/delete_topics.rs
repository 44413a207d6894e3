//! DeleteTopics: by name, or from version 6 on by id.

use carril_controller::{DeleteTopic, Deleted};
use carril_wire::{ErrorCode, Refusal, TopicId};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse};

use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::decisions::{decide, timeout};
use crate::apis::fields::{code, invalid_request, message, text};
use crate::apis::lookup;
use crate::apis::walk::unrepeated;
use crate::call::{Answer, Call, Handler};

impl Handler for DeleteTopicsRequest {
    const NAME: &str = "DeleteTopics";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let named = self
            .topic_names
            .into_iter()
            .map(|name| DeleteTopicState::default().with_name(Some(name)));
        let topics = named.chain(self.topics).collect();
        let topics = unrepeated(topics, |topic| (topic.name.clone(), topic.topic_id));
        let access = call.access();
        let commands = topics.iter().map(|(topic, once)| {
            let command = once.clone().and(command(topic))?;
            check(&access, &command)?;
            Ok(command)
        });
        let commands = commands.collect();
        let outcomes = decide(&call, timeout(self.timeout_ms), commands).await;
        let results =
            topics.into_iter().zip(outcomes).map(|((topic, _), outcome)| result(topic, outcome));
        Answer::Now(DeleteTopicsResponse::default().with_responses(results.collect()))
    }

    fn codes(response: &DeleteTopicsResponse) -> impl Iterator<Item = i16> {
        response.responses.iter().map(|topic| topic.error_code)
    }
}

fn command(topic: &DeleteTopicState) -> Result<DeleteTopic, Refusal> {
    match (&topic.name, topic.topic_id.is_nil()) {
        (Some(name), true) => Ok(DeleteTopic::Name(name.to_string())),
        (None, false) => Ok(DeleteTopic::Id(TopicId(topic.topic_id))),
        _ => Err(invalid_request("Give either a topic's name or its id.")),
    }
}

/// Only a caller who may describe a name learns that no topic has it.
fn check(access: &Access, command: &DeleteTopic) -> Result<(), ErrorCode> {
    if access.allows(Operation::Delete, Resource::Cluster) {
        return Ok(());
    }
    match command {
        DeleteTopic::Id(id) => lookup::topic_by_id(access, Operation::Delete, id.0).map(drop),
        DeleteTopic::Name(name) => {
            let (topic, exists) =
                (Resource::Topic(name), access.view.image.topic_named(name).is_some());
            let is_described = access.allows(Operation::Describe, topic);
            if is_described && !exists && !access.allows(Operation::Delete, topic) {
                return Err(ErrorCode::UnknownTopicOrPartition);
            }
            access.require(Operation::Delete, topic)?;
            access.require(Operation::Describe, topic)
        }
    }
}

fn result(asked: DeleteTopicState, outcome: Result<Deleted, Refusal>) -> DeletableTopicResult {
    let result = DeletableTopicResult::default()
        .with_error_code(code(&outcome))
        .with_error_message(message(&outcome));
    match outcome {
        Ok(deleted) => result.with_name(Some(text(deleted.name))).with_topic_id(deleted.id.0),
        Err(_) => result.with_name(asked.name).with_topic_id(asked.topic_id),
    }
}
