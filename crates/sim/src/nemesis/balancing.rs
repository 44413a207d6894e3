//! The balancer's part in a random run.

use carril_controller::{AlterConfig, ConfigChange, ConfigResource, SetDuty};
use carril_metadata::Duty;
use carril_metadata::settings::{Edit, Operation};
use tokio::time::{sleep, timeout};

use super::Nemesis;
use super::admin::RETRY;
use crate::convergence::PATIENCE;
use crate::trace::{note, require};

/// With these, the few records of a run are load, and a restart is a death.
const EAGER: [(&str, &str); 6] = [
    ("carril.balance.mode", "auto"),
    ("carril.balance.interval.ms", "200"),
    ("carril.balance.min.rate", "1"),
    ("carril.balance.cooldown.ms", "1000"),
    ("carril.balance.dead.node.timeout.ms", "1000"),
    ("carril.balance.throttled.rate", "20000"),
];

pub(super) fn settings(rng: &mut fastrand::Rng) -> &'static [(&'static str, &'static str)] {
    if rng.bool() { &EAGER } else { &EAGER[..1] }
}

impl Nemesis {
    pub(super) async fn drain(&self) -> Option<()> {
        let node = self.victim()?;
        note!("drain {node}");
        _ = self.cluster.admin(SetDuty { node, duty: Some(Duty::Drain) }).await;
        sleep(self.span(200..5000)).await;
        self.cluster.admin(SetDuty { node, duty: None }).await.ok()
    }

    /// Logs can be compared only where they stay. The moves in flight must still end.
    pub(super) async fn pause_balancer(&self) {
        let operation = Operation::Set("true".into());
        let change =
            ConfigChange::Edit(vec![Edit { name: "carril.balance.paused".into(), operation }]);
        let pause = AlterConfig { resource: ConfigResource::Cluster, change, validate_only: false };
        let insist = async {
            while self.cluster.admin(pause.clone()).await.is_err() {
                sleep(RETRY).await;
            }
        };
        let is_paused = timeout(PATIENCE, insist).await.is_ok();
        require!(is_paused, ClusterConverges, "the balancer cannot be paused");
    }
}
