//! Deletes the files of removed replicas, apart from the work that a failover waits for.

use std::sync::Arc;
use std::time::Duration;

use carril_disk::blocking;
use carril_log::Store;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::Broker;

const RETRY: Duration = Duration::from_secs(1);

impl Broker {
    /// `removed` is notified after each [`Store::remove`].
    pub(crate) async fn sweep(self: Arc<Self>, store: Store, removed: Arc<Notify>) {
        loop {
            let store = store.clone();
            match blocking(self.disk(), move || carril_bulk::at_leisure(|| store.sweep())).await {
                Ok(true) => {}
                Ok(false) => removed.notified().await,
                Err(error) => {
                    tracing::warn!(%error, "cannot delete a removed folder; trying again");
                    sleep(RETRY).await;
                }
            }
        }
    }
}
