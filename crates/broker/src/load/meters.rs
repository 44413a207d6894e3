//! Keeps the list of replicas that have meters, and frees those that fall idle.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use carril_load::KeyBudget;
use carril_metadata::settings::HotKeys;
use carril_wire::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::consumption::Paces;
use crate::{Broker, Replica};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Meters {
    pub keys: Arc<KeyBudget>,
    pub coordinator_wrote: Notify,
    pub(super) paces: ArcSwap<Paces>,
    /// Each is here once: it enlists when it gets meters, and only a sweep takes them away.
    active: Mutex<Vec<Weak<Replica>>>,
    woken: Notify,
}

impl Meters {
    pub fn enlist(&self, replica: &Arc<Replica>) {
        self.active.lock().push(Arc::downgrade(replica));
        self.woken.notify_one();
    }

    /// Returns whether any replica is left to sweep.
    fn sweep(&self, now: Timestamp) -> bool {
        let listed = std::mem::take(&mut *self.active.lock());
        let mut replicas: Vec<_> = listed.iter().filter_map(Weak::upgrade).collect();
        self.keys.ration(replicas.iter().filter_map(|replica| replica.key_demand(now)).collect());
        replicas.retain(|replica| replica.tidy_meters(now));
        self.active.lock().extend(replicas.iter().map(Arc::downgrade));
        !replicas.is_empty()
    }
}

impl Broker {
    /// Sweeps once a second while there is traffic, and not at all without.
    pub(super) async fn sweep_meters(&self) {
        let (meters, clock) = (&self.services.meters, &self.services.clock);
        loop {
            meters.woken.notified().await;
            sleep(SWEEP_INTERVAL).await;
            while meters.sweep(clock.steady()) {
                sleep(SWEEP_INTERVAL).await;
            }
        }
    }

    pub(super) async fn follow_hot_keys_setting(&self) {
        let mut view = self.view();
        loop {
            self.services.meters.keys.set_enabled(view.settings.hot_keys != HotKeys::Off);
            view = self.views.after(&view).await;
        }
    }
}
