//! OffsetFetch: a group's committed positions. From version 8 on, those of several groups.

use carril_broker::Isolation;
use carril_groups::{ByPartition, FetchOffsets, FetchStable, Position};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Refusal};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic,
};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{GroupId, OffsetFetchRequest, OffsetFetchResponse};

use super::{refuse_each, take_denied, walk};
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::{code, owned, text};
use crate::apis::walk::{Walk, distinct, in_waves, merged};
use crate::call::{Answer, Call, Handler};

const GROUP_ERROR_SINCE: i16 = 2;
const BATCHED_SINCE: i16 = 8;

type Outcome = Result<Option<Position>, ErrorCode>;

impl Handler for OffsetFetchRequest {
    const NAME: &str = "OffsetFetch";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let isolation =
            if self.require_stable { Isolation::Committed } else { Isolation::Uncommitted };
        if call.version < BATCHED_SINCE {
            return Answer::Now(only_group(&call, &self.group_id, self.topics, isolation).await);
        }
        let groups = distinct(self.groups, |group| group.group_id.clone());
        let groups = in_waves(groups, |group| one_of_many(&call, group, isolation)).await;
        Answer::Now(OffsetFetchResponse::default().with_groups(groups))
    }

    fn codes(response: &OffsetFetchResponse) -> impl Iterator<Item = i16> {
        let partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
        let groups = response.groups.iter().flat_map(|group| {
            let partitions = group.topics.iter().flat_map(|topic| &topic.partitions);
            partitions.map(|each| each.error_code).chain([group.error_code])
        });
        partitions.map(|each| each.error_code).chain(groups).chain([response.error_code])
    }
}

async fn one_of_many(
    call: &Call,
    group: OffsetFetchRequestGroup,
    isolation: Isolation,
) -> OffsetFetchResponseGroup {
    let named = group.topics.map(|topics| {
        merged(topics.into_iter().map(|topic| (topic.name, topic.partition_indexes)))
    });
    let names_member = group.member_id.is_some() || group.member_epoch >= 0;
    let member_id = owned(group.member_id.as_ref()).unwrap_or_default();
    let member = names_member.then_some((member_id, group.member_epoch));
    let fetch = FetchOffsets { group_id: group.group_id.to_string(), member, partitions: named };
    let positions = positions(call, fetch, isolation).await;
    OffsetFetchResponseGroup::default()
        .with_group_id(group.group_id)
        .with_error_code(code(&positions))
        .with_topics(walk(positions.unwrap_or_default()).reply(partition, |name, all| {
            OffsetFetchResponseTopics::default().with_name(name).with_partitions(all)
        }))
}

async fn only_group(
    call: &Call,
    group_id: &GroupId,
    topics: Option<Vec<OffsetFetchRequestTopic>>,
    isolation: Isolation,
) -> OffsetFetchResponse {
    let named = topics.map(|topics| {
        merged(topics.into_iter().map(|topic| (topic.name, topic.partition_indexes)))
    });
    let fetch =
        FetchOffsets { group_id: group_id.to_string(), member: None, partitions: named.clone() };
    let response = OffsetFetchResponse::default();
    match positions(call, fetch, isolation).await {
        Ok(positions) => response.with_topics(unbatched(walk(positions))),
        Err(refusal) if call.version >= GROUP_ERROR_SINCE => {
            response.with_error_code(refusal.code.code())
        }
        Err(refusal) => {
            let unknown = named.into_iter().flatten().map(|(name, indexes)| {
                (text(name), indexes.into_iter().map(|index| (index, Err(refusal.code))))
            });
            response.with_topics(unbatched(Walk::new(unknown)))
        }
    }
}

/// A topic that the caller may not describe is refused if it is named, and else left out.
async fn positions(
    call: &Call,
    mut fetch: FetchOffsets,
    isolation: Isolation,
) -> Result<ByPartition<Outcome>, Refusal> {
    let access = call.access();
    access.require(Operation::Describe, Resource::Group(&fetch.group_id))?;
    let named = fetch.partitions.as_mut();
    let denied = named.map(|named| take_denied(&access, Operation::Describe, named));
    let mut found = stored(call, fetch, isolation).await?;
    match denied {
        Some(denied) => found.extend(refuse_each(denied, ErrorCode::TopicAuthorizationFailed)),
        None => found.retain(|name, _| access.allows(Operation::Describe, Resource::Topic(name))),
    }
    Ok(found)
}

async fn stored(
    call: &Call,
    fetch: FetchOffsets,
    isolation: Isolation,
) -> Result<ByPartition<Outcome>, Refusal> {
    if isolation == Isolation::Committed {
        return call.broker().group(FetchStable(fetch)).await;
    }
    let topics = call.broker().group(fetch).await?.into_iter();
    let found = |(index, position)| (index, Ok(position));
    Ok(topics.map(|(name, all)| (name, all.into_iter().map(found).collect())).collect())
}

fn partition(index: i32, outcome: Outcome) -> OffsetFetchResponsePartitions {
    let (error_code, position) = (code(&outcome), outcome.unwrap_or_default());
    let epoch = position.as_ref().and_then(|position| position.leader_epoch);
    OffsetFetchResponsePartitions::default()
        .with_partition_index(index)
        .with_error_code(error_code)
        .with_committed_offset(Offset::to_wire(position.as_ref().map(|position| position.offset)))
        .with_committed_leader_epoch(LeaderEpoch::to_wire(epoch))
        .with_metadata(Some(text(position.map(|position| position.metadata).unwrap_or_default())))
}

fn unbatched(positions: Walk<Outcome>) -> Vec<OffsetFetchResponseTopic> {
    let older = |newer: OffsetFetchResponsePartitions| {
        OffsetFetchResponsePartition::default()
            .with_partition_index(newer.partition_index)
            .with_committed_offset(newer.committed_offset)
            .with_committed_leader_epoch(newer.committed_leader_epoch)
            .with_metadata(newer.metadata)
            .with_error_code(newer.error_code)
    };
    positions.reply(
        |index, position| older(partition(index, position)),
        |name, all| OffsetFetchResponseTopic::default().with_name(name).with_partitions(all),
    )
}
