//! Creates, shows and directs the routes that copy one topic into another.
//!
//! The JSON has types of its own, so that a change to what is stored does not reach users.

pub(crate) mod handover;
mod rights;
mod status;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use carril_broker::routes::{self as broker, RouteChange, RouteStatus};
use carril_metadata::settings::Quoted;
use carril_metadata::{RouteMode, RouteStart};
use carril_wire::{ErrorCode, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{Body, Name};
pub use handover::{GroupMove, MOVE_GROUP_PATH, MovedGroup, TargetOffset};
use status::{MODES, STARTS};
pub use status::{Pause, Progress, Route, SpreadKey};

/// GET answers with [`Routes`]. POST takes a [`NewRoute`] and answers with a [`Route`].
pub const ROUTES_PATH: &str = "/api/v1/routes";
/// GET, and PATCH with a [`RouteEdit`], answer with a [`Route`]; DELETE with [`Deleted`].
pub const ROUTE_PATH: &str = "/api/v1/routes/{name}";
/// POST answers with a [`Route`].
pub const PAUSE_PATH: &str = "/api/v1/routes/{name}/pause";
/// POST takes a [`ResumeQuery`] and answers with a [`Route`].
pub const RESUME_PATH: &str = "/api/v1/routes/{name}/resume";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Routes {
    pub routes: Vec<Route>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRoute {
    pub name: String,
    pub source: String,
    pub target: String,
    pub mode: String,
    pub partitions: Option<u32>,
    pub start: Option<String>,
    pub hot_rate: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteEdit {
    pub hot_rate: u32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeQuery {
    #[serde(default)]
    pub skip_gap: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    pub name: String,
    pub deleted: bool,
}

type Shown = Result<Json<Route>, Failure>;

pub(crate) async fn list(
    State(site): State<Site>,
    visitor: Visitor,
) -> Result<Json<Routes>, Failure> {
    let _turn = site.turn_to_scrape().await?;
    let all = site.broker.list_routes().await.into_iter();
    let visible = all.filter(|status| rights::may_see(&visitor, &status.route));
    Ok(Json(Routes { routes: visible.map(|status| shown(&visitor, status)).collect() }))
}

pub(crate) async fn create(
    State(site): State<Site>,
    visitor: Visitor,
    body: Body<NewRoute>,
) -> Shown {
    let route = body?.0.resolve()?;
    let broker::NewRoute { name, source, target, .. } = route.clone();
    rights::to_create(&visitor, &source, &target)?;
    visitor.note(format!("name={name:?} source={source:?} target={target:?}"));
    site.broker.create_route(route).await.map_err(refused)?;
    show(&site, &visitor, &name).await
}

pub(crate) async fn describe(State(site): State<Site>, visitor: Visitor, name: Name) -> Shown {
    let Path(name) = name?;
    rights::to_see(&visitor, &name)?;
    let _turn = site.turn_to_scrape().await?;
    show(&site, &visitor, &name).await
}

pub(crate) async fn edit(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    body: Body<RouteEdit>,
) -> Shown {
    let (Path(name), Json(RouteEdit { hot_rate })) = (name?, body?);
    visitor.note(format!("hot_rate={hot_rate}"));
    alter(&site, &visitor, &name, RouteChange::HotRate(hot_rate.into())).await
}

pub(crate) async fn pause(State(site): State<Site>, visitor: Visitor, name: Name) -> Shown {
    alter(&site, &visitor, &name?.0, RouteChange::Pause).await
}

pub(crate) async fn resume(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    query: Result<Query<ResumeQuery>, QueryRejection>,
) -> Shown {
    let Query(ResumeQuery { skip_gap }) = query?;
    visitor.note(format!("skip_gap={skip_gap}"));
    let change = if skip_gap { RouteChange::SkipGap } else { RouteChange::Resume };
    alter(&site, &visitor, &name?.0, change).await
}

pub(crate) async fn delete(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
) -> Result<Json<Deleted>, Failure> {
    let Path(name) = name?;
    rights::to_change(&visitor, &name)?;
    site.broker.delete_route(&name).await.map_err(refused)?;
    Ok(Json(Deleted { name, deleted: true }))
}

async fn alter(site: &Site, visitor: &Visitor, name: &str, change: RouteChange) -> Shown {
    rights::to_change(visitor, name)?;
    site.broker.alter_route(name, change).await.map_err(refused)?;
    show(site, visitor, name).await
}

async fn show(site: &Site, visitor: &Visitor, name: &str) -> Shown {
    Ok(Json(shown(visitor, site.broker.describe_route(name).await.map_err(refused)?)))
}

fn shown(visitor: &Visitor, status: RouteStatus) -> Route {
    let may_see_keys = rights::may_see_keys(visitor, &status.route);
    let mut route = Route::from(status);
    route.spread_keys.iter_mut().for_each(|spread| _ = spread.key.take_if(|_| !may_see_keys));
    route
}

impl NewRoute {
    fn resolve(self) -> Result<broker::NewRoute, Failure> {
        let Self { name, source, target, mode, partitions, start, hot_rate } = self;
        let mode = choose("mode", &mode, MODES)?;
        let start = start.map_or(Ok(RouteStart::Earliest), |it| choose("start", &it, STARTS))?;
        if mode == RouteMode::Fanout && hot_rate.is_some() {
            return Err(Failure::invalid("a fanout spreads no key, so it takes no hot rate"));
        }
        let partitions = partitions.map_or(broker::NewRoute::DEFAULT_PARTITIONS, i64::from);
        let hot_rate = hot_rate.map_or(broker::NewRoute::DEFAULT_HOT_RATE, i64::from);
        Ok(broker::NewRoute { name, source, target, mode, partitions, start, hot_rate })
    }
}

fn choose<T>(field: &str, given: &str, words: [(&str, T); 2]) -> Result<T, Failure> {
    let [(one, _), (other, _)] = words;
    let chosen = words.into_iter().find_map(|(word, value)| (word == given).then_some(value));
    chosen.ok_or_else(|| {
        Failure::invalid(format!("the {field} is {one} or {other}, not {}", Quoted(given)))
    })
}

/// Kafka counts an unknown topic as worth a retry. Here it is the caller's mistake.
fn refused(refusal: Refusal) -> Failure {
    let (status, code) = match refusal.code {
        ErrorCode::ResourceNotFound => (StatusCode::NOT_FOUND, "unknown_route"),
        ErrorCode::UnknownTopicOrPartition => (StatusCode::NOT_FOUND, "unknown_topic"),
        ErrorCode::DuplicateResource => (StatusCode::CONFLICT, "route_exists"),
        ErrorCode::TopicAlreadyExists => (StatusCode::CONFLICT, "topic_exists"),
        _ => return refusal.into(),
    };
    Failure::new(status, code, refusal.to_string())
}
