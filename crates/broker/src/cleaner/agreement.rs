//! Finds how far all replicas of a partition have been compacted.
//!
//! One that has yet to see a tombstone would keep the deleted key for ever, and one that has yet to
//! see a marker an open transaction. So those go only once there has been a moment at which every
//! replica had compacted past them. From then on no copy can bring back what they removed.

use std::sync::Arc;
use std::time::Duration;

use carril_metadata::Partition;
use carril_wire::{EpochEnd, Incarnation, NodeId, Offset, PartitionId};
use serde::{Deserialize, Serialize};

use crate::{Broker, Replica};

const ANSWER_PATIENCE: Duration = Duration::from_secs(2);

/// How far a node's replica is compacted, of the records that the asker has up to `until`. It
/// compacts the rest soon.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CleanedOffsets {
    partition: PartitionId,
    until: EpochEnd,
}

/// `None` from a node whose replica is missing or cannot be relied on.
pub(crate) type Cleaned = Option<(Incarnation, CleanedUpTo)>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CleanedUpTo {
    pub offset: Offset,
    /// That of the replica set which it knows.
    pub partition_epoch: i32,
}

impl Broker {
    pub(crate) async fn own_cleaned_offsets(self: &Arc<Self>, asked: CleanedOffsets) -> Cleaned {
        let cleaned = self.view().replica(asked.partition).ok()?.compact_up_to(asked.until)?;
        Some((self.me.incarnation, cleaned))
    }

    /// One round would not do: a replica could answer, lose its disk, and copy from one that
    /// compacts just before it answers too.
    pub(super) async fn compacted_everywhere(
        self: &Arc<Self>,
        replica: &Replica,
        until: EpochEnd,
    ) -> Offset {
        let (image, asked) = (self.image(), CleanedOffsets { partition: replica.id(), until });
        let is_here = |it: &&Arc<Partition>| it.replicas.iter().all(|node| image.is_active(*node));
        let Some(placed) = image.partition(asked.partition).filter(is_here) else {
            return Offset(0);
        };
        let first = self.poll(&placed.replicas, asked).await;
        let second = self.poll(&placed.replicas, asked).await;
        agreed(placed.partition_epoch, &first, &second)
    }

    async fn poll(self: &Arc<Self>, nodes: &[NodeId], asked: CleanedOffsets) -> Vec<Cleaned> {
        let questions = nodes.iter().map(|node| (*node, asked)).collect();
        let answers = self.ask_these(questions, ANSWER_PATIENCE).await;
        answers.into_values().map(Option::flatten).collect()
    }
}

/// How far all were compacted between two rounds of answers.
fn agreed(partition_epoch: i32, first: &[Cleaned], second: &[Cleaned]) -> Offset {
    let held = |answers: (&Cleaned, &Cleaned)| {
        let ((run, earlier), (later_run, later)) = ((*answers.0)?, (*answers.1)?);
        let is_same_set = [earlier, later].iter().all(|it| it.partition_epoch == partition_epoch);
        (run == later_run && is_same_set).then_some(earlier.offset.min(later.offset))
    };
    first.iter().zip(second).map(held).min().flatten().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use carril_wire::LeaderEpoch;

    use super::*;
    use crate::peer::golden::{check, id};

    fn answer(run: u64, partition_epoch: i32, offset: i64) -> Cleaned {
        let run = Incarnation::random(&mut fastrand::Rng::with_seed(run));
        Some((run, CleanedUpTo { offset: Offset(offset), partition_epoch }))
    }

    #[test]
    fn tombstones_go_only_as_far_as_every_replica_has_compacted() {
        let first = [answer(1, 7, 50), answer(2, 7, 30)];
        let with = |other| agreed(7, &first, &[answer(1, 7, 60), other]).0;
        assert_eq!(with(answer(2, 7, 40)), 30);
        let (silent, truncated, restarted, moved) =
            (None, answer(2, 7, 10), answer(3, 7, 40), answer(2, 8, 40));
        assert_eq!([silent, truncated, restarted, moved].map(with), [0, 10, 0, 0]);
    }

    #[test]
    fn the_question_and_its_answer_keep_their_bytes() {
        let until = EpochEnd { epoch: Some(LeaderEpoch(3)), end: Offset(4) };
        let partition = PartitionId { topic: id(), index: 2 };
        check(CleanedOffsets { partition, until }, "ID 04 01 06 08");
        let cleaned = CleanedUpTo { offset: Offset(4), partition_epoch: 5 };
        check::<Cleaned>(Some((id(), cleaned)), "01 ID 08 0a");
    }
}
