//! Stopping a node so that clients barely notice and the next run needs no recovery.

use std::sync::Arc;
use std::time::Duration;

use carril_controller::Stop;
use carril_disk::blocking;
use futures_util::stream::{self, StreamExt};
use tokio::time::{sleep, timeout};

use crate::Broker;
use crate::backoff::Backoff;

/// Without a quorum nobody can take over, and the node stops anyway.
const MAX_HANDOVER: Duration = Duration::from_secs(5);
const MAX_TRANSFER: Duration = Duration::from_secs(1);
/// Lets clients learn the new leaders from this node's refusals, which is quicker for them than
/// from a closed connection.
const REDIRECT: Duration = Duration::from_millis(200);
const PARALLEL_SYNCS: usize = 16;

impl Broker {
    /// The first half of a clean stop: gives every leadership to a node that can take it. Clients
    /// should still be served meanwhile.
    pub async fn hand_over(self: &Arc<Self>) {
        let view = self.view();
        let has_heirs =
            view.image.nodes().any(|n| n.id != self.me.id && view.image.is_active(n.id));
        if !view.is_current || !has_heirs {
            return;
        }
        let handover = async {
            _ = timeout(MAX_TRANSFER, self.pass_control_on()).await;
            let (stop, mut backoff) =
                (Stop { node: self.me.id, incarnation: self.me.incarnation }, Backoff::default());
            while self.admin(stop, MAX_HANDOVER).await.is_err() {
                backoff.wait().await;
            }
        };
        match timeout(MAX_HANDOVER, handover).await {
            Ok(()) => sleep(REDIRECT).await,
            Err(_) => tracing::warn!("no controller answered; stopping without a handover"),
        }
    }

    /// The second half: syncs every log and records that the stop was clean.
    pub async fn stop(self: &Arc<Self>) -> Result<(), String> {
        self.tasks.abort();
        self.quorum.shutdown().await;
        let view = self.view();
        let closings =
            view.replicas().cloned().map(|replica| blocking(self.disk(), move || replica.shut()));
        let closings: Vec<_> = closings.collect();
        let synced: Vec<_> =
            stream::iter(closings).buffer_unordered(PARALLEL_SYNCS).collect().await;
        if let Some(reason) = self.services.failure.reason() {
            return Err(reason);
        }
        if view.is_current && !synced.contains(&false) {
            let marked = self.data_dir.write_clean_stop(self.me.incarnation).await;
            marked.unwrap_or_else(|error| tracing::warn!(%error, "the stop will count as unclean"));
        }
        Ok(())
    }

    /// Stops at once and writes nothing more, as a crash would.
    pub fn abort(&self) {
        self.tasks.abort();
        self.quorum.abort();
        self.view().replicas().for_each(|replica| replica.close());
        // Replicas reach the links, and those the view, so nothing else would ever free them.
        self.services.links.clear();
        self.views.update(|view| view.replicas.clear());
    }
}
