//! Hands out producer ids from blocks that the controller grants.

use std::sync::Arc;
use std::time::Duration;

use carril_controller::AllocateProducerIds;
use carril_wire::{ErrorCode, ProducerId, Refusal};
use tokio::time::timeout;

use crate::Broker;

const PATIENCE: Duration = Duration::from_secs(5);

impl Broker {
    /// An id that no other producer of this cluster has or will get.
    pub async fn producer_id(self: &Arc<Self>) -> Result<ProducerId, Refusal> {
        let id = timeout(PATIENCE, self.next_producer_id()).await.ok().flatten();
        let cause = "the controller has not granted producer ids; try again";
        id.ok_or(Refusal::new(ErrorCode::CoordinatorLoadInProgress, cause))
    }

    async fn next_producer_id(&self) -> Option<ProducerId> {
        let mut block = self.producer_ids.lock().await;
        if block.is_empty() {
            let (_, granted) = self.forwarder.submit(AllocateProducerIds, PATIENCE).await.ok()?;
            *block = granted.start.0..granted.end.0;
        }
        block.next().map(ProducerId)
    }
}
