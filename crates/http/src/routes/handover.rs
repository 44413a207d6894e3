//! Moves a consumer group from a route's source to its target.

use axum::Json;
use axum::extract::State;
use carril_broker::routes::Landing;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{refused, rights};
use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{Body, Name};

/// POST takes a [`GroupMove`] and answers with a [`MovedGroup`].
pub const MOVE_GROUP_PATH: &str = "/api/v1/routes/{name}/move-group";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupMove {
    pub group: String,
    /// The group that gets the offsets, if it is another.
    pub to_group: Option<String>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MovedGroup {
    pub group: String,
    pub to_group: String,
    pub target: String,
    pub dry_run: bool,
    pub repeated_at_most: u64,
    pub offsets: Vec<TargetOffset>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TargetOffset {
    pub partition: i32,
    pub offset: i64,
    pub repeated_at_most: u64,
}

pub(crate) async fn move_group(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    body: Body<GroupMove>,
) -> Result<Json<MovedGroup>, Failure> {
    let (name, Json(GroupMove { group, to_group, dry_run })) = (name?.0, body?);
    let to_group = to_group.unwrap_or_else(|| group.clone());
    rights::to_move(&visitor, &name, &group, &to_group)?;
    visitor.note_unless(dry_run, format!("group={group:?} to_group={to_group:?}"));
    let _turn = site.turn_to_scrape().await?;
    let planned = site.broker.plan_group_move(&name, &group, &to_group).await.map_err(refused)?;
    if !dry_run {
        site.broker.commit_group_move(&planned).await.map_err(refused)?;
    }
    let offsets: Vec<_> = (0..).zip(planned.landings).map(target_offset).collect();
    let repeated_at_most = offsets.iter().map(|each| each.repeated_at_most).sum();
    let target = planned.route.target.name.clone();
    Ok(Json(MovedGroup { group, to_group, target, dry_run, repeated_at_most, offsets }))
}

fn target_offset((partition, Landing { offset, repeats }): (i32, Landing)) -> TargetOffset {
    TargetOffset { partition, offset: offset.0, repeated_at_most: repeats }
}
