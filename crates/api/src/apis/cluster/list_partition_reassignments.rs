//! ListPartitionReassignments: the moves of replicas that are under way.

use carril_metadata::{Partition, Topic};
use carril_wire::ErrorCode;
use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};

use crate::access::{Operation, Rule};
use crate::apis::fields::{broker_ids, text};
use crate::apis::walk::Selection;
use crate::call::{Answer, Call, Handler};

impl Handler for ListPartitionReassignmentsRequest {
    const NAME: &str = "ListPartitionReassignments";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Describe, |_, code, _| {
        let response = ListPartitionReassignmentsResponse::default().with_error_message(None);
        response.with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let view = call.view();
        let response = ListPartitionReassignmentsResponse::default().with_error_message(None);
        if !view.is_current {
            return Answer::Now(response.with_error_code(ErrorCode::NotController.code()));
        }
        let wanted =
            Selection::new(self.topics.map(|topics| {
                topics.into_iter().map(|topic| (topic.name, topic.partition_indexes))
            }));
        let moving = view.image.topics().filter_map(|each| topic(each, &wanted));
        Answer::Now(response.with_topics(moving.collect()))
    }

    fn codes(response: &ListPartitionReassignmentsResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

fn topic(topic: &Topic, wanted: &Selection) -> Option<OngoingTopicReassignment> {
    let moving = topic
        .each_partition()
        .filter(|(id, each)| each.is_reassigning() && wanted.contains(&topic.name, id.index));
    let moving: Vec<_> = moving.map(|(id, each)| partition(id.index, each)).collect();
    (!moving.is_empty()).then(|| {
        OngoingTopicReassignment::default().with_name(text(&*topic.name)).with_partitions(moving)
    })
}

fn partition(index: i32, partition: &Partition) -> OngoingPartitionReassignment {
    OngoingPartitionReassignment::default()
        .with_partition_index(index)
        .with_replicas(broker_ids(&partition.replicas))
        .with_adding_replicas(broker_ids(&partition.adding))
        .with_removing_replicas(broker_ids(&partition.removing))
}
