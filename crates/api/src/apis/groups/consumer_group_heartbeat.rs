//! ConsumerGroupHeartbeat: joins, stays in or leaves a group, and fetches the member's assignment.

use std::time::Duration;

use carril_groups::{ConsumerHeartbeat, Orders, PartitionSet, indexes_by_topic};
use carril_wire::{ErrorCode, PartitionId, Refusal, TopicId};
use futures_util::FutureExt;
use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, consumer_group_heartbeat_request,
};

use super::{client, identity};
use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::fields::{code, invalid_request, message, millis, owned, text};
use crate::call::{Answer, Call, Handler};

/// From this version on a member chooses its own id, so that a repeated join leaves no ghost.
const OWN_ID_SINCE: i16 = 1;
/// How long the new assignment after a change of subscription is held back. Programs change theirs
/// in bursts, and librdkafka hangs for good if it unsubscribes in the midst of a revocation.
const SETTLING: Duration = Duration::from_millis(25);

impl Handler for ConsumerGroupHeartbeatRequest {
    const NAME: &str = "ConsumerGroupHeartbeat";
    const ACCESS: Rule<Self> = Rule::Whole(check, |_, code, _| {
        ConsumerGroupHeartbeatResponse::default().with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        Answer::Now(match beat(&self, &call).await {
            Ok(orders) if resubscribes(&self) && orders.assignment.is_some() => {
                let settled = tokio::time::sleep(SETTLING);
                return Answer::Later(Box::pin(settled.map(|()| response(orders))));
            }
            Ok(orders) => response(orders),
            refused => ConsumerGroupHeartbeatResponse::default()
                .with_error_code(code(&refused))
                .with_error_message(message(&refused)),
        })
    }

    fn codes(response: &ConsumerGroupHeartbeatResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

/// The coordinator sees to it that a pattern matches only what its member may describe.
fn check(request: &ConsumerGroupHeartbeatRequest, access: &Access) -> Result<(), ErrorCode> {
    access.require(Operation::Read, Resource::Group(&request.group_id))?;
    let mut names = request.subscribed_topic_names.iter().flatten();
    names.try_for_each(|name| access.require(Operation::Describe, Resource::Topic(name)))
}

async fn beat(request: &ConsumerGroupHeartbeatRequest, call: &Call) -> Result<Orders, Refusal> {
    if call.version >= OWN_ID_SINCE && request.member_id.trim().is_empty() {
        return Err(invalid_request("MemberId can't be empty."));
    }
    let topics = request.subscribed_topic_names.as_ref();
    let heartbeat = ConsumerHeartbeat {
        group_id: request.group_id.to_string(),
        member: identity(&request.member_id, request.instance_id.as_ref()),
        epoch: request.member_epoch,
        client: client(call),
        rack: owned(request.rack_id.as_ref()),
        rebalance_timeout: millis(request.rebalance_timeout_ms),
        topics: topics.map(|names| names.iter().map(|name| name.to_string()).collect()),
        pattern: owned(request.subscribed_topic_regex.as_ref()),
        assignor: owned(request.server_assignor.as_ref()),
        owned: request.topic_partitions.as_deref().map(partitions),
    };
    call.broker().group(heartbeat).await
}

fn resubscribes(request: &ConsumerGroupHeartbeatRequest) -> bool {
    let subscribes =
        request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some();
    subscribes && request.member_epoch > 0
}

fn partitions(topics: &[consumer_group_heartbeat_request::TopicPartitions]) -> PartitionSet {
    let each = topics.iter().flat_map(|listed| {
        let topic = TopicId(listed.topic_id);
        listed.partitions.iter().map(move |&index| PartitionId { topic, index })
    });
    each.collect()
}

fn response(orders: Orders) -> ConsumerGroupHeartbeatResponse {
    ConsumerGroupHeartbeatResponse::default()
        .with_member_id(Some(text(orders.member_id)))
        .with_member_epoch(orders.epoch)
        .with_heartbeat_interval_ms(orders.interval.as_millis().try_into().unwrap_or(i32::MAX))
        .with_assignment(orders.assignment.as_ref().map(assignment))
}

fn assignment(partitions: &PartitionSet) -> Assignment {
    let topics = indexes_by_topic(partitions).into_iter().map(|(topic, indexes)| {
        TopicPartitions::default().with_topic_id(topic.0).with_partitions(indexes)
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
