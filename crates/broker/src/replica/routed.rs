//! A leader's part in routes: what a source partition holds, and a lane's marks and appends.

use std::ops::ControlFlow;
use std::sync::Arc;

use carril_load::Sample;
use carril_wire::batch::{Batch, CheckedBatch, Header, Sampler};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Refusal};

use super::append::{Condition, Terms};
use super::{Acks, Pending, Replica, State};
use crate::Watch;

/// A leader's offsets at one moment, the lowest first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub start: Offset,
    pub stable: Offset,
    pub watermark: Offset,
    pub end: Offset,
}

impl Replica {
    /// Fails unless this node leads in `epoch`, and else arms `watch` for any later change.
    pub(crate) fn extent(&self, epoch: LeaderEpoch, watch: &Watch) -> Result<Extent, ErrorCode> {
        let state = &mut *self.state.lock();
        state.check_leads_in(Some(epoch))?;
        state.watches.arm(watch);
        let (log, watermark) = (&state.log, state.watermark);
        Ok(Extent { start: log.start(), stable: log.stable(watermark), watermark, end: log.end() })
    }

    /// Above `offset` if the record there has been removed, or given up as damaged.
    pub(crate) fn start_for(
        &self,
        epoch: LeaderEpoch,
        offset: Offset,
    ) -> Result<Offset, ErrorCode> {
        let state = self.state.lock();
        state.check_leads_in(Some(epoch))?;
        Ok(state.log.start_for(offset))
    }

    /// The mark that is filed under `id`, or 0, and what to wait for until it counts: a later leader
    /// may cut off one that is not committed.
    pub(crate) fn routed_mark(&self, id: i32) -> Result<(Offset, Option<Pending>), ErrorCode> {
        let state = &mut *self.state.lock();
        let end = state.log.end();
        if !state.role.leader()?.has_enough_replicas() && state.watermark < end {
            return Err(ErrorCode::NotEnoughReplicas);
        }
        let mark = state.log.routed(id).unwrap_or_default();
        Ok((mark, state.awaiting_commit.wait(end, state.watermark)))
    }

    /// Appends a route's batch of any size, if the lane's mark is still `mark`.
    pub(crate) async fn append_routed(
        self: &Arc<Self>,
        batch: CheckedBatch,
        sample: Sample,
        mark: Offset,
    ) -> Result<Option<Pending>, Refusal> {
        let (wall, condition) = (self.services.clock.wall(), Condition::Mark(mark));
        let terms = Terms { acks: Acks::All, epoch: None, wall, condition };
        Ok(self.append(batch, sample, terms).await?.pending)
    }

    /// Draws keys for the load meters, as the check of a producer's batch does.
    pub(crate) fn sample_routed(&self, bytes: &[u8]) -> Sample {
        let (mut sample, mut index) = (self.sample(), 0);
        let Ok(batch) = Batch::parse(bytes) else { return sample };
        let mut wanted = sample.begin(batch.header().record_count());
        _ = batch.for_each_record(bytes.len(), |record| {
            if wanted == Some(index) {
                wanted = sample.take(record);
            }
            index += 1;
            wanted.map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
        });
        sample
    }
}

impl State {
    /// Whoever else has written, or whatever was cut off, a batch only ever follows the one that it
    /// was made to follow.
    pub(super) fn check_mark(&self, header: &Header, expected: Offset) -> Result<(), Refusal> {
        let found = header.routed().map(|by| self.log.routed(by.source).unwrap_or_default());
        if found == Some(expected) {
            return Ok(());
        }
        let cause = "it is not where the route left it";
        Err(Refusal::new(ErrorCode::OutOfOrderSequenceNumber, cause))
    }
}
