//! A leader's writes.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use carril_disk::blocking;
use carril_load::Sample;
use carril_log::AppendError;
use carril_metadata::is_internal;
use carril_replication::Leader;
use carril_wire::batch::{CheckedBatch, Marker, Rules, check_sampling};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Refusal, Timestamp};

use super::transactions::Due;
use super::{Dispatch, Pending, Permit, Replica, Role, Services, State};
use crate::delegation::delegate;

/// A batch that inflates to more is checked off the network thread.
const MAX_INLINE_INFLATION: usize = 2 << 20;

/// What a write waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    /// The leader's log.
    Leader,
    /// Every in-sync replica's log.
    All,
}

/// A batch that is in the leader's log.
#[derive(Debug)]
pub struct Receipt {
    pub base: Offset,
    pub log_append_time: Option<Timestamp>,
    pub log_start: Offset,
    /// Whether it was written now, and not before.
    pub is_new: bool,
    /// What is left to wait for before it may be acknowledged.
    pub pending: Option<Pending>,
}

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub acks: Acks,
    /// The only epoch in which the write may happen.
    pub epoch: Option<LeaderEpoch>,
    pub wall: Timestamp,
    pub condition: Condition,
}

/// What is checked under the same lock as the append.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    /// A transactional batch belongs to an open transaction, or has this permit to open one.
    Permit(Option<Permit>),
    /// The marker has not been overtaken by a later one.
    Marker(Marker, Option<Dispatch>),
    /// A route's batch follows this mark.
    Mark(Offset),
}

impl Replica {
    /// Checks and appends what a producer sent. It is ready at once, unless a segment has to be
    /// opened or much inflated. After an error nothing was written.
    pub async fn produce(self: &Arc<Self>, records: Bytes, acks: Acks) -> Result<Receipt, Refusal> {
        self.produce_with(records, acks, None).await
    }

    /// The same, with the permit that a transaction's first batch here needs: see [`Self::vet`].
    pub async fn produce_with(
        self: &Arc<Self>,
        records: Bytes,
        acks: Acks,
        permit: Option<Permit>,
    ) -> Result<Receipt, Refusal> {
        if is_internal(&self.topic) {
            let cause = format!("only the broker may write to {}", self.topic);
            return Err(Refusal::new(ErrorCode::InvalidTopicException, cause));
        }
        let (rules, wall) = (self.tuning.load().rules, self.services.clock.wall());
        let max_inflated_bytes = rules.max_inflated_bytes.min(MAX_INLINE_INFLATION);
        let (inline, mut sample) = (Rules { max_inflated_bytes, ..rules }, self.sample());
        let batch = match check_sampling(records.clone(), &inline, wall, Some(&mut sample)) {
            Err(invalid) if invalid.is_inflation() => {
                self.check_large(records, rules, wall, &mut sample).await?
            }
            checked => checked?,
        };
        let condition = Condition::Permit(permit);
        self.append(batch, sample, Terms { acks, epoch: None, wall, condition }).await
    }

    /// A coordinator's write. It fails unless this node still leads in the epoch in which the
    /// coordinator read its state: leadership may have left and returned since.
    pub(crate) async fn append_in(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        batch: CheckedBatch,
        permit: Option<Permit>,
    ) -> Result<Receipt, Refusal> {
        let (wall, condition) = (self.services.clock.wall(), Condition::Permit(permit));
        let terms = Terms { acks: Acks::All, epoch: Some(epoch), wall, condition };
        self.append(batch, Sample::default(), terms).await
    }

    /// Waits for the commit of all that the log holds now.
    pub(crate) fn commit_of_log(&self, epoch: LeaderEpoch) -> Result<Option<Pending>, ErrorCode> {
        let state = &mut *self.state.lock();
        state.check_leads_in(Some(epoch))?;
        Ok(state.awaiting_commit.wait(state.log.end(), state.watermark))
    }

    /// Has `acks=1` wait for the commit until then, and waits for that of what the log holds now.
    /// Below the in-sync minimum nothing is committed, so there is nothing to wait for.
    pub(crate) fn expect_handover(&self, until: Timestamp) -> Result<Option<Pending>, ErrorCode> {
        let state = &mut *self.state.lock();
        if !state.role.leader()?.has_enough_replicas() {
            return Ok(None);
        }
        state.handover_until = Some(until);
        Ok(state.awaiting_commit.wait(state.log.end(), state.watermark))
    }

    /// A reassignment that removes the leader ends whenever its last new replica has caught up.
    fn is_handing_over(&self, state: &State) -> bool {
        let Services { node, clock, .. } = &*self.services;
        let is_leaving = state.placement.iter().any(|at| at.partition.removing.contains(node));
        let is_told = state.handover_until.is_some_and(|until| clock.steady() < until);
        (is_leaving || is_told) && state.role.leader().is_ok_and(Leader::has_enough_replicas)
    }

    async fn check_large(
        &self,
        records: Bytes,
        rules: Rules,
        wall: Timestamp,
        sample: &mut Sample,
    ) -> Result<CheckedBatch, Refusal> {
        let _turn = self.services.inflating.acquire().await;
        let mut lent = std::mem::take(sample);
        let check = move || (check_sampling(records, &rules, wall, Some(&mut lent)), lent);
        let (checked, filled) = delegate(&*self.services.disk, check).await;
        *sample = filled;
        Ok(checked?)
    }

