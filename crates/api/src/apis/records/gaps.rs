//! Keeps a passing refusal from looking like lost records to the batches that were sent behind it.
//!
//! If a node turns a batch away and is ready in time for the next, that one is out of order. On such
//! an answer librdkafka takes a new epoch and sends all that is unacknowledged again, which doubles
//! what its other partitions have stored. So the next batch is told to retry, like the first.

use std::collections::BTreeSet;

use carril_wire::batch::{Header, Sequenced, sequence_plus};
use carril_wire::{ErrorCode, PartitionId, ProducerId, Refusal};

/// Beyond these, a batch is judged by the log alone.
const MAX_GAPS: usize = 256;

/// For one connection, the batches that would follow one that was turned away for now.
#[derive(Default)]
pub(crate) struct Gaps(BTreeSet<Follower>);

/// With the producer's epoch and the batch's first sequence number.
type Follower = (ProducerId, i16, PartitionId, i32);

impl Gaps {
    /// A gap refuses only once, since the batch before may be stored through another connection.
    pub fn admit(&mut self, partition: PartitionId, records: &[u8]) -> Result<(), Refusal> {
        if self.0.is_empty() {
            return Ok(());
        }
        let Some(batch) = sequenced(records) else { return Ok(()) };
        self.0.remove(&after(batch, partition));
        if self.0.remove(&(batch.id, batch.epoch, partition, batch.first_sequence)) {
            let cause = "the batch before this one was turned away, and has to be sent first";
            return Err(Refusal::new(ErrorCode::NotEnoughReplicas, cause));
        }
        Ok(())
    }

    pub fn note_refusal(&mut self, partition: PartitionId, records: &[u8], code: ErrorCode) {
        use ErrorCode::{KafkaStorageError, NotEnoughReplicas, NotLeaderOrFollower};
        if matches!(code, NotLeaderOrFollower | NotEnoughReplicas | KafkaStorageError)
            && let Some(batch) = sequenced(records)
        {
            if self.0.len() == MAX_GAPS {
                self.0.pop_first();
            }
            self.0.insert(after(batch, partition));
        }
    }
}

fn sequenced(records: &[u8]) -> Option<Sequenced> {
    Header::parse(records).ok()?.producer()
}

fn after(batch: Sequenced, partition: PartitionId) -> Follower {
    (batch.id, batch.epoch, partition, sequence_plus(batch.last_sequence, 1))
}
