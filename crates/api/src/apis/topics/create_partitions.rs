//! CreatePartitions: raises topics' partition counts.

use carril_controller::AddPartitions;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use crate::access::{Operation, Resource, Rule};
use crate::apis::decisions::{decide, timeout};
use crate::apis::fields::{code, message, node_ids};
use crate::apis::walk::unrepeated;
use crate::call::{Answer, Call, Handler};

impl Handler for CreatePartitionsRequest {
    const NAME: &str = "CreatePartitions";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let command = |topic: &CreatePartitionsTopic| AddPartitions {
            topic: topic.name.to_string(),
            count: topic.count,
            assignment: (topic.assignments.as_ref())
                .map(|all| all.iter().map(|each| node_ids(&each.broker_ids)).collect()),
            validate_only: self.validate_only,
        };
        let topics = unrepeated(self.topics, |topic| topic.name.clone());
        let access = call.access();
        let commands = topics.iter().map(|(topic, once)| {
            once.clone()?;
            access.require(Operation::Alter, Resource::Topic(&topic.name))?;
            Ok(command(topic))
        });
        let commands = commands.collect();
        let outcomes = decide(&call, timeout(self.timeout_ms), commands).await;
        let results = topics.into_iter().zip(outcomes).map(|((topic, _), outcome)| {
            CreatePartitionsTopicResult::default()
                .with_name(topic.name)
                .with_error_code(code(&outcome))
                .with_error_message(message(&outcome))
        });
        Answer::Now(CreatePartitionsResponse::default().with_results(results.collect()))
    }

    fn codes(response: &CreatePartitionsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|topic| topic.error_code)
    }
}
