//! Finds a cluster's nodes and a topic's leaders, and keeps connections for use again.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use carril_metadata::Address;
use carril_tls::Connector;
use carril_wire::{Askable, ErrorCode};
use futures_util::future::select_ok;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use tokio::time::{Instant, timeout};

use crate::connection::Connection;
use crate::retry::Retry;
use crate::{Error, Fault, Login, text};

/// For a new connection with its login, and for an answer that needs no disk or other node.
const BRIEF_WAIT: Duration = Duration::from_secs(10);
/// Longer than a quota holds a request back.
pub(crate) const REQUEST_WAIT: Duration = Duration::from_secs(30);
/// How soon a topic's new partitions are noticed.
const LAYOUT_LIFE: Duration = Duration::from_secs(10);
const MAX_IDLE_CONNECTIONS: usize = 64;

#[derive(Clone)]
pub struct Options {
    /// At least one.
    pub bootstrap: Vec<Address>,
    pub tls: Option<Tls>,
    pub login: Option<Login>,
    pub client_id: String,
    /// How long failures that may pass are retried.
    pub patience: Duration,
}

#[derive(Clone)]
pub struct Tls {
    pub connector: Connector,
    /// To expect in each node's certificate, in place of its host.
    pub server_name: Option<String>,
}

/// A clone shares the connections.
#[derive(Clone)]
pub struct Client(Rc<Shared>);

struct Shared {
    options: Options,
    cluster_id: RefCell<Option<String>>,
    nodes: RefCell<BTreeMap<i32, Address>>,
    /// The node that was last asked what any node can tell.
    informant: Cell<Option<Address>>,
    is_shunned: Cell<bool>,
    /// A connection leaves while it is in use, so an abandoned call closes it.
    idle: RefCell<Vec<(Address, Connection)>>,
}

/// Who leads each partition of a topic.
pub(crate) struct Layout {
    pub topic: TopicName,
    /// Never empty.
    leaders: Vec<Option<Leader>>,
    good_until: Instant,
}

#[derive(Clone)]
pub(crate) struct Leader {
    pub address: Address,
    pub epoch: i32,
}

impl Client {
    /// Does not retry: a first failure is most likely a mistake, which should show at once.
    pub async fn connect(options: Options) -> Result<Self, Error> {
        let (cluster_id, nodes, informant, is_shunned, idle) = Default::default();
        let client =
            Self(Rc::new(Shared { options, cluster_id, nodes, informant, is_shunned, idle }));
        let entry = client.reach_any(&client.0.options.bootstrap).await?;
        let advertised = Vec::from_iter(client.0.nodes.borrow().values().cloned());
        if !advertised.is_empty() && !advertised.contains(&entry) {
            client.reach_any(&advertised[..advertised.len().min(MAX_IDLE_CONNECTIONS)]).await?;
        }
        Ok(client)
    }

    pub(crate) fn retry(&self) -> Retry {
        Retry::new(self.clone(), self.0.options.patience)
    }

    /// One attempt.
    pub(crate) async fn call<R: Askable>(
        &self,
        address: &Address,
        request: &R,
        wait: Duration,
    ) -> Result<R::Response, Error> {
        let call = async {
            let mut connection = match self.take_idle(address) {
                Some(connection) => connection,
                None => self.dial(address).await?,
            };
            let reply = within(wait, connection.call(request)).await?;
            self.keep(address, connection);
            Ok(reply)
        };
        call.await.map_err(|fault| self.blame(address, fault))
    }

    /// One attempt, at the same node as last time if it is still there and not shunned.
    pub(crate) async fn call_any<R: Askable>(&self, request: &R) -> Result<R::Response, Error> {
        let (last, is_shunned) = (self.0.informant.take(), self.0.is_shunned.take());
        let (same, others): (Vec<_>, Vec<_>) =
            self.known_addresses().into_iter().partition(|it| Some(it) == last.as_ref());
        let choices = if is_shunned { [others, same] } else { [same, others] };
        let mut found = Err(Error::Nonsense("names no node"));
        for addresses in choices.iter().filter(|it| !it.is_empty()) {
            if found.is_err() {
                found = self.reach_any(addresses).await;
            }
        }
        let address = found?;
        self.0.informant.replace(Some(address.clone()));
        self.call(&address, request, BRIEF_WAIT).await
    }

    /// A node that is cut off from the others would give the same stale answer for ever.
    pub(crate) fn ask_elsewhere(&self) {
        self.0.is_shunned.set(true);
    }

    /// The first look at a topic, at which its absence is final.
    pub(crate) async fn find(&self, topic: &str) -> Result<Layout, Error> {
        let mut retry = self.retry();
        loop {
            match self.layout(&TopicName(text(topic))).await {
                Err(error) if error.is_passing() => retry.after(error).await?,
                outcome => return outcome,
            }
        }
    }

    pub(crate) async fn layout(&self, topic: &TopicName) -> Result<Layout, Error> {
        let found = self.describe([topic.clone()]).await?.pop();
        let found = found.ok_or(Error::Nonsense("lacks the topic that was asked for"))?;
        match ErrorCode::try_from_code(found.error_code) {
            None if !found.partitions.is_empty() => {}
            Some(ErrorCode::UnknownTopicOrPartition | ErrorCode::InvalidTopicException) => {
                return Err(Error::NoTopic(topic.to_string()));
            }
            code => {
                let code = code.unwrap_or(ErrorCode::LeaderNotAvailable);
                return Err(Error::refused(code, "look the topic up"));
            }
        }
        let (nodes, mut leaders) = (self.0.nodes.borrow(), vec![None; found.partitions.len()]);
        for partition in &found.partitions {
            let slot = leaders.get_mut(partition.partition_index as usize);
            let slot = slot.ok_or(Error::Nonsense("has a gap in the topic's partitions"))?;
            let address = nodes.get(&partition.leader_id.0).cloned();
            *slot = address.map(|address| Leader { address, epoch: partition.leader_epoch });
        }
        Ok(Layout { topic: topic.clone(), leaders, good_until: Instant::now() + LAYOUT_LIFE })
    }

