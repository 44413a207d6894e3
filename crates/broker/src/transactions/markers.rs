//! Brings the markers of a decided transaction to its partitions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_metadata::OFFSETS_TOPIC;
use carril_transactions::Decided;
use carril_wire::batch::{Ending, Marker};
use carril_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId, Producer, Refusal};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::backoff::Backoff;
use crate::{Broker, Dispatch};

/// How long a leader waits for a marker's commit before it leaves the rest to another try.
const PATIENCE: Duration = Duration::from_secs(5);

/// One transaction's marker, for its partitions that one node leads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WriteMarkers {
    marker: Marker,
    partitions: Vec<(PartitionId, Dispatch)>,
}

/// For each partition, whether its marker is committed.
pub(crate) type MarkersWritten = Vec<Result<(), Refusal>>;

pub(crate) struct Delivery {
    pub decided: Decided,
    pub coordinator_epoch: i32,
    pub serial: i64,
}

impl Delivery {
    /// Ends only when every partition that still exists has committed its marker.
    pub async fn run(self, broker: Arc<Broker>) -> Decided {
        let (mut left, mut backoff) = (self.decided.partitions.clone(), Backoff::default());
        loop {
            left = self.attempt(&broker, left).await;
            if left.is_empty() {
                return self.decided;
            }
            backoff.wait().await;
        }
    }

    /// Returns the partitions that need another.
    async fn attempt(
        &self,
        broker: &Arc<Broker>,
        partitions: Vec<PartitionId>,
    ) -> Vec<PartitionId> {
        let (image, mut left) = (broker.image(), Vec::new());
        let mut by_leader = BTreeMap::<_, Vec<_>>::new();
        for (id, at) in partitions.into_iter().filter_map(|id| Some((id, image.partition(id)?))) {
            match at.leader {
                Some(node) => {
                    by_leader.entry(node).or_default().push((id, self.to(at.leader_epoch)))
                }
                None => left.push(id),
            }
        }
        let sent = by_leader.into_iter().map(|(node, led)| self.send(broker, node, led));
        left.extend(join_all(sent).await.into_iter().flatten());
        left
    }

    async fn send(
        &self,
        broker: &Arc<Broker>,
        node: NodeId,
        partitions: Vec<(PartitionId, Dispatch)>,
    ) -> Vec<PartitionId> {
        let Decided { producer, ending, .. } = self.decided;
        let marker = Marker { producer, ending, coordinator_epoch: self.coordinator_epoch };
        let mut left: Vec<_> = partitions.iter().map(|(id, _)| *id).collect();
        let written = broker.ask(node, WriteMarkers { marker, partitions }).await;
        let mut outcomes = written.unwrap_or_default().into_iter();
        left.retain(|_| !outcomes.next().is_some_and(is_settled));
        left
    }

    fn to(&self, leader_epoch: LeaderEpoch) -> Dispatch {
        Dispatch { leader_epoch, serial: self.serial, is_bumped: self.decided.is_bumped }
    }
}

/// Where the producer has a higher epoch already, nothing of this transaction can be open.
fn is_settled(outcome: Result<(), Refusal>) -> bool {
    outcome.err().is_none_or(|refusal| refusal.code == ErrorCode::InvalidProducerEpoch)
}

impl Broker {
    /// Aborts a hung transaction in one partition, for an operator. It does nothing if the producer
    /// has none open, and can fence neither the producer nor its coordinator.
    pub async fn abort_transaction(
        &self,
        partition: PartitionId,
        producer: Producer,
        coordinator_epoch: i32,
    ) -> Result<(), Refusal> {
        let open = self.view().replica(partition)?.open_transaction_of(producer)?;
        let Some(known) = open else { return Ok(()) };
        let coordinator_epoch = coordinator_epoch.min(known.coordinator_epoch.unwrap_or(0));
        let marker = Marker { producer, ending: Ending::Abort, coordinator_epoch };
        self.mark(partition, marker, None).await?;
        tracing::warn!(?partition, ?producer, "an operator has aborted a transaction");
        Ok(())
    }

    pub(crate) async fn write_own_markers(&self, asked: WriteMarkers) -> MarkersWritten {
        let WriteMarkers { marker, partitions } = asked;
        join_all(partitions.into_iter().map(|(id, sent)| self.mark(id, marker, Some(sent)))).await
    }

    async fn mark(
        &self,
        id: PartitionId,
        marker: Marker,
        dispatch: Option<Dispatch>,
    ) -> Result<(), Refusal> {
        let replica = self.view().replica(id)?.clone();
        let write = async {
            if &**replica.topic() == OFFSETS_TOPIC {
                return self.mark_offsets(id.index, marker, dispatch).await;
            }
            let epoch = dispatch.map(|sent| sent.leader_epoch).or_else(|| replica.led_epoch());
            let epoch = epoch.ok_or(ErrorCode::NotLeaderOrFollower)?;
            match replica.write_marker(epoch, marker, dispatch).await?.pending {
                Some(commit) => Ok(commit.await?),
                None => Ok(()),
            }
        };
        timeout(PATIENCE, write).await.unwrap_or_else(|_| Err(ErrorCode::RequestTimedOut.into()))
    }
}

#[cfg(test)]
mod tests {
    use carril_wire::ProducerId;

    use super::*;
    use crate::peer::golden::{check, id};
    use crate::peer::question::Request;

    #[test]
    fn the_question_and_its_answer_keep_their_bytes() {
        let producer = Producer { id: ProducerId(7), epoch: 2 };
        let marker = Marker { producer, ending: Ending::Commit, coordinator_epoch: 3 };
        let dispatch = Dispatch { leader_epoch: LeaderEpoch(4), serial: 5, is_bumped: true };
        let partitions = vec![(PartitionId { topic: id(), index: 1 }, dispatch)];
        let question = Request::from(WriteMarkers { marker, partitions });
        check(question, "11 0e 04 01 06 01 ID 02 08 0a 01");
        let refused = Err(ErrorCode::NotLeaderOrFollower.into());
        check::<MarkersWritten>(vec![Ok(()), refused], "02 00 01 0c 00");
    }
}
