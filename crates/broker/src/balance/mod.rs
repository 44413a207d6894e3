//! Runs the balancer's planners, and lets an operator see and direct them from any node.

mod advice;
mod groups;
mod nodes;
mod outlook;

use std::sync::Arc;
use std::time::Duration;

use carril_controller::{AlterConfig, ConfigChange, ConfigResource, SetDuty};
use carril_metadata::Duty;
use carril_metadata::settings::{Edit, Operation};
use carril_wire::{NodeId, Refusal};

use crate::Broker;
pub use advice::RouteAdvice;
pub(crate) use groups::GroupBalancer;
pub(crate) use nodes::NodeBalancer;
pub use outlook::{GroupOutlook, MemberLoad, Outlook};

const PATIENCE: Duration = Duration::from_secs(10);

impl Broker {
    /// Sets `carril.balance.paused` for the cluster.
    pub async fn set_balancer_paused(self: &Arc<Self>, is_paused: bool) -> Result<(), Refusal> {
        let operation = Operation::Set(is_paused.to_string());
        let change =
            ConfigChange::Edit(vec![Edit { name: "carril.balance.paused".into(), operation }]);
        let resource = ConfigResource::Cluster;
        self.admin(AlterConfig { resource, change, validate_only: false }, PATIENCE).await
    }

    pub async fn set_duty(self: &Arc<Self>, node: NodeId, duty: Duty) -> Result<(), Refusal> {
        self.admin(SetDuty { node, duty: Some(duty) }, PATIENCE).await
    }
}
