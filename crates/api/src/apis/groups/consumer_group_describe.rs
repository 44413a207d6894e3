//! ConsumerGroupDescribe: the epochs, members and assignments of groups with the consumer protocol.

use std::collections::BTreeSet;

use carril_groups::{
    ConsumerDescription, ConsumersDescription, DescribeConsumers, GroupType, TopicShare,
};
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::consumer_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, GroupId,
};

use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::fields::{code, message, text};
use crate::apis::walk::{distinct, in_waves};
use crate::call::{Answer, Call, Handler};

impl Handler for ConsumerGroupDescribeRequest {
    const NAME: &str = "ConsumerGroupDescribe";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let access = call.access();
        let mut groups =
            in_waves(distinct(self.group_ids, GroupId::clone), |id| describe(&access, id)).await;
        if self.include_authorized_operations {
            let described = groups.iter_mut().filter(|group| group.error_code == 0);
            for group in described {
                group.authorized_operations = access.operations(Resource::Group(&group.group_id));
            }
        }
        Answer::Now(ConsumerGroupDescribeResponse::default().with_groups(groups))
    }

    fn codes(response: &ConsumerGroupDescribeResponse) -> impl Iterator<Item = i16> {
        response.groups.iter().map(|group| group.error_code)
    }
}

async fn describe(access: &Access<'_>, id: GroupId) -> DescribedGroup {
    let group = match find(access, &id).await {
        Ok(description) => described(description),
        refused => DescribedGroup::default()
            .with_error_code(code(&refused))
            .with_error_message(message(&refused)),
    };
    group.with_group_id(id)
}

async fn find(access: &Access<'_>, id: &str) -> Result<ConsumersDescription, Refusal> {
    access.require(Operation::Describe, Resource::Group(id))?;
    if id.is_empty() {
        return Err(ErrorCode::InvalidGroupId.into());
    }
    let group = access.call.broker().group(DescribeConsumers { group_id: id.to_owned() }).await?;
    let shares = group.members.iter().flat_map(|each| each.assigned.iter().chain(&each.target));
    for name in shares.map(|share| &share.name).collect::<BTreeSet<_>>() {
        access.require(Operation::Describe, Resource::Topic(name)).map_err(|code| {
            Refusal::new(code, "The group reads a topic that you may not describe.")
        })?;
    }
    Ok(group)
}

fn described(group: ConsumersDescription) -> DescribedGroup {
    DescribedGroup::default()
        .with_group_state(text(group.state.name()))
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.assignment_epoch)
        .with_assignor_name(text(group.assignor.name()))
        .with_members(group.members.into_iter().map(member).collect())
}

fn member(described: ConsumerDescription) -> Member {
    Member::default()
        .with_member_id(text(described.member.member_id))
        .with_instance_id(described.member.instance_id.map(text))
        .with_rack_id(described.rack.map(text))
        .with_member_epoch(described.epoch)
        .with_client_id(text(described.client.id))
        .with_client_host(text(described.client.host))
        .with_subscribed_topic_names(described.topics.into_iter().map(text).collect())
        .with_subscribed_topic_regex(Some(text(described.pattern)))
        .with_assignment(assignment(described.assigned))
        .with_target_assignment(assignment(described.target))
        .with_member_type(match described.speaks {
            GroupType::Classic => 0,
            GroupType::Consumer => 1,
        })
}

fn assignment(shares: Vec<TopicShare>) -> Assignment {
    let topics = shares.into_iter().map(|share| {
        TopicPartitions::default()
            .with_topic_id(share.id.0)
            .with_topic_name(text(share.name))
            .with_partitions(share.partitions)
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
