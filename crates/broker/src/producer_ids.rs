//! Hands out producer ids from blocks that the controller grants.

use std::ops::Range;
use std::time::Duration;

use carril_controller::AllocateProducerIds;
use carril_wire::{ErrorCode, ProducerId, Refusal};
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use crate::Broker;

const PATIENCE: Duration = Duration::from_secs(5);

impl Broker {
    /// An id that no other producer of this cluster has or will get.
    pub async fn producer_id(&self) -> Result<ProducerId, Refusal> {
        self.stock_producer_ids().await?.next().map(ProducerId).ok_or_else(not_granted)
    }

    /// The same, if there is no need to wait for it.
    pub(crate) fn producer_id_at_hand(&self) -> Option<ProducerId> {
        self.producer_ids.try_lock().ok()?.next().map(ProducerId)
    }

    /// Gets a new block if the last is used up.
    pub(crate) async fn stock_producer_ids(&self) -> Result<MutexGuard<'_, Range<i64>>, Refusal> {
        let stock = async {
            let mut block = self.producer_ids.lock().await;
            if block.is_empty() {
                let (_, granted) =
                    self.forwarder.submit(AllocateProducerIds, PATIENCE).await.ok()?;
                *block = granted.start.0..granted.end.0;
            }
            Some(block)
        };
        timeout(PATIENCE, stock).await.ok().flatten().ok_or_else(not_granted)
    }
}

fn not_granted() -> Refusal {
    let cause = "the controller has not granted producer ids; try again";
    Refusal::new(ErrorCode::CoordinatorLoadInProgress, cause)
}
