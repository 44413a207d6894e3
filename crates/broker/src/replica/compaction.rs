//! A replica's side of compaction: when it calls for the cleaner, and the steps of a pass.

use std::sync::Arc;
use std::time::Duration;

use carril_log::{Backlog, Compaction, CompactionPolicy, LogError, Pass, Slice, Turn};
use carril_metadata::{Partition, is_internal};
use carril_wire::{EpochEnd, Offset, Timestamp};

use super::maintenance::MAX_DEADLINE_WAIT;
use super::{Health, Placement, Replica, State};
use crate::agenda::Booking;
use crate::cleaner::CleanedUpTo;

/// A coordinator replays all of its partition, so that is compacted once this much is new.
const MAX_INTERNAL_TAIL_BYTES: u64 = 256 << 10;
/// A tail that is this many times too long does not wait for the usual pause.
const OVERGROWTH: u64 = 32;
const OVERGROWN_PAUSE: Duration = Duration::from_secs(1);
/// Keeps a pause of zero from turning into a visit for each append.
const MIN_PAUSE: Duration = Duration::from_millis(10);

/// A pass over one replica's log.
pub(crate) struct Cleaning {
    replica: Arc<Replica>,
    pass: Compaction,
}

/// Where a pass stands.
pub(crate) enum Step {
    Ongoing(Box<Cleaning>, Slice),
    Done {
        removed_bytes: u64,
    },
    /// The log or its settings changed under it.
    Overtaken,
    Failed,
}

impl Replica {
    pub(crate) fn compaction_backlog(&self) -> Option<Backlog> {
        let policy = self.tuning.load().compaction?;
        let state = self.state.lock();
        Some(state.log.backlog(&policy, state.watermark, self.services.clock.wall()))
    }

    /// Begins a visit of the cleaner, and books the one for the next deadline.
    pub(crate) fn review_compaction(self: &Arc<Self>) -> Option<Backlog> {
        let (state, wall) = (&mut *self.state.lock(), self.services.clock.wall());
        state.compaction = Booking::default();
        let (policy, _) = self.cleaning_terms().filter(|_| state.is_fit())?;
        state.log.roll_for_compaction(&policy, wall);
        let backlog = state.log.backlog(&policy, state.watermark, wall);
        if let Some(deadline) = backlog.deadline {
            self.book_cleaner(state, (deadline - wall).clamp(MIN_PAUSE, MAX_DEADLINE_WAIT));
        }
        Some(backlog)
    }

    pub(crate) fn revisit_in(self: &Arc<Self>, wait: Duration) {
        self.book_cleaner(&mut self.state.lock(), wait.max(MIN_PAUSE));
    }

    /// Answers another replica that wants to drop the tombstones below `until`.
    pub(crate) fn compact_up_to(self: &Arc<Self>, until: EpochEnd) -> Option<CleanedUpTo> {
        let state = &mut *self.state.lock();
        let placement =
            state.placement.as_ref().filter(|_| state.is_fit() && !state.is_outdated)?;
        let partition_epoch = placement.partition.partition_epoch;
        let offset = state.log.compact_up_to(until);
        if offset < until.end {
            self.book_compaction(state, self.services.clock.steady());
        }
        Some(CleanedUpTo { offset, partition_epoch })
    }

    /// For after any change that can make compaction due.
    pub(super) fn book_compaction(self: &Arc<Self>, state: &mut State, now: Timestamp) {
        let Some((policy, mut pause)) = self.cleaning_terms() else { return };
        if policy.max_tail_bytes.is_some_and(|bytes| state.log.has_tail_of(OVERGROWTH * bytes)) {
            pause = pause.min(OVERGROWN_PAUSE);
        }
        self.services.compactions.book(self, &mut state.compaction, now + pause.max(MIN_PAUSE));
    }

    /// The policy and the pause between visits, if the cleaner works on this replica.
    fn cleaning_terms(&self) -> Option<(CompactionPolicy, Duration)> {
        let tuning = self.tuning.load();
        let (policy, pause) = tuning.compaction.zip(tuning.cleaner_pause)?;
        let max_tail_bytes = is_internal(&self.topic).then_some(MAX_INTERNAL_TAIL_BYTES);
        Some((CompactionPolicy { max_tail_bytes, ..policy }, pause))
    }

    fn book_cleaner(self: &Arc<Self>, state: &mut State, wait: Duration) {
        if state.health != Health::Closed {
            let due = self.services.clock.steady() + wait;
            self.services.compactions.book(self, &mut state.compaction, due);
        }
    }

    /// Whether the log must be copied anew. A node that is being added may still have one from an
    /// earlier turn as a replica, and tombstones have not waited for it since.
    pub(super) fn is_outdated_by(&self, state: &State, placement: &Placement) -> bool {
        let me = &self.services.node;
        let is_filling = |at: &Partition| {
            let is_counted =
                [&at.isr, &at.eligible, &at.last_known].iter().any(|it| it.contains(me));
            at.adding.contains(me) && !is_counted
        };
        let was_added = state.placement.as_ref().is_some_and(|at| at.partition.adding.contains(me));
        let may_be_old =
            !was_added && state.log.end() > Offset(0) && self.tuning.load().compaction.is_some();
        is_filling(&placement.partition) && (may_be_old || state.is_outdated)
    }
}

impl Cleaning {
    /// Blocks.
    pub fn begin(
        replica: Arc<Replica>,
        agreed: Offset,
        memory_bytes: usize,
        secret: [u64; 2],
    ) -> Step {
        if replica.checkpoint().is_err() {
            return Step::Failed;
        }
        let pass = replica.tuning.load().compaction.and_then(|policy| {
            let state = &mut *replica.state.lock();
            let pass = Pass { policy, committed: state.watermark, agreed, memory_bytes, secret };
            state.log.begin_compaction(&pass, replica.services.clock.wall())
        });
        pass.map_or(Step::Overtaken, |pass| Box::new(Self { replica, pass }).step())
    }

    /// Does one slice of the work. Blocks.
    pub fn step(mut self: Box<Self>) -> Step {
        let slice = match self.next_turn() {
            Ok(Turn::Run) => carril_bulk::at_leisure(|| self.pass.run()),
            Ok(Turn::Checkpoint) => match self.replica.checkpoint() {
                Ok(()) => Ok(Slice::default()),
                Err(_) => return self.end(Step::Failed),
            },
            Ok(Turn::Done) => {
                _ = self.replica.checkpoint();
                return Step::Done { removed_bytes: self.pass.removed_bytes() };
            }
            Err(error) => Err(error),
        };
        match slice {
            Ok(slice) => Step::Ongoing(self, slice),
            Err(LogError::Stale | LogError::Closed) => self.end(Step::Overtaken),
            Err(error) => {
                self.replica.trouble(&mut self.replica.state.lock(), &error);
                self.end(Step::Failed)
            }
        }
    }

    fn next_turn(&mut self) -> Result<Turn, LogError> {
        let mut state = self.replica.state.lock();
        if !state.is_fit() || self.replica.cleaning_terms().is_none() {
            return Err(LogError::Stale);
        }
        state.log.advance_compaction(&mut self.pass, self.replica.services.clock.wall())
    }

    /// Later checkpoints finish a swap that the pass leaves behind.
    fn end(self: Box<Self>, last: Step) -> Step {
        let Self { replica, pass } = *self;
        pass.abandon();
        replica.book_maintenance(&mut replica.state.lock(), replica.services.clock.steady());
        last
    }
}
