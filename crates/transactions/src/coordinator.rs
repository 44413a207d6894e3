//! Routes requests and deadlines to transactional ids.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use carril_wire::{ErrorCode, Refusal, Timestamp};

use crate::records::{self, BadRecord};
use crate::table::Table;
use crate::transactor::{Context, Stop, Transactor, unknown_producer};
use crate::{
    AddPartitions, Census, Cluster, Config, Init, List, Listing, MAX_ID_BYTES, MAX_OPEN_PARTITIONS,
    MAX_PARTITIONS_PER_TRANSACTION, MAX_WAIT, MAX_WAITING, Outbox, Reply, Request, Verify,
};

/// What the records of one partition of `__transaction_state` come to.
#[derive(Default)]
pub struct Replay(BTreeMap<Arc<str>, Transactor>);

impl Replay {
    /// Applies the next record. Records of unknown types are skipped; a bad one changes nothing.
    /// Topics that `cluster` lacks count as deleted, so it must be at least as new as the election
    /// of this coordinator.
    pub fn apply(
        &mut self,
        key: &[u8],
        value: Option<&[u8]>,
        cluster: &dyn Cluster,
    ) -> Result<(), BadRecord> {
        let Some(id) = records::read_key(key)? else { return Ok(()) };
        let stored = value.map(|value| records::read_value(value, cluster)).transpose()?;
        match (stored, self.0.get_mut(id)) {
            (Some(stored), Some(known)) => *known = stored,
            (Some(stored), None) => _ = self.0.insert(id.into(), stored),
            (None, _) => _ = self.0.remove(id),
        }
        Ok(())
    }
}

/// The transactional ids of one partition of `__transaction_state`.
///
/// Changes take effect at once, so a coordinator whose records could not be appended must be
/// dropped and replayed. Each ticket `T` gets exactly one reply, at once or later.
pub struct Coordinator<T> {
    config: Config,
    table: Table,
    /// By deadline. Refusing these would cost each of a client's transactions a back-off.
    waiting: VecDeque<Asked<T>>,
}

struct Asked<T> {
    ticket: T,
    request: Request,
    until: Timestamp,
}

impl<T> Coordinator<T> {
    /// Takes over, and asks again for the markers of every transaction that is not complete.
    pub fn load(replay: Replay, config: Config, now: Timestamp, out: &mut Outbox<T>) -> Self {
        let mut table = Table::default();
        for (id, mut transactor) in replay.0 {
            // The last coordinator's clock may have been ahead.
            transactor.began = transactor.began.map(|began| began.min(now));
            transactor.updated = transactor.updated.min(now);
            out.decided.extend(transactor.decided(&id));
            table.put(id, transactor);
        }
        Self { config, table, waiting: VecDeque::new() }
    }

    pub fn handle(
        &mut self,
        now: Timestamp,
        ticket: T,
        request: Request,
        cluster: &dyn Cluster,
        out: &mut Outbox<T>,
    ) {
        match self.screen(&request) {
            Ok(()) => {
                self.attempt(now, Asked { ticket, request, until: now + MAX_WAIT }, cluster, out)
            }
            Err(refusal) => out.replies.push((ticket, Reply::Refused(refusal))),
        }
    }

    /// Call it once for each [`Decided`](crate::Decided), when all of its markers are committed.
    pub fn marked(&mut self, now: Timestamp, id: &str, cluster: &dyn Cluster, out: &mut Outbox<T>) {
        self.visit(now, id, cluster, out, Transactor::complete);
        let is_freed = |asked: &Asked<T>| asked.request.transactional_id() == Some(id);
        if self.waiting.iter().any(is_freed) {
            let freed: VecDeque<_>;
            (freed, self.waiting) = self.waiting.drain(..).partition(is_freed);
            freed.into_iter().for_each(|asked| self.attempt(now, asked, cluster, out));
        }
    }

    /// Acts on every deadline up to `now`. Work may be left over: see [`deadline`](Self::deadline).
    pub fn tick(&mut self, now: Timestamp, cluster: &dyn Cluster, out: &mut Outbox<T>) {
        while let Some(asked) = self.waiting.pop_front_if(|asked| asked.until <= now) {
            out.replies.push((asked.ticket, still_ending()));
        }
        let due = |next: Option<(Timestamp, Arc<str>)>| next.filter(|(at, _)| *at <= now);
        while !out.is_full()
            && let Some((_, id)) = due(self.table.next_timeout())
        {
            self.visit(now, &id, cluster, out, |it, cx| it.impose_abort(Some(it.producer), cx));
            out.timed_out.push(id);
        }
        while !out.is_full()
            && let Some((_, id)) = due(self.table.next_expiry(self.config.id_expiration))
        {
            self.table.take(&id);
            out.records.push(records::tombstone(&id));
        }
    }

    /// When to call [`tick`](Self::tick) next, possibly in the past. Any other call may change it.
    pub fn deadline(&self) -> Option<Timestamp> {
        let ids = [self.table.next_timeout(), self.table.next_expiry(self.config.id_expiration)];
        let waiting = self.waiting.front().map(|asked| asked.until);
        ids.into_iter().flatten().map(|(at, _)| at).chain(waiting).min()
    }

    /// Lowered bounds apply to later requests; nothing is evicted.
    pub fn set_config(&mut self, config: Config) {
        self.config = config;
    }

