//! One group: its members, what each owns, and its lag in each partition.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_groups::{
    Client, ConsumerDescription, Describe, DescribeConsumers, FetchOffsets, GroupType, Identity,
    MemberDescription, Partitions,
};
use carril_wire::consumer_protocol::{Assignment, PROTOCOL_TYPE};
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId, Refusal};
use serde::{Deserialize, Serialize};

use super::{Lag, LagPoint, Rebalance};
use crate::Broker;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExamineGroup(pub String);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Examined {
    pub coordinator: NodeId,
    /// Kafka's names.
    pub state: String,
    pub group_type: String,
    pub protocol_type: String,
    /// Empty while a classic group is not stable.
    pub assignor: String,
    pub members: Vec<GroupMember>,
    /// Those that are owned or have a committed offset.
    pub partitions: Vec<PartitionLag>,
    /// The oldest first, here and below.
    pub lags: Vec<LagPoint>,
    pub rebalances: Vec<Rebalance>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionLag {
    pub id: PartitionId,
    /// A place among the group's members.
    pub owner: Option<usize>,
    pub committed: Option<Offset>,
    /// `None` if the leader did not answer, here and below.
    pub watermark: Option<Offset>,
    /// Records a second, here and below.
    pub arrivals: Option<f32>,
    pub consumed: f32,
    pub lag: Option<Lag>,
}

/// The owner and the committed offset of each partition, by topic name and index.
type Rows = BTreeMap<(String, i32), (Option<usize>, Option<Offset>)>;

impl Broker {
    /// An unknown group is refused with GROUP_ID_NOT_FOUND.
    pub async fn examine_group(self: &Arc<Self>, group: &str) -> Result<Examined, Refusal> {
        self.ask_coordinator(group, ExamineGroup(group.to_owned())).await
    }

    pub(crate) async fn examine_own_group(
        self: &Arc<Self>,
        group: &str,
    ) -> Result<Examined, Refusal> {
        let (examined, seats) = self.membership(group).await?;
        let (members, owned): (_, Vec<_>) = seats.into_iter().unzip();
        let mut rows = Rows::new();
        for (place, partitions) in owned.into_iter().enumerate() {
            for (topic, indexes) in partitions {
                rows.extend(indexes.iter().map(|i| ((topic.clone(), *i), (Some(place), None))));
            }
        }
        let fetch = FetchOffsets { group_id: group.to_owned(), ..FetchOffsets::default() };
        for (topic, positions) in self.group(fetch).await? {
            for (index, position) in positions {
                let offset = position.and_then(|position| Offset::from_wire(position.offset.0));
                rows.entry((topic.clone(), index)).or_default().1 = offset;
            }
        }
        let partitions = self.partition_lags(group, rows).await;
        let lags = self.group_watch.lags.lock().of(group);
        let rebalances = self.group_watch.rebalances.lock().of(group);
        Ok(Examined { coordinator: self.me.id, members, partitions, lags, rebalances, ..examined })
    }

    async fn membership(
        &self,
        group: &str,
    ) -> Result<(Examined, Vec<(GroupMember, Partitions)>), Refusal> {
        let head = |state: &str, group_type: GroupType, protocol_type: &str, assignor: &str| {
            let (state, group_type) = (state.to_owned(), group_type.name().to_owned());
            let (protocol_type, assignor) = (protocol_type.to_owned(), assignor.to_owned());
            Examined { state, group_type, protocol_type, assignor, ..Examined::default() }
        };
        match self.group(Describe { group_id: group.to_owned() }).await {
            Ok(Some(it)) => {
                let are_consumers = it.protocol_type == PROTOCOL_TYPE;
                let seats = it.members.into_iter().map(|each| classic_seat(each, are_consumers));
                let kind = GroupType::Classic;
                let head = head(it.state.name(), kind, &it.protocol_type, &it.protocol_name);
                Ok((head, seats.collect()))
            }
            Err(refusal) if refusal.code != ErrorCode::GroupIdNotFound => Err(refusal),
            _ => {
                let it = self.group(DescribeConsumers { group_id: group.to_owned() }).await?;
                let kind = GroupType::Consumer;
                let head = head(it.state.name(), kind, PROTOCOL_TYPE, it.assignor.name());
                Ok((head, it.members.into_iter().map(consumer_seat).collect()))
            }
        }
    }

    async fn partition_lags(self: &Arc<Self>, group: &str, rows: Rows) -> Vec<PartitionLag> {
        let (image, consumption) = (self.view().image.clone(), self.consumption());
        let known = rows.into_iter().filter_map(|((topic, index), (owner, committed))| {
            let id = PartitionId { topic: image.topic_named(&topic)?.id, index };
            let consumed = consumption.rate(group, &topic, index);
            let (watermark, arrivals, lag) = (None, None, None);
            let row = PartitionLag { id, owner, committed, watermark, arrivals, consumed, lag };
            image.partition(id).map(|_| row)
        });
        let mut rows: Vec<_> = known.collect();
        let asked: Vec<_> =
            rows.iter().map(|it| (it.id, it.committed.unwrap_or_default())).collect();
        for (row, backlog) in rows.iter_mut().zip(self.backlogs(&asked).await) {
            let Some(backlog) = backlog else { continue };
            (row.watermark, row.arrivals) = (Some(backlog.watermark), backlog.arrivals);
            row.lag = row.committed.map(|offset| Lag::behind(offset, &backlog));
        }
        rows
    }
}

fn classic_seat(it: MemberDescription, is_consumer: bool) -> (GroupMember, Partitions) {
    let assignment = is_consumer.then(|| Assignment::read(&it.assignment)).flatten();
    (member(it.member, it.client), assignment.unwrap_or_default().partitions)
}

fn consumer_seat(it: ConsumerDescription) -> (GroupMember, Partitions) {
    let owned = it.assigned.into_iter().map(|it| (it.name, it.partitions.into_iter().collect()));
    (member(it.member, it.client), owned.collect())
}

fn member(Identity { member_id, instance_id }: Identity, client: Client) -> GroupMember {
    let host = client.host.trim_start_matches('/').to_owned();
    GroupMember { member_id, instance_id, client_id: client.id, host }
}
