//! A coordinator with a clock, topics and a log, standing in for the broker.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::time::Duration;

use carril_groups::*;
use carril_wire::{ErrorCode, Timestamp, TopicId};

use crate::log::{Entry, compacted};

/// Every topic starts with `PARTITIONS` partitions.
pub const PARTITIONS: i32 = 12;
pub const TIMINGS: Timings = Timings {
    session_timeout: Duration::from_secs(45),
    heartbeat_interval: Duration::from_secs(5),
};

/// The topics, and which user may not describe which.
#[derive(Clone, Default)]
pub struct Catalog(BTreeMap<String, (TopicId, i32)>, &'static [(&'static str, &'static str)]);

impl Metadata for Catalog {
    fn find(&self, name: &str) -> Option<(TopicId, i32)> {
        self.0.get(name).copied()
    }

    fn name_of(&self, topic: TopicId) -> Option<&str> {
        self.0.iter().find(|(_, (id, _))| *id == topic).map(|(name, _)| name.as_str())
    }

    fn topic_names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.0.keys().map(String::as_str))
    }

    fn timings(&self, _: &str) -> Timings {
        TIMINGS
    }

    fn sight(&self, viewer: &Viewer) -> Sight<'_> {
        let user = viewer.user.clone();
        Box::new(move |topic| !self.1.iter().any(|each| *each == (&user, topic)))
    }
}

/// A call that was sent.
pub struct Sent<C>(Ticket, PhantomData<C>);

pub struct Stage {
    pub now: Timestamp,
    pub log: Vec<Entry>,
    pub largest_batch: usize,
    /// Why each rebalance began, and with how many members it ended.
    pub rebalances: Vec<(Cause, Option<usize>)>,
    rebalancing: BTreeMap<String, usize>,
    pub coordinator: Coordinator,
    config: Config,
    pub topics: Catalog,
    rng: fastrand::Rng,
    unanswered: BTreeSet<Ticket>,
    replies: BTreeMap<Ticket, Reply>,
    tickets: u64,
}

impl Stage {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(configure: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        configure(&mut config);
        let mut stage = Self::bare(config, Timestamp(1_000_000));
        stage.create_topic("orders");
        stage.create_topic("refunds");
        stage.fail_over();
        stage
    }

    fn bare(config: Config, now: Timestamp) -> Self {
        let mut rng = fastrand::Rng::with_seed(now.0.unsigned_abs());
        Self {
            now,
            log: Vec::new(),
            largest_batch: 0,
            rebalances: Vec::new(),
            rebalancing: BTreeMap::new(),
            coordinator: Coordinator::new(config.clone(), rng.fork()),
            config,
            topics: Catalog::default(),
            rng,
            unanswered: BTreeSet::new(),
            replies: BTreeMap::new(),
            tickets: 0,
        }
    }

    pub fn configure(&mut self, configure: impl FnOnce(&mut Config)) {
        configure(&mut self.config);
        self.coordinator.set_config(self.config.clone());
    }

    /// Creates or re-creates a topic, without telling the coordinator.
    pub fn create_topic(&mut self, name: &str) {
        self.topics.0.insert(name.to_owned(), (TopicId::random(&mut self.rng), PARTITIONS));
    }

    /// Creates or grows a topic.
    pub fn provide(&mut self, name: &str, partitions: i32) {
        let fresh = (TopicId::random(&mut self.rng), 0);
        self.topics.0.entry(name.to_owned()).or_insert(fresh).1 = partitions;
        self.coordinator.partitions_added();
    }

    /// Replaces the pairs of a user and a topic that it may not describe.
    pub fn hide(&mut self, hidden: &'static [(&'static str, &'static str)]) {
        self.topics.1 = hidden;
        self.coordinator.acls_changed();
    }

    pub fn delete_topic(&mut self, name: &str) {
        self.topics.0.remove(name);
        self.step(|coordinator, _, topics, out| coordinator.topics_changed(topics, out));
    }

    /// Replaces the coordinator with one that has only the log.
    pub fn fail_over(&mut self) {
        for ticket in std::mem::take(&mut self.unanswered) {
            self.replies.insert(ticket, Reply::Refused(ErrorCode::NotCoordinator.into()));
        }
        self.rebalancing.clear();
        self.coordinator = Coordinator::new(self.config.clone(), self.rng.fork());
        self.log.iter().for_each(|entry| entry.replay(&mut self.coordinator));
        self.step(|coordinator, now, topics, out| coordinator.loaded(now, topics, out));
    }

    /// Another coordinator, loaded from a compacted copy of the log.
    pub fn replica(&self) -> Self {
        let log = compacted(&self.log);
        let bare = Self::bare(self.config.clone(), self.now);
        let mut replica = Self { log, topics: self.topics.clone(), ..bare };
        replica.fail_over();
        replica
    }

    pub fn wait(&mut self, span: Duration) {
        let until = self.now + span;
        while let Some(at) = self.coordinator.deadline().filter(|at| *at <= until) {
            self.now = self.now.max(at);
            self.step(|coordinator, now, topics, out| coordinator.tick(now, topics, out));
        }
        self.now = until;
    }

    pub fn send<C: Call>(&mut self, call: C) -> Sent<C> {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        self.unanswered.insert(ticket);
        let (request, mut out) = (call.into(), Outbox::default());
        let producer = if let Request::TxnCommit(it) = &request { Some(it.producer) } else { None };
        if let Request::EndTransaction(end) = request {
            self.log.push(Entry::Marker(end));
        }
        self.coordinator.handle(self.now, ticket, request, &self.topics, &mut out);
        match producer {
            Some(producer) => self.carry_out(out, |record| Entry::Pending(producer, record)),
            None => self.carry_out(out, Entry::Plain),
        }
        Sent(ticket, PhantomData)
    }

    pub fn is_parked<C>(&self, sent: &Sent<C>) -> bool {
        self.unanswered.contains(&sent.0)
    }

    pub fn parked(&self) -> usize {
        self.unanswered.len()
    }

    #[track_caller]
    pub fn answer<C: Call>(&mut self, sent: Sent<C>) -> Result<C::Answer, ErrorCode> {
        let reply = self.replies.remove(&sent.0).expect("the call is still parked");
        C::answer(reply).map_err(|refusal| refusal.code)
    }

    /// Sends a call that must be answered at once.
    #[track_caller]
    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Answer, ErrorCode> {
        let sent = self.send(call);
        self.answer(sent)
    }

    fn step(&mut self, step: impl FnOnce(&mut Coordinator, Timestamp, &Catalog, &mut Outbox)) {
        let mut out = Outbox::default();
        step(&mut self.coordinator, self.now, &self.topics, &mut out);
        self.carry_out(out, Entry::Plain);
    }

    fn carry_out(&mut self, out: Outbox, entry: impl Fn(Record) -> Entry) {
        self.largest_batch = self.largest_batch.max(out.records.len());
        self.log.extend(out.records.into_iter().map(entry));
        for (group, event) in out.rebalances {
            match (event, self.rebalancing.remove(&group)) {
                (Rebalancing::Began(trigger), None) => {
                    self.rebalancing.insert(group, self.rebalances.len());
                    self.rebalances.push((trigger.cause, None));
                }
                (Rebalancing::Ended { members }, Some(at)) => self.rebalances[at].1 = Some(members),
                (event, _) => panic!("{event:?} is out of turn for {group}"),
            }
        }
        for (ticket, reply) in out.replies {
            assert!(self.unanswered.remove(&ticket), "{ticket:?} was answered twice");
            self.replies.insert(ticket, reply);
        }
    }
}
