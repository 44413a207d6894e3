//! Moves the offsets of a group that has no members, or deletes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_groups::{ByPartition, Delete, Position};
use carril_wire::{ErrorCode, Offset, PartitionId, Refusal, Timestamp};
use serde::{Deserialize, Serialize};

use super::COORDINATOR_PATIENCE;
use crate::asking::by_leader;
use crate::{Broker, Isolation, Seek, View};

/// For the group's coordinator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum AlterGroup {
    Commit(String, ByPartition<Offset>),
    Delete(String),
}

/// For the partitions' leader: where each log starts, where it ends, and where `time` falls in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Locate {
    pub partitions: Vec<PartitionId>,
    pub time: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetTo {
    Earliest,
    Latest,
    Offset(Offset),
    /// The first record at or after it, or else the end.
    Time(Timestamp),
    /// From the committed offset.
    Shift(i64),
}

/// What a reset does to one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reset {
    pub id: PartitionId,
    pub committed: Option<Offset>,
    /// Between the log's start and its end, whatever was asked for.
    pub offset: Offset,
    pub watermark: Offset,
}

impl Broker {
    /// Takes each partition with its committed offset, and changes nothing.
    pub async fn plan_reset(
        self: &Arc<Self>,
        partitions: &[(PartitionId, Option<Offset>)],
        to: ResetTo,
    ) -> Result<Vec<Reset>, Refusal> {
        let time = if let ResetTo::Time(time) = to { Some(time) } else { None };
        let view = self.view();
        let leaders = by_leader(&view.image, partitions.iter().map(|(id, _)| *id), |id| *id);
        let asked =
            leaders.into_iter().map(|(node, partitions)| (node, Locate { partitions, time }));
        let answers = self.ask_these(asked.collect(), COORDINATOR_PATIENCE).await;
        let located: BTreeMap<_, _> = answers.into_values().flatten().flatten().collect();
        let plan = |&(id, committed): &(PartitionId, Option<Offset>)| {
            let refuse = |code, why| Refusal::new(code, format!("{} {why}", name_of(&view, id)));
            let [start, watermark, at_time] = *located.get(&id).ok_or_else(|| {
                refuse(ErrorCode::LeaderNotAvailable, "has no leader that answers; try again")
            })?;
            let unplaced = || refuse(ErrorCode::InvalidRequest, "has no committed offset to shift");
            let offset = match to {
                ResetTo::Earliest => start,
                ResetTo::Latest => watermark,
                ResetTo::Offset(offset) => offset,
                ResetTo::Time(_) => at_time,
                ResetTo::Shift(by) => Offset(committed.ok_or_else(unplaced)?.0.saturating_add(by)),
            };
            Ok(Reset { id, committed, offset: offset.min(watermark).max(start), watermark })
        };
        partitions.iter().map(plan).collect()
    }

    /// The coordinator refuses it with NON_EMPTY_GROUP if the group has members by then.
    pub async fn commit_reset(
        self: &Arc<Self>,
        group: &str,
        plan: &[Reset],
    ) -> Result<(), Refusal> {
        let (image, mut offsets) = (self.image(), ByPartition::new());
        for Reset { id, offset, .. } in plan {
            let topic = image.topic(id.topic).ok_or_else(deleted_meanwhile)?;
            offsets.entry(topic.name.to_string()).or_default().insert(id.index, *offset);
        }
        self.find_coordinator(group).await?;
        self.ask_coordinator(group, AlterGroup::Commit(group.to_owned(), offsets)).await
    }

    pub async fn erase_group(self: &Arc<Self>, group: &str) -> Result<(), Refusal> {
        self.ask_coordinator(group, AlterGroup::Delete(group.to_owned())).await
    }

    pub(crate) async fn alter_own_group(&self, change: AlterGroup) -> Result<(), Refusal> {
        let outcome = match change {
            AlterGroup::Commit(group, offsets) => self.reset_offsets(group, offsets).await,
            AlterGroup::Delete(group) => {
                self.group(Delete { group_id: group.clone() }).await.map(|()| {
                    self.group_watch.lags.lock().forget(&group);
                    self.group_watch.rebalances.lock().forget(&group);
                })
            }
        };
        self.forget_census().await;
        outcome
    }

    async fn reset_offsets(
        &self,
        group_id: String,
        offsets: ByPartition<Offset>,
    ) -> Result<(), Refusal> {
        let position = |(index, offset)| {
            (index, Position { offset, leader_epoch: None, metadata: String::new() })
        };
        let topics = offsets.into_iter();
        let offsets =
            topics.map(|(name, it)| (name, it.into_iter().map(position).collect())).collect();
        self.commit_from_outside(group_id, offsets).await.map_err(|refusal| match refusal.code {
            ErrorCode::UnknownMemberId => ErrorCode::NonEmptyGroup.into(),
            _ => refusal,
        })
    }

    /// Partitions that it cannot answer for are left out.
    pub(crate) async fn locate_here(&self, asked: Locate) -> Vec<(PartitionId, [Offset; 3])> {
        let (view, mut found) = (self.view(), Vec::new());
        for id in asked.partitions {
            found.extend(locate(&view, id, asked.time).await.map(|offsets| (id, offsets)));
            tokio::task::consume_budget().await;
        }
        found
    }
}

async fn locate(view: &View, id: PartitionId, time: Option<Timestamp>) -> Option<[Offset; 3]> {
    let replica = view.replica(id).ok()?;
    let find = |seek| replica.find_offset(seek, None, Isolation::Uncommitted);
    let start = find(Seek::Earliest).await.ok()??.offset;
    let end = find(Seek::Latest).await.ok()??.offset;
    let at_time = match time {
        Some(time) => find(Seek::Time(time)).await.ok()?,
        None => None,
    };
    Some([start, end, at_time.map_or(end, |found| found.offset)])
}

fn name_of(view: &View, id: PartitionId) -> String {
    let topic = view.image.topic(id.topic).map_or("a deleted topic", |topic| &topic.name);
    format!("partition {} of {topic}", id.index)
}

fn deleted_meanwhile() -> Refusal {
    Refusal::new(ErrorCode::UnknownTopicOrPartition, "one of the topics has just been deleted")
}
