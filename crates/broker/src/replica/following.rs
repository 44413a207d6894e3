//! Carries out what a partition's leader sends.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use carril_disk::blocking;
use carril_log::{AppendError, Log};
use carril_replication::{Epochs, Step, truncation_point};
use carril_wire::batch::Header;
use carril_wire::{NodeId, Offset};
use parking_lot::MutexGuard;

use super::{Pending, Replica, Role, Shape, State};
use crate::push::{Item, Verdict};

impl Replica {
    /// The verdict may be sent only once the sync that comes with it, if any, has succeeded.
    pub(crate) async fn obey(
        self: &Arc<Self>,
        leader: NodeId,
        item: Item,
        payload: Bytes,
    ) -> (Verdict, Option<Pending>) {
        {
            let mut state = self.state.lock();
            let is_quick = match item.step {
                Step::Probe => true,
                Step::Append { .. } => Header::parse(&payload).ok().is_none_or(|first| {
                    first.base_offset() == state.log.end()
                        && state.log.is_ready_for(payload.len(), self.services.clock.wall())
                }),
                Step::Truncate { .. } | Step::Reset { .. } => false,
            };
            if is_quick && !state.is_outdated {
                return self.obey_locked(&mut state, leader, &item, &payload);
            }
        }
        let replica = self.clone();
        let obey = move || replica.obey_locked(&mut replica.state.lock(), leader, &item, &payload);
        blocking(&*self.services.disk, obey).await
    }

    fn obey_locked(
        self: &Arc<Self>,
        state: &mut MutexGuard<'_, State>,
        sender: NodeId,
        item: &Item,
        payload: &[u8],
    ) -> (Verdict, Option<Pending>) {
        if !matches!(state.role, Role::Following { leader, epoch } if (leader, epoch) == (sender, item.epoch))
        {
            return (Verdict::Declined, None);
        }
        if state.is_outdated {
            return (self.start_over(state), None);
        }
        if item.step.fits(state.log.position())
            && let Err(error) = self.carry_out(state, item, payload)
        {
            return (self.decline(state, &error), None);
        }
        self.settle(state);
        let position = Shape(&state.log).position();
        (Verdict::At(position), state.wait_for_sync(position.last.end))
    }

    /// The leader asks again where the log stands.
    fn start_over(self: &Arc<Self>, state: &mut MutexGuard<'_, State>) -> Verdict {
        tracing::info!(
            topic = &*self.topic,
            partition = self.id.index,
            "copying a compacted log anew"
        );
        match self.lending_log(state, Log::clear) {
            Ok(()) => state.is_outdated = false,
            Err(error) => _ = self.trouble(state, &error),
        }
        self.take_role(state);
        Verdict::Declined
    }

    fn carry_out(
        self: &Arc<Self>,
        state: &mut MutexGuard<'_, State>,
        item: &Item,
        payload: &[u8],
    ) -> Result<(), AppendError> {
        let done = match item.step {
            Step::Probe => return Ok(()),
            Step::Append { .. } => return self.copy(state, item, payload),
            Step::Truncate { leader, .. } => {
                let from = state.log.end();
                let to = truncation_point(&Shape(&state.log), leader);
                tracing::info!(topic = &*self.topic, partition = self.id.index, %from, %to, "truncating to the leader's log");
                self.lending_log(state, |log| log.truncate(to))
            }
            Step::Reset { .. } => self.lending_log(state, |log| log.reset(item.start, payload)),
        };
        self.take_role(state);
        Ok(done?)
    }

    fn copy(
        self: &Arc<Self>,
        state: &mut State,
        item: &Item,
        batches: &[u8],
    ) -> Result<(), AppendError> {
        let (end, now) = (state.log.end(), self.services.clock.steady());
        if !batches.is_empty() {
            state.log.append_copied(batches, self.services.clock.wall())?;
            state.timeline.note(end..state.log.end(), now);
            let before = state.leaders_watermark.replace(item.watermark);
            let watermarks = before.unwrap_or(item.watermark)..item.watermark;
            carril_bulk::count_live(live_bytes(batches.len(), end..state.log.end(), watermarks));
        }
        state.raise_watermark(item.watermark.min(state.log.end()));
        state.trim_before(item.start.min(state.watermark));
        self.book_checkpoint(state, now);
        Ok(())
    }

    fn decline(self: &Arc<Self>, state: &mut State, error: &AppendError) -> Verdict {
        if let AppendError::Log(error) = error {
            self.trouble(state, error);
            return Verdict::Declined;
        }
        self.complain(state, error);
        Verdict::Corrupt
    }
}

/// How much producers wrote while `bytes` were copied. A follower that is behind can only tell from how
/// far its leader's watermark has moved.
fn live_bytes(bytes: usize, copied: Range<Offset>, watermarks: Range<Offset>) -> usize {
    if copied.end >= watermarks.end {
        return bytes;
    }
    let records = |offsets: Range<Offset>| offsets.end.0.saturating_sub(offsets.start.0) as f64;
    // That is already enough for the copy to go without rests.
    let share = (records(watermarks) / records(copied)).clamp(0.0, 1.0);
    (bytes as f64 * share) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_counts_as_live_only_what_its_leader_has_gained() {
        let live = |from, to| live_bytes(1000, Offset(10)..Offset(20), Offset(from)..Offset(to));
        assert_eq!([live(5, 10), live(20, 20)], [1000, 1000]);
        assert_eq!([live(90, 90), live(90, 93), live(90, 500), live(90, 80)], [0, 300, 1000, 0]);
    }
}
