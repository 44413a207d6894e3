//! Runs the consumer planner for the groups that this node coordinates.
//!
//! One task serves them all. Each round it surveys the coordinators, asks the leaders where their
//! logs end, shows each group to its planner, and has the coordinator carry out what that plans.

mod chronicle;
mod coverage;
mod sighting;
mod steward;
mod watcher;

use std::sync::Arc;

use super::{GroupOutlook, RouteAdvice};
use crate::Broker;
use crate::latest::Latest;
use watcher::{Findings, Watcher};

/// What the last round made of the groups.
#[derive(Default)]
pub(crate) struct GroupBalancer(Latest<Findings>);

impl Broker {
    /// Runs for as long as the node does.
    pub(crate) async fn balance_groups(self: Arc<Self>) {
        let mut watcher = Watcher::new(self.clone());
        loop {
            let round = watcher.round().await;
            self.group_balancer.0.set(round.findings);
            tokio::time::sleep(round.pause).await;
        }
    }

    /// The latest view of at most `limit` watched groups, those that lag most first.
    pub(crate) fn group_outlooks(&self, limit: usize) -> Vec<GroupOutlook> {
        self.group_balancer.0.get().outlooks.iter().take(limit).cloned().collect()
    }

    pub(crate) fn own_route_advice(&self) -> Vec<RouteAdvice> {
        self.group_balancer.0.get().advice.clone()
    }
}
