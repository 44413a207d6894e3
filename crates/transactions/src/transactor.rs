//! One transactional id: its producer, and the state of its transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use carril_wire::batch::Ending;
use carril_wire::{ErrorCode, PartitionId, Producer, Refusal, Timestamp};

use crate::{
    AddPartitions, Cluster, Decided, Description, Dialect, End, Init,
    MAX_PARTITIONS_PER_TRANSACTION, Record, State, Verify, records,
};

/// No client is given this epoch, so that one more bump is always possible.
const FINAL_EPOCH: i16 = i16::MAX;

pub type Partitions = BTreeSet<PartitionId>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transactor {
    pub producer: Producer,
    /// What the same client was before the last bump, until it shows that it has heard of that.
    /// `None` too after a bump that was meant to fence it.
    pub previous: Option<Producer>,
    pub phase: Phase,
    pub timeout: Duration,
    pub began: Option<Timestamp>,
    pub updated: Timestamp,
}

/// ```text
/// Empty, Complete -> Ongoing      partitions are added
/// Ongoing         -> Preparing    the client ends it, it times out, or a producer starts
/// Preparing       -> Complete     every marker is committed
/// Complete        -> Empty        a producer starts
/// Empty, Complete -> Complete     a transaction without partitions is aborted
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Empty,
    Ongoing(Partitions),
    Preparing(Outcome, Partitions),
    Complete(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// As the client asked.
    Asked(Ending, Dialect),
    /// Aborted by the coordinator.
    Imposed,
}

/// Why a request has no answer yet, or will have none.
pub enum Stop {
    Refused(Refusal),
    /// It can be served once the markers of the last transaction are written.
    Wait,
    OutOfProducerIds,
}

/// What a step may use, and where its effects go.
pub struct Context<'a> {
    pub id: &'a Arc<str>,
    pub now: Timestamp,
    pub cluster: &'a dyn Cluster,
    pub records: &'a mut Vec<Record>,
    pub decided: &'a mut Vec<Decided>,
}

impl Transactor {
    pub fn found(timeout: Duration, cx: &mut Context) -> Result<Self, Stop> {
        let (producer, phase) = (fresh_producer(cx)?, Phase::Empty);
        let mut founded =
            Self { producer, previous: None, phase, timeout, began: None, updated: cx.now };
        founded.store(cx);
        Ok(founded)
    }

    pub fn init(&mut self, call: &Init, cx: &mut Context) -> Result<Producer, Stop> {
        let is_known = |current| current == self.producer || Some(current) == self.previous;
        if !call.current.is_none_or(is_known) {
            return Err(fenced());
        }
        self.impose_abort(call.current, cx);
        self.check_settled()?;
        let is_bumped = call.current.is_some() && call.current == self.previous;
        if !is_bumped || self.producer.epoch == FINAL_EPOCH {
            (self.producer, self.previous) = (self.successor(cx)?, call.current);
        }
        (self.phase, self.timeout, self.began) = (Phase::Empty, call.timeout, None);
        self.store(cx);
        Ok(self.producer)
    }

    /// `room` is the number of partitions that the coordinator can still take.
    pub fn add(&mut self, call: &AddPartitions, room: usize, cx: &mut Context) -> Result<(), Stop> {
        self.check_producer(call.producer)?;
        self.check_settled()?;
        let mut new: Partitions =
            call.partitions.iter().copied().filter(|id| !self.includes(id)).collect();
        check_new(&new, room.min(MAX_PARTITIONS_PER_TRANSACTION.saturating_sub(self.size())), cx)?;
        match &mut self.phase {
            Phase::Ongoing(_) if new.is_empty() => return Ok(()),
            Phase::Ongoing(partitions) => partitions.append(&mut new),
            phase => {
                (*phase, self.began, self.previous) = (Phase::Ongoing(new), Some(cx.now), None)
            }
        }
        self.store(cx);
        Ok(())
    }

    pub fn verify(&self, call: &Verify) -> Result<Vec<bool>, Stop> {
        self.check_producer(call.producer)?;
        self.check_settled()?;
        Ok(call.partitions.iter().map(|id| self.includes(id)).collect())
    }

