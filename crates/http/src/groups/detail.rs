//! One group: who owns what, how far behind it is, and its recent past.

use axum::Json;
use axum::extract::{Query, State};
use carril_broker::inspect::{self, Examined, Lag, PartitionLag};
use carril_metadata::Image;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GroupSummary, refused, state_word};
use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{Answer, Asked, Name};
use crate::paging::{cut, window};
use crate::topics::PartitionsQuery;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub summary: GroupSummary,
    pub coordinator: i32,
    /// `consumer`, or another such as `connect`. `None` if it has only ever stored offsets.
    pub protocol_type: Option<String>,
    /// `None` unless a classic group is stable, which its members' partitions also wait for.
    pub assignor: Option<String>,
    pub members: Vec<GroupMember>,
    /// Those that are owned or have a committed offset, by topic and index.
    pub partitions: Vec<GroupPartition>,
    /// How many there are, on all pages.
    pub total_partitions: usize,
}

/// Its figures are over the partitions that it owns.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    pub partitions: usize,
    pub arrivals_per_s: f32,
    pub consumed_per_s: f32,
    pub lag_records: Option<u64>,
    pub lag_seconds: Option<f32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupPartition {
    pub topic: String,
    pub partition: i32,
    /// Of its owner.
    pub member_id: Option<String>,
    pub committed_offset: Option<i64>,
    /// `None` unless it has a leader that answered.
    pub end_offset: Option<i64>,
    /// `None` without both offsets.
    pub lag_records: Option<u64>,
    pub lag_seconds: Option<f32>,
    /// `None` also while the leader is too new to know.
    pub arrivals_per_s: Option<f32>,
    pub consumed_per_s: f32,
}

/// What the coordinator has seen since it took the group over, the oldest first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupHistory {
    pub group: String,
    /// Up to an hour. Of a stretch without change, only the ends are listed. Empty if the caller
    /// may not see one of the group's topics.
    pub lag: Vec<LagPoint>,
    /// Up to 32.
    pub rebalances: Vec<Rebalance>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LagPoint {
    pub time_ms: i64,
    pub lag_records: u64,
    pub lag_seconds: f32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rebalance {
    pub time_ms: i64,
    /// `None` while it lasts, or if the coordinator changed before it ended.
    pub duration_ms: Option<u64>,
    /// How many it ended with.
    pub members: Option<usize>,
    /// A word for programs, such as `member_joined`, `session_expired` or `balancer`.
    pub cause: String,
    pub reason: String,
    /// Of the member that caused it.
    pub member_id: Option<String>,
    pub client_id: Option<String>,
}

pub(crate) async fn describe(
    State(site): State<Site>,
    visitor: Visitor,
    group: Name,
    query: Asked<PartitionsQuery>,
) -> Answer<Group> {
    let (group, Query(PartitionsQuery { skip, limit })) = (group?.0, query?);
    let (window, found) = (window(skip, limit)?, examine(&site, &visitor, &group).await?);
    let image = site.broker.image();
    let rows = seen(&found.partitions, &image, &visitor);
    let mut owned = vec![Vec::new(); found.members.len()];
    for (_, row) in &rows {
        row.owner.and_then(|owner| owned.get_mut(owner)).into_iter().for_each(|it| it.push(*row));
    }
    let partition = |&(topic, row): &(&str, &PartitionLag)| GroupPartition::of(topic, row, &found);
    Ok(Json(Group {
        summary: summary(group, &found, &rows),
        coordinator: found.coordinator.0,
        protocol_type: Some(found.protocol_type.clone()).filter(|it| !it.is_empty()),
        assignor: Some(found.assignor.clone()).filter(|it| !it.is_empty()),
        members: found.members.iter().zip(owned).map(GroupMember::of).collect(),
        partitions: cut(&rows, &window).map(partition).collect(),
        total_partitions: rows.len(),
    }))
}

pub(crate) async fn history(
    State(site): State<Site>,
    visitor: Visitor,
    group: Name,
) -> Answer<GroupHistory> {
    let group = group?.0;
    let Examined { partitions, lags, rebalances, .. } = examine(&site, &visitor, &group).await?;
    let sees_all = seen(&partitions, &site.broker.image(), &visitor).len() == partitions.len();
    let lag = lags.into_iter().filter(|_| sees_all).map(|inspect::LagPoint { at, lag }| LagPoint {
        time_ms: at.0,
        lag_records: lag.records,
        lag_seconds: lag.seconds,
    });
    let rebalances = rebalances.into_iter().map(Rebalance::from).collect();
    Ok(Json(GroupHistory { group, lag: lag.collect(), rebalances }))
}

async fn examine(site: &Site, visitor: &Visitor, group: &str) -> Result<Examined, Failure> {
    let turn = site.turn_to_inspect().await?;
    let found = site.broker.examine_group(group).await;
    drop(turn);
    match found {
        Ok(found) => Ok(found),
        Err(refusal) => Err(refused(site, visitor, group, refusal).await),
    }
}

/// The partitions that the caller may see, each with its topic's name.
fn seen<'a>(
    rows: &'a [PartitionLag],
    image: &'a Image,
    visitor: &Visitor,
) -> Vec<(&'a str, &'a PartitionLag)> {
    let topics = rows.chunk_by(|a, b| a.id.topic == b.id.topic);
    let named = topics.filter_map(|rows| Some((&*image.topic(rows[0].id.topic)?.name, rows)));
    let seen = named.filter(|(name, _)| visitor.sees_topic(name));
    seen.flat_map(|(name, rows)| rows.iter().map(move |row| (name, row))).collect()
}

