//! Runs the consumer planner for the groups that this node coordinates.

use std::sync::Arc;

use super::GroupOutlook;
use crate::Broker;

/// What the planner remembers of each group.
#[derive(Default)]
pub(crate) struct GroupBalancer;

impl Broker {
    /// Runs for as long as the node does.
    pub(crate) async fn balance_groups(self: Arc<Self>) {
        let _ = &self.group_balancer; // SKELETON
    }

    /// The latest view of at most `limit` watched groups, those that lag most first.
    pub(crate) fn group_outlooks(&self, limit: usize) -> Vec<GroupOutlook> {
        Vec::with_capacity(limit) // SKELETON
    }
}
