//! Brings back partitions of which no replica is known to be complete, as after a power cut.

use std::cmp::Reverse;

use carril_metadata::{Image, Partition};
use carril_wire::{EpochEnd, ErrorCode, NodeId, PartitionId, Refusal};

use crate::isr::check_partition_epoch;
use crate::{Draft, Recover, lookup};

/// A partition that can get a leader once its replicas have said where their logs end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stranded {
    pub partition: PartitionId,
    pub partition_epoch: i32,
    /// The active replicas.
    pub ask: Vec<NodeId>,
}

/// The partitions that are ready for a [`Recover`].
pub fn stranded(image: &Image) -> Vec<Stranded> {
    let is_ready = |partition: &Partition| {
        let mut witnesses = witnesses(image, partition).peekable();
        witnesses.peek().is_some() && witnesses.all(|id| image.is_active(id))
    };
    image
        .partitions()
        .filter(|(_, partition)| is_stranded(partition) && is_ready(partition))
        .map(|(id, partition)| Stranded {
            partition: id,
            partition_epoch: partition.partition_epoch,
            ask: partition.replicas.iter().copied().filter(|id| image.is_active(*id)).collect(),
        })
        .collect()
}

impl Draft<'_> {
    pub(crate) fn recover(&mut self, call: &Recover) -> Result<(), Refusal> {
        self.step(call.partition, |transition| {
            let before = transition.before();
            check_partition_epoch(before, call.partition_epoch)?;
            if !is_stranded(before) {
                let message = "A replica is known to hold every committed record.";
                return Err(Refusal::new(ErrorCode::ElectionNotNeeded, message));
            }
            transition.crown_most_complete(most_complete(transition.image, before, call)?);
            Ok(())
        })
    }
}

fn is_stranded(partition: &Partition) -> bool {
    partition.isr.is_empty() && partition.eligible.is_empty()
}

/// The replicas that must be heard. If every last-known one has lost its disk, the best log may be
/// anywhere; were nobody awaited, an empty disk could win and make the others erase theirs.
fn witnesses(image: &Image, partition: &Partition) -> impl Iterator<Item = NodeId> {
    let Partition { replicas, last_known, .. } = partition;
    let witnesses = if last_known.is_empty() { replicas } else { last_known };
    witnesses.iter().copied().filter(|id| image.node(*id).is_some())
}

fn most_complete(image: &Image, partition: &Partition, call: &Recover) -> Result<NodeId, Refusal> {
    let unavailable = |message| Refusal::new(ErrorCode::EligibleLeadersNotAvailable, message);
    if let Some(id) = witnesses(image, partition).find(|id| position(image, call, *id).is_none()) {
        return Err(unavailable(format!(
            "Node {id} may have the longest log, and has not answered."
        )));
    }
    let answers: Vec<_> = partition
        .replicas
        .iter()
        .filter_map(|&id| Some((id, position(image, call, id)?)))
        .collect();
    let was_known = |id: &NodeId| partition.last_known.contains(id);
    let known = answers.iter().filter(|(id, _)| was_known(id)).filter_map(|(_, ends)| ends.first());
    let best_known = known.max();
    let candidates =
        answers.iter().filter(|(_, ends)| best_known.is_none_or(|log| holds(ends, log)));
    let best = candidates.min_by_key(|(id, ends)| Reverse((ends.first(), was_known(id))));
    best.map(|(id, _)| *id).ok_or_else(|| unavailable("No replica has answered.".into()))
}

/// Whether a log with these epochs holds all of the log that ends at `other`. A later epoch alone
/// proves nothing: a deposed leader's last writes can stand where others committed older records.
fn holds(ends: &[EpochEnd], other: &EpochEnd) -> bool {
    other.epoch.is_none() || ends.iter().any(|own| own.epoch == other.epoch && own.end >= other.end)
}

/// What the node's current run has said, if that run is active.
fn position<'a>(image: &Image, call: &'a Recover, node: NodeId) -> Option<&'a [EpochEnd]> {
    let mut answers = call.positions.iter();
    let answer =
        answers.find(|(id, run, _)| *id == node && lookup::is_active_run(image, node, *run));
    // A batch's checksum leaves its epoch out, so damage can show as an epoch that is yet to come.
    let latest = Some(image.partition(call.partition)?.leader_epoch);
    answer.map(|(_, _, ends)| &ends[ends.iter().take_while(|end| end.epoch > latest).count()..])
}
