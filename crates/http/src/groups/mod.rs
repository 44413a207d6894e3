//! Lists, shows and deletes consumer groups, and resets their offsets.

pub(crate) mod detail;
pub(crate) mod reset;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use carril_broker::inspect::{GroupFigures, Lag};
use carril_metadata::Image;
use carril_metadata::settings::{Quoted, closest};
use carril_wire::{ErrorCode, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{self, Answer, Asked, Name, ids};
use crate::paging::{cut, searching, window};
pub use detail::{Group, GroupHistory, GroupMember, GroupPartition, LagPoint, Rebalance};
pub use reset::{OffsetReset, ResetOffset, ResetOffsets, ResetTarget, ResetTopic};

/// GET takes a [`GroupsQuery`] and answers with [`Groups`].
pub const GROUPS_PATH: &str = "/api/v1/groups";
/// GET takes a [`PartitionsQuery`](crate::topics::PartitionsQuery) and answers with a [`Group`].
/// DELETE answers with a [`DeletedGroup`].
pub const GROUP_PATH: &str = "/api/v1/groups/{group}";
/// GET answers with a [`GroupHistory`].
pub const HISTORY_PATH: &str = "/api/v1/groups/{group}/history";
/// POST takes an [`OffsetReset`] and answers with [`ResetOffsets`].
pub const RESET_PATH: &str = "/api/v1/groups/{group}/reset-offsets";

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupsQuery {
    /// Only the ids that contain this, in either case.
    pub search: Option<String>,
    /// Only the groups in this state.
    pub state: Option<String>,
    /// Only the groups that have committed offsets of this topic.
    pub topic: Option<String>,
    #[serde(default)]
    pub sort: GroupOrder,
    /// How many groups to leave out at the start.
    pub skip: Option<usize>,
    /// Up to 10,000; 1,000 unless given.
    pub limit: Option<usize>,
}

/// By id, or else the largest first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GroupOrder {
    #[default]
    Name,
    LagRecords,
    LagSeconds,
    Members,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Groups {
    pub groups: Vec<GroupSummary>,
    /// How many match, on all pages.
    pub total: usize,
    /// The nodes whose groups are missing, all or some.
    pub silent_nodes: Vec<i32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupSummary {
    pub group: String,
    /// `empty`, `stable`, `preparing_rebalance`, `completing_rebalance`, `assigning` or
    /// `reconciling`.
    pub state: String,
    /// `classic` or `consumer`.
    pub protocol: String,
    pub members: usize,
    /// Those of which it has committed offsets.
    pub topics: Vec<String>,
    /// Behind all those offsets. `None` if a partition has no leader that answered.
    pub lag_records: Option<u64>,
    /// How long the oldest of those records has waited.
    pub lag_seconds: Option<f32>,
    pub consumed_per_s: f32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeletedGroup {
    pub group: String,
    pub deleted: bool,
}

pub(crate) async fn list(
    State(site): State<Site>,
    visitor: Visitor,
    query: Asked<GroupsQuery>,
) -> Answer<Groups> {
    let Query(GroupsQuery { search, state, topic, sort, skip, limit }) = query?;
    let (window, matches) = (window(skip, limit)?, searching(search.as_deref()));
    let _turn = site.turn_to_inspect().await?;
    let (figures, image) = (site.broker.group_figures().await, site.broker.image());
    let found = figures.found.into_iter().filter(|group| matches(&group.group_id));
    let mut groups: Vec<_> =
        found.filter_map(|it| GroupSummary::of(it, &image, &visitor)).collect();
    groups.retain(|group| state.as_ref().is_none_or(|only| *only == group.state));
    groups.retain(|group| topic.as_ref().is_none_or(|only| group.topics.contains(only)));
    groups.sort_by(|a, b| sort.weight(b).total_cmp(&sort.weight(a)));
    let (total, groups) = (groups.len(), cut(groups, &window).collect());
    Ok(Json(Groups { groups, total, silent_nodes: ids(&figures.silent) }))
}

pub(crate) async fn delete(
    State(site): State<Site>,
    visitor: Visitor,
    group: Name,
) -> Answer<DeletedGroup> {
    let group = group?.0;
    match site.broker.erase_group(&group).await {
        Ok(()) => Ok(Json(DeletedGroup { group, deleted: true })),
        Err(refusal) => Err(refused(&site, &visitor, &group, refusal).await),
    }
}

async fn refused(site: &Site, visitor: &Visitor, group: &str, refusal: Refusal) -> Failure {
    match refusal.code {
        ErrorCode::NonEmptyGroup => active(group),
        ErrorCode::GroupIdNotFound => {
            let known = match site.turn_to_inspect().await {
                Ok(_turn) => site.broker.group_figures().await.found,
                Err(_) => Vec::new(),
            };
            let seen = known.iter().map(|it| &*it.group_id).filter(|id| visitor.sees_group(id));
            lookup::unknown("group", group, closest(group, seen))
        }
        _ => lookup::refused(refusal),
    }
}

fn active(group: &str) -> Failure {
    let message = format!("group {} has members; stop its consumers first", Quoted(group));
    Failure::new(StatusCode::CONFLICT, "group_active", message)
}

/// Kafka's name for a state, in the style of the JSON's other words.
fn state_word(name: &str) -> String {
    let mut word = String::new();
    for letter in name.chars() {
        word.extend((letter.is_ascii_uppercase() && !word.is_empty()).then_some('_'));
        word.push(letter.to_ascii_lowercase());
    }
    word
}

impl GroupOrder {
    fn weight(self, group: &GroupSummary) -> f64 {
        match self {
            Self::Name => 0.0,
            Self::LagRecords => group.lag_records.unwrap_or(0) as f64,
            Self::LagSeconds => group.lag_seconds.unwrap_or(0.0).into(),
            Self::Members => group.members as f64,
        }
    }
}

impl GroupSummary {
    /// As far as the caller may see the group and its topics.
    pub(crate) fn of(group: GroupFigures, image: &Image, visitor: &Visitor) -> Option<Self> {
        let GroupFigures { group_id, state, group_type, members, mut topics } = group;
        if !visitor.sees_group(&group_id) {
            return None;
        }
        let name = |id| image.topic(id).map(|it| &*it.name).filter(|it| visitor.sees_topic(it));
        let mut names = Vec::new();
        topics.retain(|(id, ..)| name(*id).map(|name| names.push(name.to_owned())).is_some());
        let lag = Lag::total(topics.iter().map(|(_, lag, _)| *lag));
        Some(Self {
            group: group_id,
            state: state_word(&state),
            protocol: group_type,
            members,
            topics: names,
            lag_records: lag.map(|lag| lag.records),
            lag_seconds: lag.map(|lag| lag.seconds),
            consumed_per_s: topics.iter().fold(0.0, |sum, (.., rate)| sum + rate),
        })
    }
}
