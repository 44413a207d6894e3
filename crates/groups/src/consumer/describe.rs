//! ConsumerGroupDescribe: what each member holds and is meant to hold.

use std::collections::BTreeSet;

use carril_wire::PartitionId;

use super::Consumers;
use super::members::Member;
use crate::context::Context;
use crate::{
    ConsumerDescription, ConsumersDescription, GroupType, Metadata, Partitions, TopicShare,
    indexes_by_topic,
};

impl Consumers {
    pub fn describe(&self, cx: &Context) -> ConsumersDescription {
        ConsumersDescription {
            state: self.state(),
            epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            assignor: self.assignor(cx.config),
            members: self.members.iter().map(|(id, m)| describe(id, m, cx.metadata)).collect(),
        }
    }
}

fn describe(id: &str, member: &Member, metadata: &dyn Metadata) -> ConsumerDescription {
    let Member { profile, target, holding } = member;
    ConsumerDescription {
        member: member.identity(id),
        client: profile.client.clone(),
        rack: profile.rack.clone(),
        epoch: holding.epoch,
        topics: profile.topics.clone(),
        pattern: profile.pattern.clone(),
        assigned: shares(holding.partitions().collect::<BTreeSet<_>>(), metadata),
        target: shares(&target.partitions, metadata),
        speaks: if member.is_classic() { GroupType::Classic } else { GroupType::Consumer },
    }
}

pub fn by_name<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
    metadata: &dyn Metadata,
) -> Partitions {
    let shares = shares(partitions, metadata).into_iter();
    shares.map(|share| (share.name, share.partitions.into_iter().collect())).collect()
}

/// Topics that have been deleted are left out.
fn shares<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
    metadata: &dyn Metadata,
) -> Vec<TopicShare> {
    let share = |(id, partitions)| {
        Some(TopicShare { id, name: metadata.name_of(id)?.to_owned(), partitions })
    };
    indexes_by_topic(partitions).into_iter().filter_map(share).collect()
}
