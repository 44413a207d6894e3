//! AddPartitionsToTxn: makes partitions part of a transaction, all of them or none.

use carril_metadata::is_internal;
use carril_transactions::AddPartitions;
use carril_wire::{ErrorCode, PartitionId};
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};

use super::{producer, understood};
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::code;
use crate::apis::lookup::{self, Found};
use crate::apis::walk::Walk;
use crate::call::{Answer, Call, Handler};

/// Later versions are for what Kafka's brokers ask each other.
pub(in crate::apis) const LAST_CLIENT_VERSION: i16 = 3;
const FENCED_SINCE: i16 = 2;

type Outcome = Result<(), ErrorCode>;

impl Handler for AddPartitionsToTxnRequest {
    const NAME: &str = "AddPartitionsToTxn";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let (access, response) = (call.access(), AddPartitionsToTxnResponse::default());
        if call.version > LAST_CLIENT_VERSION {
            return Answer::Now(response.with_error_code(ErrorCode::UnsupportedVersion.code()));
        }
        let add = AddPartitions {
            transactional_id: self.v3_and_below_transactional_id.to_string(),
            producer: producer(self.v3_and_below_producer_id, self.v3_and_below_producer_epoch),
            partitions: Vec::new(),
        };
        let named = self.v3_and_below_topics.into_iter().map(|it| (it.name, it.partitions));
        let verdict =
            access.require(Operation::Write, Resource::TransactionalId(&add.transactional_id));
        let found = Walk::merging(named).map(
            |name| verdict.and_then(|()| lookup::topic(&access, Operation::Write, name)),
            |topic, index, ()| find(*topic, index),
        );
        let outcomes = found.through(|found| add_all(&call, verdict.map(|()| add), found)).await;
        Answer::Now(response.with_results_by_topic_v3_and_below(outcomes.reply(
            partition,
            |name, all| {
                AddPartitionsToTxnTopicResult::default()
                    .with_name(name)
                    .with_results_by_partition(all)
            },
        )))
    }

    fn codes(response: &AddPartitionsToTxnResponse) -> impl Iterator<Item = i16> {
        let topics = response.results_by_topic_v3_and_below.iter();
        let partitions = topics.flat_map(|topic| &topic.results_by_partition);
        partitions.map(|each| each.partition_error_code).chain([response.error_code])
    }
}

fn find(topic: Found, index: i32) -> Result<PartitionId, ErrorCode> {
    match topic {
        Ok(topic) if is_internal(&topic.name) => Err(ErrorCode::TopicAuthorizationFailed),
        Ok(found) => {
            lookup::partition(topic, index).map(|_| PartitionId { topic: found.id, index })
        }
        // Producers do not expect a leader's errors from a coordinator.
        Err(ErrorCode::LeaderNotAvailable) => Err(ErrorCode::CoordinatorNotAvailable),
        Err(code) => Err(code),
    }
}

async fn add_all(
    call: &Call,
    add: Result<AddPartitions, ErrorCode>,
    found: Vec<Result<PartitionId, ErrorCode>>,
) -> Vec<Outcome> {
    let outcome = match (add, found.iter().copied().collect()) {
        (Ok(add), Ok(partitions)) => {
            let partitions = without_lanes(call, partitions);
            let added = call.broker().transaction(AddPartitions { partitions, ..add }).await;
            understood(added, call.version, FENCED_SINCE)
        }
        _ => Err(ErrorCode::OperationNotAttempted),
    };
    found.into_iter().map(|each| each.and(outcome)).collect()
}

/// A route's target holds only the route's batches, and so no marker. The refusal is left to the
/// write: it names the route, and after one from here librdkafka could not even abort.
fn without_lanes(call: &Call, mut partitions: Vec<PartitionId>) -> Vec<PartitionId> {
    let view = call.view();
    partitions.retain(|id| view.image.route_into(id.topic).is_none());
    partitions
}

fn partition(index: i32, outcome: Outcome) -> AddPartitionsToTxnPartitionResult {
    AddPartitionsToTxnPartitionResult::default()
        .with_partition_index(index)
        .with_partition_error_code(code(&outcome))
}
