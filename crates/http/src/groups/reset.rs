//! Moves the committed offsets of a group that has no members.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use carril_broker::inspect::{Reset, ResetTo};
use carril_metadata::Image;
use carril_metadata::access::Operation::Read;
use carril_security::Resource;
use carril_wire::{ErrorCode, Offset, PartitionId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{active, refused};
use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{self, Answer, Body, Name};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OffsetReset {
    pub to: ResetTarget,
    /// With `offset`.
    pub offset: Option<i64>,
    /// With `time`: the first record at or after it, or else the end.
    pub time_ms: Option<i64>,
    /// With `shift`: how far from the committed offset; back if negative.
    pub shift: Option<i64>,
    /// Unless given, every partition that has a committed offset. With them, the group may be new.
    pub topics: Option<Vec<ResetTopic>>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResetTarget {
    Earliest,
    Latest,
    Offset,
    Time,
    Shift,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResetTopic {
    pub topic: String,
    /// All unless given.
    pub partitions: Option<Vec<i32>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResetOffsets {
    pub group: String,
    pub dry_run: bool,
    /// By topic and index.
    pub offsets: Vec<ResetOffset>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResetOffset {
    pub topic: String,
    pub partition: i32,
    pub previous_offset: Option<i64>,
    /// One that would lie outside the log is moved to its nearer end.
    pub offset: i64,
    /// What the group has to read from there.
    pub lag_records: u64,
}

type Committed = BTreeMap<PartitionId, Offset>;

pub(crate) async fn reset(
    State(site): State<Site>,
    visitor: Visitor,
    group: Name,
    body: Body<OffsetReset>,
) -> Answer<ResetOffsets> {
    let (group, Json(asked)) = (group?.0, body?);
    let (to, dry_run, image) = (asked.target()?, asked.dry_run, site.broker.image());
    let named = asked.topics.as_deref().map(|it| partitions(it, &image, &visitor)).transpose()?;
    let committed = match site.broker.examine_group(&group).await {
        Ok(found) if !found.members.is_empty() => return Err(active(&group)),
        Ok(found) => {
            found.partitions.iter().filter_map(|it| Some((it.id, it.committed?))).collect()
        }
        Err(refusal) if refusal.code == ErrorCode::GroupIdNotFound && named.is_some() => {
            Committed::new()
        }
        Err(refusal) => return Err(refused(&site, &visitor, &group, refusal).await),
    };
    let ids = named.map_or_else(|| all_committed(&committed, &image, &visitor), Ok)?;
    if ids.is_empty() {
        return Err(Failure::invalid("there is no partition to reset; name the topics"));
    }
    let places: Vec<_> = ids.into_iter().map(|id| (id, committed.get(&id).copied())).collect();
    let plan = site.broker.plan_reset(&places, to).await.map_err(lookup::refused)?;
    let mut offsets: Vec<_> = plan.iter().filter_map(|it| ResetOffset::of(it, &image)).collect();
    offsets.sort_by(|a, b| a.topic.cmp(&b.topic));
    visitor.note_unless(dry_run, note(to, &offsets));
    if !dry_run && let Err(refusal) = site.broker.commit_reset(&group, &plan).await {
        return Err(refused(&site, &visitor, &group, refusal).await);
    }
    Ok(Json(ResetOffsets { group, dry_run, offsets }))
}

impl OffsetReset {
    fn target(&self) -> Result<ResetTo, Failure> {
        Ok(match (self.to, self.offset, self.time_ms, self.shift) {
            (ResetTarget::Earliest, None, None, None) => ResetTo::Earliest,
            (ResetTarget::Latest, None, None, None) => ResetTo::Latest,
            (ResetTarget::Offset, Some(offset @ 0..), None, None) => {
                ResetTo::Offset(Offset(offset))
            }
            (ResetTarget::Time, None, Some(time @ 0..), None) => ResetTo::Time(Timestamp(time)),
            (ResetTarget::Shift, None, None, Some(shift)) => ResetTo::Shift(shift),
            (to, ..) => {
                return Err(Failure::invalid(match to {
                    ResetTarget::Offset => r#"give an "offset" of 0 or more, and no other number"#,
                    ResetTarget::Time => r#"give a "time_ms" of 0 or more, and no other number"#,
                    ResetTarget::Shift => r#"give a "shift", and no other number"#,
                    _ => "a reset to either end takes no number",
                }));
            }
        })
    }
}

/// In order, each once.
fn partitions(
    topics: &[ResetTopic],
    image: &Image,
    visitor: &Visitor,
) -> Result<Vec<PartitionId>, Failure> {
    let mut ids = std::collections::BTreeSet::new();
    for ResetTopic { topic, partitions } in topics {
        visitor.require(Read, Resource::Topic(topic))?;
        let topic = lookup::topic(image, visitor, topic)?;
        let all = || topic.each_partition().map(|(id, _)| id.index).collect();
        for index in partitions.clone().unwrap_or_else(all) {
            ids.insert(lookup::partition(&topic, index)?);
        }
    }
    Ok(ids.into_iter().collect())
}

/// As with Kafka's tool, topics that the caller may not see are left alone.
fn all_committed(
    committed: &Committed,
    image: &Image,
    visitor: &Visitor,
) -> Result<Vec<PartitionId>, Failure> {
    let named = committed.keys().filter_map(|id| Some((*id, &*image.topic(id.topic)?.name)));
    let seen = named.filter(|(_, topic)| visitor.sees_topic(topic));
    seen.map(|(id, topic)| visitor.require(Read, Resource::Topic(topic)).map(|()| id)).collect()
}

fn note(to: ResetTo, offsets: &[ResetOffset]) -> String {
    let mut topics: Vec<_> = offsets.iter().map(|each| each.topic.as_str()).collect();
    topics.dedup();
    format!("to={to:?} topics={topics:?} partitions={}", offsets.len())
}

impl ResetOffset {
    fn of(reset: &Reset, image: &Image) -> Option<Self> {
        Some(Self {
            topic: image.topic(reset.id.topic)?.name.to_string(),
            partition: reset.id.index,
            previous_offset: reset.committed.map(|offset| offset.0),
            offset: reset.offset.0,
            lag_records: reset.watermark.0.abs_diff(reset.offset.0),
        })
    }
}
