//! A leader's part in transactions: who may open one, and the markers that end them.

use std::sync::Arc;

use carril_load::Sample;
use carril_log::{AppendError, Open, ProducerState};
use carril_wire::batch::{Header, Marker, Sequenced};
use carril_wire::{ErrorCode, LeaderEpoch, Producer, Refusal};

use super::append::{Condition, Terms};
use super::{Acks, Dispatch, Permit, Receipt, Replica, State};

/// Whether a batch still has to be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    Write,
    Done,
}

impl Replica {
    /// The first step for a transactional batch. With a permit, ask the producer's coordinator
    /// whether this partition is in the transaction, and only then append. Without one the
    /// transaction is open here, and there is no need to ask.
    pub fn vet(&self, batch: Sequenced) -> Result<Option<Permit>, Refusal> {
        let state = &mut *self.state.lock();
        state.role.leader()?;
        let known = state.check_producer(batch.producer())?;
        let is_open =
            known.is_some_and(|known| known.open.is_some() && known.producer.epoch == batch.epoch);
        Ok((!is_open).then(|| state.gate.permit(batch)))
    }

    /// Whether the batch would pass now, for a coordinator that applies records before it appends.
    pub(crate) fn check_permit(
        &self,
        batch: Sequenced,
        permit: Option<Permit>,
    ) -> Result<(), Refusal> {
        self.state.lock().check_opening(batch, permit)
    }

    /// Ends the producer's transaction here, if this node leads in `epoch`. An operator's marker
    /// comes without a dispatch. A repeat writes nothing, and waits for the commit of the first.
    pub async fn write_marker(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        marker: Marker,
        dispatch: Option<Dispatch>,
    ) -> Result<Receipt, Refusal> {
        let (wall, condition) = (self.services.clock.wall(), Condition::Marker(marker, dispatch));
        let terms = Terms { acks: Acks::All, epoch: Some(epoch), wall, condition };
        self.append(marker.batch(wall), Sample::default(), terms).await
    }

    /// What this leader knows of the producer, if that has a transaction open. It has to be in the
    /// given epoch.
    pub(crate) fn open_transaction_of(
        &self,
        producer: Producer,
    ) -> Result<Option<ProducerState>, Refusal> {
        let state = self.state.lock();
        state.role.leader()?;
        match state.check_producer(producer)?.filter(|known| known.open.is_some()) {
            Some(known) if known.producer != producer => {
                let cause = format!("the open transaction has epoch {}", known.producer.epoch);
                Err(Refusal::new(ErrorCode::InvalidProducerEpoch, cause))
            }
            open => Ok(open),
        }
    }

    /// The producers that this replica remembers, while it has a role.
    pub fn producers(&self) -> Result<Vec<ProducerState>, ErrorCode> {
        let state = self.state.lock();
        state.role.epoch().ok_or(ErrorCode::NotLeaderOrFollower)?;
        Ok(state.log.producers().collect())
    }

    /// How many transactions have records here and no marker, and the oldest of them.
    pub fn open_transactions(&self) -> (usize, Option<Open>) {
        self.state.lock().log.open_transactions()
    }
}

impl State {
    pub(super) fn check_transactional(
        &self,
        header: &Header,
        condition: Condition,
    ) -> Result<Due, Refusal> {
        let unowned = || {
            Refusal::new(ErrorCode::InvalidTxnState, "a transactional batch needs a producer id")
        };
        match condition {
            Condition::Marker(marker, dispatch) => self.check_marker(&marker, dispatch),
            Condition::Mark(_) => Err(unowned()),
            Condition::Permit(permit) => self
                .check_opening(header.producer().ok_or_else(unowned)?, permit)
                .map(|()| Due::Write),
        }
    }

    pub(super) fn note_transactional(&mut self, header: &Header, condition: Condition) {
        match (condition, header.producer()) {
            (Condition::Marker(marker, dispatch), _) => self.gate.note_marker(&marker, dispatch),
            (Condition::Permit(_), Some(batch)) => self.gate.opened(batch.id),
            (Condition::Permit(_), None) | (Condition::Mark(_), _) => {}
        }
    }

    /// A late write would otherwise join the producer's next transaction, or open one that no
    /// coordinator will ever end.
    fn check_opening(&self, batch: Sequenced, permit: Option<Permit>) -> Result<(), Refusal> {
        let known = self.check_producer(batch.producer())?;
        match known.filter(|known| known.open.is_some()) {
            Some(known) if known.producer.epoch == batch.epoch => return Ok(()),
            // Its marker may have gone to a successor that this leader has not heard of yet. So the
            // client has done no wrong, and is to try again.
            Some(_) => {
                let cause = "a transaction of an earlier epoch of this producer is still open here";
                return Err(Refusal::new(ErrorCode::NotEnoughReplicas, cause));
            }
            None => {}
        }
        let expected = self.gate.honour(batch, permit)?;
        if known.is_none() && batch.first_sequence > expected {
            let cause = AppendError::OutOfOrderSequence { expected, found: batch.first_sequence };
            return Err(Refusal::new(ErrorCode::OutOfOrderSequenceNumber, cause.to_string()));
        }
        Ok(())
    }

    fn check_marker(&self, marker: &Marker, dispatch: Option<Dispatch>) -> Result<Due, Refusal> {
        let last = self.log.producer(marker.producer.id).and_then(|known| known.coordinator_epoch);
        if last.is_some_and(|last| marker.coordinator_epoch < last) {
            return Err(ErrorCode::TransactionCoordinatorFenced.into());
        }
        if dispatch.is_some_and(|dispatch| self.gate.has_marked(marker, dispatch)) {
            return Ok(Due::Done);
        }
        self.check_producer(marker.producer).map(|_| Due::Write)
    }

    fn check_producer(&self, producer: Producer) -> Result<Option<ProducerState>, Refusal> {
        match self.log.producer(producer.id) {
            Some(known) if producer.epoch < known.producer.epoch => {
                let (current, found) = (known.producer.epoch, producer.epoch);
                let cause = AppendError::StaleProducerEpoch { current, found };
                Err(Refusal::new(ErrorCode::InvalidProducerEpoch, cause.to_string()))
            }
            known => Ok(known),
        }
    }
}
