//! DescribeProducers: the producers that a replica remembers, and their open transactions.

use carril_broker::ProducerState;
use carril_controller::check_topic_name;
use carril_wire::{ErrorCode, Offset};
use kafka_protocol::messages::describe_producers_response::{
    self as response, PartitionResponse, TopicResponse,
};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};

use crate::access::{Operation, Rule};
use crate::apis::fields::code;
use crate::apis::lookup;
use crate::apis::walk::Walk;
use crate::call::{Answer, Call, Handler};

impl Handler for DescribeProducersRequest {
    const NAME: &str = "DescribeProducers";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let access = call.access();
        let named = self.topics.into_iter().map(|topic| (topic.name, topic.partition_indexes));
        let found = Walk::merging(named).map(
            |name| {
                check_topic_name(name).map_err(|refusal| refusal.code)?;
                lookup::topic(&access, Operation::Read, name)
            },
            |topic, index, ()| lookup::replica(&access.view, *topic, index)?.producers(),
        );
        let topic = |name, all| TopicResponse::default().with_name(name).with_partitions(all);
        Answer::Now(DescribeProducersResponse::default().with_topics(found.reply(partition, topic)))
    }

    fn codes(response: &DescribeProducersResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

fn partition(index: i32, found: Result<Vec<ProducerState>, ErrorCode>) -> PartitionResponse {
    PartitionResponse::default()
        .with_partition_index(index)
        .with_error_code(code(&found))
        .with_error_message(None)
        .with_active_producers(found.into_iter().flatten().map(described).collect())
}

fn described(state: ProducerState) -> response::ProducerState {
    response::ProducerState::default()
        .with_producer_id(state.producer.id.0.into())
        .with_producer_epoch(state.producer.epoch.into())
        .with_last_sequence(state.last_sequence.unwrap_or(-1))
        .with_last_timestamp(state.last_seen.0)
        .with_coordinator_epoch(state.coordinator_epoch.unwrap_or(-1))
        .with_current_txn_start_offset(Offset::to_wire(state.open.map(|open| open.first)))
}
