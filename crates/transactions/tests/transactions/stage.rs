//! One coordinator with a log that commits at once, and a cluster of two topics.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use carril_transactions::*;
use carril_wire::batch::Ending;
use carril_wire::{ErrorCode, PartitionId, Producer, ProducerId, Timestamp, TopicId};

pub const ID: &str = "till";
pub const TIMEOUT: Duration = Duration::from_secs(10);
pub const CONFIG: Config = Config {
    max_timeout: Duration::from_secs(60),
    id_expiration: Duration::from_secs(3600),
    max_ids: 100,
};

pub struct Topics {
    pub names: BTreeMap<TopicId, &'static str>,
    /// `None` while no producer id is at hand.
    pub next_id: Cell<Option<i64>>,
}

impl Default for Topics {
    fn default() -> Self {
        let names = [(topic(0), "orders"), (topic(1), "stock")].into();
        Self { names, next_id: Cell::new(Some(0)) }
    }
}

impl Cluster for Topics {
    fn topic_id(&self, name: &str) -> Option<TopicId> {
        self.names.iter().find(|(_, known)| **known == name).map(|(id, _)| *id)
    }

    fn topic_name(&self, topic: TopicId) -> Option<&str> {
        self.names.get(&topic).copied()
    }

    fn fresh_producer_id(&self) -> Option<ProducerId> {
        self.next_id.replace(self.next_id.get().map(|id| id + 1)).map(ProducerId)
    }
}

pub fn topic(number: u64) -> TopicId {
    TopicId::random(&mut fastrand::Rng::with_seed(number))
}

pub fn orders(index: i32) -> PartitionId {
    PartitionId { topic: topic(0), index }
}

pub fn bumped(producer: Producer) -> Producer {
    Producer { epoch: producer.epoch + 1, ..producer }
}

pub fn init(current: Option<Producer>) -> Init {
    Init { transactional_id: ID.into(), timeout: TIMEOUT, current }
}

pub fn add(producer: Producer, partitions: &[PartitionId]) -> AddPartitions {
    AddPartitions { transactional_id: ID.into(), producer, partitions: partitions.into() }
}

pub fn verify(producer: Producer, partitions: &[PartitionId]) -> Verify {
    Verify { transactional_id: ID.into(), producer, partitions: partitions.into() }
}

pub fn commit(producer: Producer, dialect: Dialect) -> End {
    End { transactional_id: ID.into(), producer, ending: Ending::Commit, dialect }
}

pub fn abort(producer: Producer, dialect: Dialect) -> End {
    End { ending: Ending::Abort, ..commit(producer, dialect) }
}

pub fn replay<'a>(log: impl IntoIterator<Item = &'a Record>, topics: &Topics) -> Replay {
    let mut replay = Replay::default();
    for Record { key, value } in log {
        replay.apply(key, value.as_deref(), topics).unwrap();
    }
    replay
}

pub struct Stage {
    pub core: Coordinator<u32>,
    pub topics: Topics,
    pub now: Timestamp,
    pub log: Vec<Record>,
    /// The transactions whose markers have been asked for, and are not written yet.
    pub decided: Vec<Decided>,
    replies: BTreeMap<u32, Reply>,
    tickets: u32,
}

impl Stage {
    pub fn new() -> Self {
        let now = Timestamp(1000);
        let core = Coordinator::load(Replay::default(), CONFIG, now, &mut Outbox::default());
        let (topics, log, decided, replies, tickets) = Default::default();
        Self { core, topics, now, log, decided, replies, tickets }
    }

    /// A producer whose transaction is open in the first partition of `orders`.
    pub fn with_transaction() -> (Self, Producer) {
        let mut stage = Self::new();
        let producer = stage.call(init(None)).unwrap();
        stage.call(add(producer, &[orders(0)])).unwrap();
        (stage, producer)
    }

    #[track_caller]
    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Answer, ErrorCode> {
        let ticket = self.send(call);
        self.answer::<C>(ticket).expect("the request waits")
    }

    pub fn send(&mut self, call: impl Call) -> u32 {
        self.tickets += 1;
        let (now, ticket) = (self.now, self.tickets);
        self.step(|core, topics, out| core.handle(now, ticket, call.into(), topics, out));
        ticket
    }

    pub fn answer<C: Call>(&mut self, ticket: u32) -> Option<Result<C::Answer, ErrorCode>> {
        Some(C::answer(self.replies.remove(&ticket)?).map_err(|refusal| refusal.code))
    }

    pub fn describe(&mut self) -> Result<Description, ErrorCode> {
        self.call(Describe { transactional_id: ID.into() })
    }

    pub fn state(&mut self) -> State {
        self.describe().unwrap().state
    }

    pub fn write_markers(&mut self) {
        for Decided { transactional_id, .. } in std::mem::take(&mut self.decided) {
            let now = self.now;
            self.step(|core, topics, out| core.marked(now, &transactional_id, topics, out));
        }
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
        let now = self.now;
        while self.core.deadline().is_some_and(|deadline| deadline <= now) {
            self.step(|core, topics, out| core.tick(now, topics, out));
        }
    }

    pub fn fail_over(&mut self) {
        self.decided.clear();
        let (replay, now) = (replay(&self.log, &self.topics), self.now);
        self.step(|core, _, out| *core = Coordinator::load(replay, CONFIG, now, out));
    }

    fn step(&mut self, step: impl FnOnce(&mut Coordinator<u32>, &Topics, &mut Outbox<u32>)) {
        let mut out = Outbox::default();
        step(&mut self.core, &self.topics, &mut out);
        self.log.extend(out.records);
        self.decided.extend(out.decided);
        self.replies.extend(out.replies);
    }
}
