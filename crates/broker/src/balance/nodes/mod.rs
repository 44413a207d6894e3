//! Runs the placement planner on the controller.

use std::sync::Arc;

use carril_metadata::Decision;

use crate::Broker;

/// What the daemon remembers from one round to the next.
#[derive(Default)]
pub(crate) struct NodeBalancer;

impl Broker {
    /// Runs for as long as this node is the controller, and is dropped when that ends.
    pub(crate) async fn balance_nodes(self: &Arc<Self>) {
        let _ = &self.node_balancer; // SKELETON
    }

    /// What the daemon would do now, and why. `None` if this node is not the controller.
    pub(crate) async fn node_outlook(self: &Arc<Self>) -> Option<Decision> {
        None // SKELETON
    }
}