    pub fn end(&mut self, call: &End, cx: &mut Context) -> Result<Producer, Stop> {
        if call.dialect == Dialect::V2 && self.previous == Some(call.producer) {
            return self.repeat_outcome(call.ending);
        }
        self.check_producer(call.producer)?;
        let outcome = Outcome::Asked(call.ending, call.dialect);
        match (&self.phase, call.dialect) {
            (Phase::Ongoing(_), Dialect::V1) => self.decide(outcome, cx),
            (Phase::Empty, Dialect::V1) => return Err(nothing_open()),
            (_, Dialect::V1) => return self.repeat_outcome(call.ending),
            (Phase::Preparing(..), Dialect::V2) => return Err(Stop::Wait),
            (Phase::Empty | Phase::Complete(_), Dialect::V2) if call.ending == Ending::Commit => {
                return Err(nothing_open());
            }
            (_, Dialect::V2) => {
                (self.producer, self.previous) = (self.successor(cx)?, Some(call.producer));
                self.decide(outcome, cx);
            }
        }
        Ok(self.producer)
    }

    /// Aborts the ongoing transaction, if there is one. The bump is in the same record, so that the
    /// producer can never commit what is left of it. Only `survivor` may ask for the new epoch.
    pub fn impose_abort(&mut self, survivor: Option<Producer>, cx: &mut Context) {
        if matches!(self.phase, Phase::Ongoing(_)) {
            self.producer.epoch = self.producer.epoch.saturating_add(1);
            self.previous = survivor;
            self.decide(Outcome::Imposed, cx);
        }
    }

    /// Notes that every marker is committed.
    pub fn complete(&mut self, cx: &mut Context) {
        if let Phase::Preparing(outcome, _) = self.phase {
            self.phase = Phase::Complete(outcome);
            self.store(cx);
        }
    }

    /// The markers that are still to be written.
    pub fn decided(&self, id: &Arc<str>) -> Option<Decided> {
        let Phase::Preparing(outcome, partitions) = &self.phase else { return None };
        Some(Decided {
            transactional_id: id.clone(),
            producer: self.marked_producer(),
            ending: outcome.ending(),
            is_bumped: outcome.is_bumped(),
            partitions: partitions.iter().copied().collect(),
        })
    }

    /// A transaction that used up its producer id is still marked with that one.
    pub fn marked_producer(&self) -> Producer {
        match (&self.phase, self.previous) {
            (Phase::Preparing(..), Some(Producer { id, .. })) if id != self.producer.id => {
                Producer { id, epoch: FINAL_EPOCH }
            }
            _ => self.producer,
        }
    }

    pub fn state(&self) -> State {
        let is_commit = |outcome: &Outcome| outcome.ending() == Ending::Commit;
        match &self.phase {
            Phase::Empty => State::Empty,
            Phase::Ongoing(_) => State::Ongoing,
            Phase::Preparing(outcome, _) if is_commit(outcome) => State::PrepareCommit,
            Phase::Preparing(..) => State::PrepareAbort,
            Phase::Complete(outcome) if is_commit(outcome) => State::CompleteCommit,
            Phase::Complete(_) => State::CompleteAbort,
        }
    }

    pub fn describe(&self, cluster: &dyn Cluster) -> Description {
        let named = self.by_topic(cluster).into_iter();
        Description {
            state: self.state(),
            producer: self.marked_producer(),
            timeout: self.timeout,
            began: self.began,
            partitions: named.map(|(name, indexes)| (name.to_owned(), indexes)).collect(),
        }
    }