fn summary(group: String, found: &Examined, rows: &[(&str, &PartitionLag)]) -> GroupSummary {
    let committed = rows.iter().filter(|(_, row)| row.committed.is_some());
    let mut topics: Vec<_> = committed.map(|(topic, _)| *topic).collect();
    topics.dedup();
    let lag = total_lag(rows.iter().map(|(_, row)| *row));
    GroupSummary {
        group,
        state: state_word(&found.state),
        protocol: found.group_type.clone(),
        members: found.members.len(),
        topics: topics.into_iter().map(str::to_owned).collect(),
        lag_records: lag.map(|lag| lag.records),
        lag_seconds: lag.map(|lag| lag.seconds),
        consumed_per_s: rows.iter().fold(0.0, |sum, (_, row)| sum + row.consumed),
    }
}

/// Without a committed offset there is nothing to lag behind.
fn total_lag<'a>(rows: impl Iterator<Item = &'a PartitionLag>) -> Option<Lag> {
    Lag::total(rows.filter(|row| row.committed.is_some()).map(|row| row.lag))
}

impl GroupMember {
    fn of((member, owned): (&inspect::GroupMember, Vec<&PartitionLag>)) -> Self {
        let inspect::GroupMember { member_id, instance_id, client_id, host } = member.clone();
        let lag = total_lag(owned.iter().copied());
        Self {
            member_id,
            instance_id,
            client_id,
            host,
            partitions: owned.len(),
            arrivals_per_s: owned.iter().fold(0.0, |sum, row| sum + row.arrivals.unwrap_or(0.0)),
            consumed_per_s: owned.iter().fold(0.0, |sum, row| sum + row.consumed),
            lag_records: lag.map(|lag| lag.records),
            lag_seconds: lag.map(|lag| lag.seconds),
        }
    }
}

impl GroupPartition {
    fn of(topic: &str, row: &PartitionLag, group: &Examined) -> Self {
        let owner = row.owner.and_then(|owner| group.members.get(owner));
        Self {
            topic: topic.to_owned(),
            partition: row.id.index,
            member_id: owner.map(|member| member.member_id.clone()),
            committed_offset: row.committed.map(|offset| offset.0),
            end_offset: row.watermark.map(|offset| offset.0),
            lag_records: row.lag.map(|lag| lag.records),
            lag_seconds: row.lag.map(|lag| lag.seconds),
            arrivals_per_s: row.arrivals,
            consumed_per_s: row.consumed,
        }
    }
}

impl From<inspect::Rebalance> for Rebalance {
    fn from(
        inspect::Rebalance { began, ended, cause, reason, member }: inspect::Rebalance,
    ) -> Self {
        let (member_id, client_id) = member.unzip();
        Self {
            time_ms: began.0,
            duration_ms: ended.map(|(at, _)| (at - began).as_millis() as u64),
            members: ended.map(|(_, members)| members),
            cause,
            reason,
            member_id,
            client_id,
        }
    }
}