    pub(crate) async fn describe(
        &self,
        topics: impl IntoIterator<Item = TopicName>,
    ) -> Result<Vec<MetadataResponseTopic>, Error> {
        let reply = self.call_any(&metadata_request(topics)).await?;
        self.note_nodes(&reply);
        Ok(reply.topics)
    }

    /// Leaves a connection to the first that answers. If none does, tells of the most telling.
    async fn reach_any(&self, addresses: &[Address]) -> Result<Address, Error> {
        if let Some((at, _)) = self.0.idle.borrow().iter().find(|(at, _)| addresses.contains(at)) {
            return Ok(at.clone());
        }
        let telling = RefCell::new(None);
        let attempt = async |address: &Address| {
            let connection = self.dial(address).await.map_err(|fault| {
                let (mut telling, is_mute) = (telling.borrow_mut(), is_mute(&fault));
                if telling.is_none() || !is_mute {
                    *telling = Some(self.blame(address, fault));
                }
            })?;
            self.keep(address, connection);
            Ok::<_, ()>(address.clone())
        };
        let first = select_ok(addresses.iter().map(|address| Box::pin(attempt(address)))).await;
        first.map(|(address, _)| address).map_err(|()| telling.take().expect("each has failed"))
    }

    /// Asks whose node it is, since a wrong address can lead to a sound node of another cluster.
    async fn dial(&self, address: &Address) -> Result<Connection, Fault> {
        let options = &self.0.options;
        let greet = async {
            let mut connection = Connection::open(address, options).await?;
            if let Some(login) = &options.login {
                login.perform(&mut connection).await?;
            }
            Ok((connection.call(&metadata_request([])).await?, connection))
        };
        let (reply, connection) = within(BRIEF_WAIT.min(options.patience), greet).await?;
        if let Some(id) = reply.cluster_id.as_deref()
            && self.0.cluster_id.borrow_mut().get_or_insert_with(|| id.to_owned()) != id
        {
            return Err(Fault::Stranger);
        }
        self.note_nodes(&reply);
        Ok(connection)
    }

    fn note_nodes(&self, reply: &MetadataResponse) {
        let nodes = reply.brokers.iter();
        let nodes = nodes.filter_map(|it| Some((it.node_id.0, address(&it.host, it.port)?)));
        self.0.nodes.replace(nodes.collect());
    }

    fn known_addresses(&self) -> Vec<Address> {
        let (mut known, nodes) = (self.0.options.bootstrap.clone(), self.0.nodes.borrow());
        let others = nodes.values().filter(|node| !self.0.options.bootstrap.contains(node));
        known.extend(others.take(MAX_IDLE_CONNECTIONS).cloned());
        known
    }

    fn take_idle(&self, address: &Address) -> Option<Connection> {
        let mut idle = self.0.idle.borrow_mut();
        let place = idle.iter().rposition(|(at, _)| at == address)?;
        Some(idle.remove(place).1)
    }

    fn keep(&self, address: &Address, connection: Connection) {
        let mut idle = self.0.idle.borrow_mut();
        if idle.len() == MAX_IDLE_CONNECTIONS {
            idle.remove(0);
        }
        idle.push((address.clone(), connection));
    }

    fn blame(&self, address: &Address, fault: Fault) -> Error {
        self.0.idle.borrow_mut().retain(|(at, _)| at != address);
        match self.0.options.bootstrap.contains(address) {
            true => Error::Bootstrap(address.clone(), fault),
            false => Error::Advertised(address.clone(), fault),
        }
    }
}

impl Layout {
    pub fn count(&self) -> i32 {
        self.leaders.len() as i32
    }

    pub fn check(&self, partition: i32) -> Result<i32, Error> {
        let count = self.count();
        (0..count)
            .contains(&partition)
            .then_some(partition)
            .ok_or(Error::NoPartition { partition, count })
    }

    pub fn leader(&self, partition: i32) -> Result<&Leader, Error> {
        let leader = self.leaders.get(partition as usize).and_then(Option::as_ref);
        leader.ok_or(Error::refused(ErrorCode::LeaderNotAvailable, "find a partition's leader"))
    }

    pub fn distrust(&mut self) {
        self.good_until = Instant::now();
    }

    /// Asks again if it is old or distrusted.
    pub async fn refresh(&mut self, client: &Client) -> Result<(), Error> {
        if Instant::now() >= self.good_until {
            *self = client.layout(&self.topic).await?;
        }
        Ok(())
    }
}

pub(crate) fn address(host: &str, port: i32) -> Option<Address> {
    const MAX_HOST_BYTES: usize = 255;
    let port = port.try_into().ok().filter(|_| host.len() <= MAX_HOST_BYTES)?;
    Some(Address { host: host.to_owned(), port })
}

fn is_mute(fault: &Fault) -> bool {
    matches!(fault, Fault::Unreachable(_) | Fault::Silent(_))
}

fn metadata_request(topics: impl IntoIterator<Item = TopicName>) -> MetadataRequest {
    let topics = topics.into_iter().map(|it| MetadataRequestTopic::default().with_name(Some(it)));
    let request = MetadataRequest::default().with_topics(Some(topics.collect()));
    request.with_allow_auto_topic_creation(false)
}

async fn within<T>(
    wait: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    timeout(wait, work).await.unwrap_or(Err(Fault::Silent(wait)))
}