    /// The open transaction's partitions, but for those of topics that have been deleted.
    pub fn by_topic<'a>(&self, cluster: &'a dyn Cluster) -> BTreeMap<&'a str, Vec<i32>> {
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for id in self.partitions().into_iter().flatten() {
            if let Some(name) = cluster.topic_name(id.topic) {
                topics.entry(name).or_default().push(id.index);
            }
        }
        topics
    }

    /// For how long its transaction has been open.
    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        self.began.filter(|_| self.state().is_open()).map(|began| now - began)
    }

    pub fn size(&self) -> usize {
        self.partitions().map_or(0, Partitions::len)
    }

    fn partitions(&self) -> Option<&Partitions> {
        match &self.phase {
            Phase::Ongoing(partitions) | Phase::Preparing(_, partitions) => Some(partitions),
            Phase::Empty | Phase::Complete(_) => None,
        }
    }

    fn includes(&self, id: &PartitionId) -> bool {
        self.partitions().is_some_and(|partitions| partitions.contains(id))
    }

    fn check_producer(&self, producer: Producer) -> Result<(), Stop> {
        if producer.id != self.producer.id {
            return Err(unknown_producer());
        }
        let is_current = producer.epoch == self.producer.epoch && producer.epoch != FINAL_EPOCH;
        if is_current { Ok(()) } else { Err(fenced()) }
    }

    fn check_settled(&self) -> Result<(), Stop> {
        if matches!(self.phase, Phase::Preparing(..)) { Err(Stop::Wait) } else { Ok(()) }
    }

    /// For a client that asks to end a transaction that has ended.
    fn repeat_outcome(&self, asked: Ending) -> Result<Producer, Stop> {
        let (Phase::Preparing(outcome, _) | Phase::Complete(outcome)) = self.phase else {
            return Err(fenced());
        };
        match outcome {
            _ if outcome.ending() == asked && self.producer.epoch != FINAL_EPOCH => {
                Ok(self.producer)
            }
            Outcome::Imposed => Err(fenced()),
            Outcome::Asked(..) => {
                Err(refused(ErrorCode::InvalidTxnState, "the transaction has ended the other way"))
            }
        }
    }

    fn successor(&self, cx: &Context) -> Result<Producer, Stop> {
        match self.producer.epoch.saturating_add(1) {
            FINAL_EPOCH => fresh_producer(cx),
            epoch => Ok(Producer { epoch, ..self.producer }),
        }
    }

    fn decide(&mut self, outcome: Outcome, cx: &mut Context) {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Empty) {
            Phase::Ongoing(partitions) if !partitions.is_empty() => {
                Phase::Preparing(outcome, partitions)
            }
            _ => Phase::Complete(outcome),
        };
        self.store(cx);
        cx.decided.extend(self.decided(cx.id));
    }

    /// A batch is committed whole, so of two records in a row for one id the second is enough.
    fn store(&mut self, cx: &mut Context) {
        self.updated = cx.now;
        let record = records::write(cx.id, self, cx.cluster);
        cx.records.pop_if(|last| last.key == record.key);
        cx.records.push(record);
    }
}

impl Outcome {
    pub fn ending(self) -> Ending {
        match self {
            Self::Asked(ending, _) => ending,
            Self::Imposed => Ending::Abort,
        }
    }

    pub fn is_bumped(self) -> bool {
        !matches!(self, Self::Asked(_, Dialect::V1))
    }
}

/// A topic that is unknown here would be left out of the record, and never get its marker.
fn check_new(new: &Partitions, room: usize, cx: &Context) -> Result<(), Stop> {
    if new.iter().any(|id| cx.cluster.topic_name(id.topic).is_none()) {
        return Err(Stop::Refused(ErrorCode::UnknownTopicOrPartition.into()));
    }
    if new.len() > room {
        let cause = format!("the transaction has room for {room} more partitions");
        return Err(Stop::Refused(Refusal::new(ErrorCode::PolicyViolation, cause)));
    }
    Ok(())
}

fn fresh_producer(cx: &Context) -> Result<Producer, Stop> {
    let id = cx.cluster.fresh_producer_id().ok_or(Stop::OutOfProducerIds)?;
    Ok(Producer { id, epoch: 0 })
}

pub fn unknown_producer() -> Stop {
    refused(ErrorCode::InvalidProducerIdMapping, "the transactional id does not have this producer")
}

fn fenced() -> Stop {
    refused(ErrorCode::ProducerFenced, "a newer producer has this id, or the transaction timed out")
}

fn nothing_open() -> Stop {
    refused(ErrorCode::InvalidTxnState, "no transaction is open")
}

fn refused(code: ErrorCode, cause: &'static str) -> Stop {
    Stop::Refused(Refusal::new(code, cause))
}