    pub(super) async fn append(
        self: &Arc<Self>,
        mut batch: CheckedBatch,
        sample: Sample,
        terms: Terms,
    ) -> Result<Receipt, Refusal> {
        {
            let mut state = self.state.lock();
            if state.log.is_ready_for(batch.size(), terms.wall) {
                return self.append_locked(&mut state, &mut batch, &sample, terms);
            }
        }
        let replica = self.clone();
        let append =
            move || replica.append_locked(&mut replica.state.lock(), &mut batch, &sample, terms);
        blocking(&*self.services.disk, append).await
    }

    fn append_locked(
        self: &Arc<Self>,
        state: &mut State,
        batch: &mut CheckedBatch,
        sample: &Sample,
        terms: Terms,
    ) -> Result<Receipt, Refusal> {
        let epoch = state.check_writable(terms)?;
        let header = batch.header();
        if let Condition::Mark(mark) = terms.condition {
            state.check_mark(&header, mark)?;
        }
        if header.is_transactional()
            && state.check_transactional(&header, terms.condition)? == Due::Done
        {
            return Ok(state.receipt_for_nothing());
        }
        let appended = state.log.append(batch, epoch, terms.wall);
        let appended = appended.map_err(|error| self.refuse_append(state, &error))?;
        if !appended.duplicate {
            if header.is_transactional() {
                state.note_transactional(&header, terms.condition);
            }
            let now = self.services.clock.steady();
            self.count_written(state, appended.base..appended.next, batch.size(), sample, now);
            self.note_growth(state, now);
        }
        let pending = match terms.acks {
            Acks::Leader if !self.is_handing_over(state) => state.wait_for_sync(appended.next),
            _ => state.awaiting_commit.wait(appended.next, state.watermark),
        };
        let (base, log_append_time) = (appended.base, appended.log_append_time);
        let (log_start, is_new) = (state.log.start(), !appended.duplicate);
        Ok(Receipt { base, log_append_time, log_start, is_new, pending })
    }

    fn count_written(
        self: &Arc<Self>,
        state: &mut State,
        offsets: Range<Offset>,
        bytes: usize,
        sample: &Sample,
        now: Timestamp,
    ) {
        let records = offsets.end.0.abs_diff(offsets.start.0);
        carril_bulk::count_live(bytes);
        state.traffic_in.bytes += bytes as u64;
        state.traffic_in.records += records;
        state.timeline.note(offsets, now);
        self.metering(|activity| {
            activity.count_written(now, records, bytes);
            activity.count_keys(now, sample, &self.services.meters.keys);
        });
    }

    fn note_growth(self: &Arc<Self>, state: &mut State, now: Timestamp) {
        if let Role::Leading(leader) = &mut state.role {
            leader.appended(now);
        }
        self.settle(state);
        self.book_review(state);
        self.book_checkpoint(state, now);
    }

    fn refuse_append(self: &Arc<Self>, state: &mut State, error: &AppendError) -> Refusal {
        let code = match error {
            AppendError::OutOfOrderSequence { .. } => ErrorCode::OutOfOrderSequenceNumber,
            AppendError::StaleProducerEpoch { .. } => ErrorCode::InvalidProducerEpoch,
            AppendError::OutsideTransaction => ErrorCode::InvalidTxnState,
            AppendError::Log(error) => self.trouble(state, error),
            _ => {
                self.complain(state, error);
                ErrorCode::KafkaStorageError
            }
        };
        Refusal::new(code, error.to_string())
    }
}

impl State {
    pub(super) fn check_leads_in(
        &self,
        wanted: Option<LeaderEpoch>,
    ) -> Result<LeaderEpoch, ErrorCode> {
        let epoch = self.role.leader()?.epoch();
        if wanted.is_none_or(|wanted| wanted == epoch) {
            Ok(epoch)
        } else {
            Err(ErrorCode::NotLeaderOrFollower)
        }
    }

    pub(super) fn wait_for_sync(&mut self, next: Offset) -> Option<Pending> {
        let counted = self.counted();
        self.awaiting_sync.wait(next, counted)
    }

    /// For a write that an earlier one has made needless, which counts once that is committed.
    fn receipt_for_nothing(&mut self) -> Receipt {
        let (base, log_start) = (self.log.end(), self.log.start());
        let pending = self.awaiting_commit.wait(base, self.watermark);
        Receipt { base, log_append_time: None, log_start, is_new: false, pending }
    }

    fn check_writable(&self, terms: Terms) -> Result<LeaderEpoch, Refusal> {
        let (epoch, leader) = (self.check_leads_in(terms.epoch)?, self.role.leader()?);
        if terms.acks == Acks::All && !leader.has_enough_replicas() {
            let (size, min) = (leader.isr_size(), leader.min_isr());
            let cause = format!(
                "the in-sync set has {size} of the {min} replicas that min.insync.replicas asks for"
            );
            return Err(Refusal::new(ErrorCode::NotEnoughReplicas, cause));
        }
        Ok(epoch)
    }
}
