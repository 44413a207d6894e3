//! An operator's changes to routes. Each returns once every live node acts on it.

use std::sync::Arc;
use std::time::Duration;

use carril_controller::{AlterRoute, CreateRoute, DeleteRoute, RouteChange, route_named};
use carril_metadata::{RouteMode, RouteStart};
use carril_wire::{Offset, Refusal, TopicId};
use tokio::time::timeout;

use crate::Broker;
use crate::backoff::Backoff;

const PATIENCE: Duration = Duration::from_secs(15);
/// How long a source's partitions may take to get leaders that answer.
const START_PATIENCE: Duration = Duration::from_secs(5);

/// A route as it is asked for. The controller checks every part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewRoute {
    pub name: String,
    pub source: String,
    pub target: String,
    pub mode: RouteMode,
    pub partitions: i64,
    pub start: RouteStart,
    /// Records a second.
    pub hot_rate: i64,
}

impl NewRoute {
    pub const DEFAULT_PARTITIONS: i64 = 64;
    pub const DEFAULT_HOT_RATE: i64 = 1000;
}

impl Broker {
    pub async fn create_route(self: &Arc<Self>, route: NewRoute) -> Result<(), Refusal> {
        let NewRoute { name, source, target, mode, partitions, start, hot_rate } = route;
        let starts = timeout(START_PATIENCE, self.starts(&source, start)).await.ok().flatten();
        let call = CreateRoute { name, source, target, mode, partitions, hot_rate, start, starts };
        self.admin(call, PATIENCE).await.map(drop)
    }

    pub async fn alter_route(
        self: &Arc<Self>,
        name: &str,
        change: RouteChange,
    ) -> Result<(), Refusal> {
        self.admin(AlterRoute { name: name.to_owned(), change }, PATIENCE).await
    }

    /// Keeps the target, as an ordinary topic.
    pub async fn delete_route(self: &Arc<Self>, name: &str) -> Result<(), Refusal> {
        let group = route_named(&self.image(), name).map(|route| route.group());
        self.admin(DeleteRoute(name.to_owned()), PATIENCE).await?;
        // Its lag would grow for good. A group that stays does no other harm, and expires.
        if let Ok(group) = group {
            _ = self.delete_group(group).await;
        }
        Ok(())
    }

    /// Fixed before anything is routed, so that no later worker can begin elsewhere.
    async fn starts(
        self: &Arc<Self>,
        source: &str,
        start: RouteStart,
    ) -> Option<(TopicId, Vec<Offset>)> {
        let mut backoff = Backoff::default();
        loop {
            let topic = self.image().topic_named(source)?.clone();
            let asked: Vec<_> = topic.each_partition().map(|(id, _)| (id, Offset(0))).collect();
            let starts = self.backlogs(&asked).await.into_iter().map(|found| match start {
                RouteStart::Earliest => Some(found?.start),
                RouteStart::Latest => Some(found?.watermark),
            });
            if let Some(starts) = starts.collect() {
                return Some((topic.id, starts));
            }
            backoff.wait().await;
        }
    }
}