    fn screen(&self, request: &Request) -> Result<(), Refusal> {
        if request.transactional_id().is_some_and(|id| id.is_empty() || id.len() > MAX_ID_BYTES) {
            let cause = format!("a transactional id has 1 to {MAX_ID_BYTES} bytes");
            return Err(Refusal::new(ErrorCode::InvalidRequest, cause));
        }
        let longest = self.config.max_timeout;
        match request {
            Request::Init(Init { timeout, .. }) if timeout.is_zero() || *timeout > longest => {
                let millis = longest.as_millis();
                let cause = format!("transaction.max.timeout.ms allows 1 to {millis} ms");
                Err(Refusal::new(ErrorCode::InvalidTransactionTimeout, cause))
            }
            Request::AddPartitions(AddPartitions { partitions, .. })
            | Request::Verify(Verify { partitions, .. })
                if partitions.len() > MAX_PARTITIONS_PER_TRANSACTION =>
            {
                let cause = format!(
                    "a transaction has at most {MAX_PARTITIONS_PER_TRANSACTION} partitions"
                );
                Err(Refusal::new(ErrorCode::PolicyViolation, cause))
            }
            _ => Ok(()),
        }
    }

    fn attempt(
        &mut self,
        now: Timestamp,
        asked: Asked<T>,
        cluster: &dyn Cluster,
        out: &mut Outbox<T>,
    ) {
        let reply = match self.serve(now, &asked.request, cluster, out) {
            Ok(reply) => reply,
            Err(Stop::Refused(refusal)) => Reply::Refused(refusal),
            Err(Stop::OutOfProducerIds) => Reply::OutOfProducerIds,
            Err(Stop::Wait) if self.waiting.len() >= MAX_WAITING => still_ending(),
            Err(Stop::Wait) => {
                let place = self.waiting.partition_point(|other| other.until <= asked.until);
                return self.waiting.insert(place, asked);
            }
        };
        out.replies.push((asked.ticket, reply));
    }

    fn serve(
        &mut self,
        now: Timestamp,
        request: &Request,
        cluster: &dyn Cluster,
        out: &mut Outbox<T>,
    ) -> Result<Reply, Stop> {
        let id = request.transactional_id().unwrap_or_default();
        let room = MAX_OPEN_PARTITIONS.saturating_sub(self.table.open_partitions());
        let known = self.table.ids().get(id);
        let served = match request {
            Request::Init(call) if known.is_none() => Some(self.found(now, call, cluster, out)),
            Request::Init(call) => {
                self.visit(now, id, cluster, out, |it, cx| it.init(call, cx).map(Reply::Init))
            }
            Request::AddPartitions(call) => self.visit(now, id, cluster, out, |it, cx| {
                it.add(call, room, cx).map(Reply::AddPartitions)
            }),
            Request::End(call) => {
                self.visit(now, id, cluster, out, |it, cx| it.end(call, cx).map(Reply::End))
            }
            Request::Verify(call) => known.map(|it| it.verify(call).map(Reply::Verify)),
            Request::Describe(_) => Some(match known {
                Some(it) => Ok(Reply::Describe(it.describe(cluster))),
                None => Err(Stop::Refused(ErrorCode::TransactionalIdNotFound.into())),
            }),
            Request::List(filter) => Some(Ok(Reply::List(self.list(now, filter)))),
            Request::Count(_) => Some(Ok(Reply::Count(self.count(now)))),
        };
        served.unwrap_or_else(|| Err(unknown_producer()))
    }

    fn found(
        &mut self,
        now: Timestamp,
        call: &Init,
        cluster: &dyn Cluster,
        out: &mut Outbox<T>,
    ) -> Result<Reply, Stop> {
        let limit = self.config.max_ids;
        if self.table.ids().len() >= limit {
            let cause = format!("this coordinator has reached its limit of {limit} ids");
            return Err(Stop::Refused(Refusal::new(ErrorCode::PolicyViolation, cause)));
        }
        let id = call.transactional_id.as_str().into();
        let transactor = Transactor::found(call.timeout, &mut context(now, &id, cluster, out))?;
        let producer = transactor.producer;
        self.table.put(id, transactor);
        Ok(Reply::Init(producer))
    }

    /// Runs a step on an id, if it is known.
    fn visit<A>(
        &mut self,
        now: Timestamp,
        id: &str,
        cluster: &dyn Cluster,
        out: &mut Outbox<T>,
        step: impl FnOnce(&mut Transactor, &mut Context) -> A,
    ) -> Option<A> {
        let (id, mut transactor) = self.table.take(id)?;
        let answer = step(&mut transactor, &mut context(now, &id, cluster, out));
        self.table.put(id, transactor);
        Some(answer)
    }

    fn list(&self, now: Timestamp, filter: &List) -> Vec<Listing> {
        let listing = |(id, it): (&Arc<str>, &Transactor)| {
            let (state, producer) = (it.state(), it.marked_producer().id);
            let is_listed = filter.states.as_ref().is_none_or(|states| states.contains(&state))
                && filter.producers.as_ref().is_none_or(|ids| ids.contains(&producer))
                && filter.longer_than.is_none_or(|least| it.age(now) > Some(least));
            is_listed.then(|| Listing { transactional_id: id.clone(), producer, state })
        };
        self.table.ids().iter().filter_map(listing).collect()
    }

    fn count(&self, now: Timestamp) -> Census {
        let mut census = Census::default();
        for transactor in self.table.ids().values() {
            *census.ids.entry(transactor.state()).or_default() += 1;
            census.oldest = census.oldest.max(transactor.age(now));
        }
        census
    }
}

fn context<'a, T>(
    now: Timestamp,
    id: &'a Arc<str>,
    cluster: &'a dyn Cluster,
    out: &'a mut Outbox<T>,
) -> Context<'a> {
    Context { id, now, cluster, records: &mut out.records, decided: &mut out.decided }
}

fn still_ending() -> Reply {
    let cause = "the markers of the last transaction are still being written";
    Reply::Refused(Refusal::new(ErrorCode::ConcurrentTransactions, cause))
}
