//! Clients with one request in flight, which repeat it until they hear an answer.

use std::collections::BTreeMap;

use carril_transactions::{AddPartitions, Dialect, End, Init, Reply, Request};
use carril_wire::batch::Ending;
use carril_wire::{ErrorCode, Producer, ProducerId};
use fastrand::Rng;

use super::partitions::{Partitions, Serial};
use crate::stage::{TIMEOUT, orders};

/// The client's number.
pub type Ticket = usize;

#[derive(Default)]
pub struct Producers {
    /// Those that have not given up.
    clients: BTreeMap<Ticket, Client>,
    started: usize,
    owners: BTreeMap<(ProducerId, i16), Ticket>,
    /// What clients were told, or `Abort` for a transaction that they never tried to commit.
    expected: Vec<Option<Ending>>,
}

struct Client {
    id: String,
    dialect: Dialect,
    producer: Option<Producer>,
    transaction: Option<Serial>,
    request: Option<Request>,
    is_waiting: bool,
    has_lost_answer: bool,
    has_rival: bool,
}

impl Producers {
    pub fn start(&mut self, rng: &mut Rng) {
        let id = rng.u8(..3).to_string();
        let dialect = if rng.bool() { Dialect::V1 } else { Dialect::V2 };
        let mut has_rival = false;
        for rival in self.clients.values_mut().filter(|client| client.id == id) {
            (rival.has_rival, has_rival) = (true, true);
        }
        let (producer, transaction, request, is_waiting, has_lost_answer) = Default::default();
        let client = Client {
            id,
            dialect,
            producer,
            transaction,
            request,
            is_waiting,
            has_lost_answer,
            has_rival,
        };
        self.started += 1;
        self.clients.insert(self.started, client);
    }

    pub fn ask(&mut self, rng: &mut Rng) -> Option<(Ticket, Request)> {
        let ticket = *rng.choice(self.clients.keys())?;
        let client = self.clients.get_mut(&ticket).filter(|client| !client.is_waiting)?;
        let request = client.request.clone().unwrap_or_else(|| client.choose(rng));
        if let (Request::End(End { ending: Ending::Commit, .. }), Some(serial)) =
            (&request, client.transaction)
        {
            self.expected[serial] = None;
        }
        (client.request, client.is_waiting) = (Some(request.clone()), true);
        Some((ticket, request))
    }

    /// `None` is an answer that got lost.
    pub fn hear(&mut self, ticket: Ticket, reply: Option<Reply>, partitions: &mut Partitions) {
        let client = self.clients.get_mut(&ticket).unwrap();
        assert!(std::mem::take(&mut client.is_waiting), "two replies to one request");
        match reply {
            None => client.has_lost_answer = true,
            Some(Reply::Refused(it)) if it.code == ErrorCode::ConcurrentTransactions => {}
            Some(Reply::Refused(it)) => self.refuse(ticket, it.code),
            Some(reply) => self.accept(ticket, reply, partitions),
        }
    }

    pub fn disconnect(&mut self) {
        for client in self.clients.values_mut() {
            client.has_lost_answer |= std::mem::take(&mut client.is_waiting);
        }
    }

    /// Returns how the transactions ended.
    pub fn check(&self, partitions: &Partitions) -> Vec<Ending> {
        assert!(self.clients.values().all(|client| !client.is_waiting), "a request has no reply");
        for (serial, ending) in partitions.endings() {
            assert!(self.expected[*serial].is_none_or(|it| it == *ending), "{serial}: {ending:?}");
        }
        partitions.endings().values().copied().collect()
    }

    fn accept(&mut self, ticket: Ticket, reply: Reply, partitions: &mut Partitions) {
        let client = self.clients.get_mut(&ticket).unwrap();
        client.has_lost_answer = false;
        match (client.request.take().unwrap(), reply) {
            (Request::AddPartitions(call), Reply::AddPartitions(())) => {
                let serial = *client.transaction.get_or_insert_with(|| {
                    self.expected.push(Some(Ending::Abort));
                    self.expected.len() - 1
                });
                partitions.write(call.partitions[0], call.producer, serial);
            }
            (request, Reply::Init(producer) | Reply::End(producer)) => {
                if let (Request::End(end), Some(serial)) = (request, client.transaction.take()) {
                    self.expected[serial] = Some(end.ending);
                }
                client.producer = Some(producer);
                let owner = self.owners.entry((producer.id, producer.epoch)).or_insert(ticket);
                assert_eq!(*owner, ticket, "two clients have one epoch");
            }
            (request, reply) => panic!("{request:?} got {reply:?}"),
        }
    }

    /// Only a rival can make the coordinator forget an outcome whose answer was lost.
    fn refuse(&mut self, ticket: Ticket, code: ErrorCode) {
        assert_eq!(code, ErrorCode::ProducerFenced);
        let mut client = self.clients.remove(&ticket).unwrap();
        let is_unknown = client.has_lost_answer && client.has_rival;
        if let Some(serial) = client.transaction.take().filter(|_| !is_unknown) {
            self.expected[serial] = Some(Ending::Abort);
        }
        if matches!(client.request, Some(Request::Init(_))) {
            return assert!(client.has_rival, "a lone producer was fenced for good");
        }
        client.request = Some(client.init());
        self.clients.insert(ticket, client);
    }
}

impl Client {
    fn choose(&self, rng: &mut Rng) -> Request {
        let Some(producer) = self.producer else { return self.init() };
        let (transactional_id, dialect) = (self.id.clone(), self.dialect);
        let is_open = self.transaction.is_some();
        let ending = match rng.u8(..20) {
            0 => return self.init(),
            1..3 if is_open || dialect == Dialect::V2 => Ending::Abort,
            3..9 if is_open => Ending::Commit,
            _ => {
                let partitions = vec![orders(rng.i32(0..4))];
                return AddPartitions { transactional_id, producer, partitions }.into();
            }
        };
        End { transactional_id, producer, ending, dialect }.into()
    }

    fn init(&self) -> Request {
        Init { transactional_id: self.id.clone(), timeout: TIMEOUT, current: self.producer }.into()
    }
}
