//! The routes that show and direct the balancer.
//!
//! The JSON has types of its own, so that a change to what is stored does not reach users.

mod decision;
mod discretion;
pub(crate) mod drain;
pub(crate) mod status;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use carril_metadata::Subject;
use carril_wire::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
pub use decision::{Decision, Effect, Move};
use discretion::{may_see, shown};
pub use drain::{DRAIN_PATH, Drain};
pub use status::{BalanceStatus, GroupStatus, MemberStatus, Moving, NodeStatus};

/// GET answers with a [`BalanceStatus`].
pub const BALANCE_PATH: &str = "/api/v1/balance";
/// GET answers with a [`Plan`].
pub const PLAN_PATH: &str = "/api/v1/balance/plan";
/// GET takes a [`HistoryQuery`] and answers with a [`History`].
pub const HISTORY_PATH: &str = "/api/v1/balance/history";
/// POST answers with a [`Pause`].
pub const PAUSE_PATH: &str = "/api/v1/balance/pause";
/// POST answers with a [`Pause`].
pub const RESUME_PATH: &str = "/api/v1/balance/resume";

/// What the balancer would do now: first with the nodes, then with each group that it watches.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub decisions: Vec<Decision>,
    /// The nodes whose groups are missing.
    #[schemars(with = "Vec<i32>")]
    pub silent_nodes: Vec<NodeId>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryQuery {
    /// Only so many of the latest decisions.
    pub limit: Option<usize>,
    pub group: Option<String>,
}

/// The oldest decision first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct History {
    pub decisions: Vec<Decision>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub paused: bool,
}

pub(crate) async fn plan(
    State(site): State<Site>,
    visitor: Visitor,
) -> Result<Json<Plan>, Failure> {
    let outlook = site.broker.outlook().await;
    let nodes = outlook.nodes.ok_or_else(|| {
        Failure::unavailable("no controller answered; check that a majority of the voters runs")
    })?;
    let decisions = [&nodes].into_iter().chain(outlook.groups.iter().map(|group| &group.decision));
    let decisions = decisions.filter(|decision| may_see(&visitor, &decision.subject));
    let decisions = decisions.map(|decision| shown(&visitor, None, decision)).collect();
    Ok(Json(Plan { decisions, silent_nodes: outlook.silent }))
}

pub(crate) async fn history(
    State(site): State<Site>,
    visitor: Visitor,
    query: Result<Query<HistoryQuery>, QueryRejection>,
) -> Result<Json<History>, Failure> {
    let Query(HistoryQuery { limit, group }) = query?;
    let (image, subject) = (site.broker.image(), group.map(Subject::Group));
    let all = image.history().iter().rev().filter(|(_, each)| may_see(&visitor, &each.subject));
    let wanted = all.filter(|(_, each)| subject.as_ref().is_none_or(|only| each.subject == *only));
    let latest = wanted.take(limit.unwrap_or(usize::MAX));
    let mut decisions: Vec<_> = latest.map(|(id, each)| shown(&visitor, Some(id), each)).collect();
    decisions.reverse();
    Ok(Json(History { decisions }))
}

pub(crate) async fn pause(State(site): State<Site>) -> Result<Json<Pause>, Failure> {
    site.broker.set_balancer_paused(true).await?;
    Ok(Json(Pause { paused: true }))
}

pub(crate) async fn resume(State(site): State<Site>) -> Result<Json<Pause>, Failure> {
    site.broker.set_balancer_paused(false).await?;
    Ok(Json(Pause { paused: false }))
}
