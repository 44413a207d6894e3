//! A broker with its site on a loopback port, and a client for it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Broker, ClientStats, Environment, Network, Stream};
use carril_controller::CreateTopic;
use carril_disk::MemoryDisk;
use carril_groups::{Commit, Identity, Position};
use carril_http::Site;
use carril_metadata::settings::Startup;
use carril_metadata::{Address, Listener};
use carril_wire::{Offset, Timestamp, TopicId};
use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Node {
    pub broker: Arc<Broker>,
    pub address: SocketAddr,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

struct NoPeers;

impl Network for NoPeers {
    fn connect(&self, _: Address) -> BoxFuture<'static, io::Result<Box<dyn Stream>>> {
        Box::pin(async { Err(io::ErrorKind::ConnectionRefused.into()) })
    }
}

impl Node {
    pub async fn ready() -> Self {
        let node = Self::start(&[], ClientStats::default()).await;
        node.broker.ready().await;
        node
    }

    /// One of two voters, of which the other never starts.
    pub async fn without_quorum() -> Self {
        let voters = ("controller.quorum.voters", "1@one.test:1,2@two.test:1");
        Self::start(&[voters], ClientStats::default()).await
    }

    pub async fn start(settings: &[(&str, &str)], clients: ClientStats) -> Self {
        let settings =
            [("log.dirs", "/"), ("offsets.topic.num.partitions", "1")].iter().chain(settings);
        let settings = settings.map(|(name, value)| (name.to_string(), value.to_string()));
        let startup = Startup::new(settings.collect()).unwrap();
        let kafka = Listener { name: "PLAINTEXT".into(), address: "one.test:2".parse().unwrap() };
        let peer = "one.test:1".parse().ok();
        let broker = Broker::start(startup, vec![kafka], peer, environment()).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(
            Site::new(broker.clone(), Arc::new(move || clients.clone())).serve(listener, None),
        );
        Self { broker, address }
    }

    pub async fn create_topic(&self, name: &str, partitions: i32) -> TopicId {
        let topic = CreateTopic { partitions: Some(partitions), ..CreateTopic::named(name) };
        self.broker.admin(topic, PATIENCE).await.unwrap().id
    }

    pub async fn commit(
        &self,
        group: &str,
        topic: &str,
        offsets: impl Iterator<Item = (i32, i64)>,
    ) {
        let at = |n| Position { offset: Offset(n), leader_epoch: None, metadata: String::new() };
        let offsets = offsets.map(|(index, offset)| (index, at(offset))).collect();
        let commit = Commit {
            group_id: group.to_owned(),
            member: Identity::default(),
            generation: -1,
            dialect: Default::default(),
            retention: None,
            offsets: [(topic.to_owned(), offsets)].into(),
        };
        self.broker.find_coordinator(group).await.unwrap();
        eventually(async || self.broker.group(commit.clone()).await.is_ok()).await;
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.ask(&format!("GET {path} HTTP/1.0\r\n\r\n")).await
    }

    pub async fn post(&self, path: &str, headers: &[&str], body: &str) -> Reply {
        let (headers, length) = (headers.join("\r\n"), body.len());
        let head = format!("POST {path} HTTP/1.0\r\n{headers}\r\nContent-Length: {length}");
        self.ask(&format!("{head}\r\n\r\n{body}")).await
    }

    pub async fn ask(&self, request: &str) -> Reply {
        let text = read_to_close(self.send(request).await).await;
        let (head, body) = text.split_once("\r\n\r\n").expect("a whole reply");
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub async fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }
}

impl Reply {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The status and the code, as in `404 not_found`.
    pub fn error(&self) -> String {
        let error = &self.json()["error"];
        assert!(!error["message"].as_str().unwrap().is_empty());
        format!("{} {}", self.status, error["code"].as_str().unwrap())
    }
}

/// A server that closes without reading everything resets the connection after its reply.
pub async fn read_to_close(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    _ = stream.read_to_end(&mut bytes).await;
    String::from_utf8(bytes).unwrap()
}

pub async fn eventually(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, wait).await.expect("the condition never held");
}

fn environment() -> Environment {
    let disk = Arc::new(MemoryDisk::new(1));
    Environment {
        quorum_disk: disk.clone(),
        disk,
        network: Arc::new(NoPeers),
        wall_clock: Box::new(|| Timestamp(1000)),
        seed: 1,
        control: Handle::current(),
        data: vec![Handle::current()],
        catch_up: vec![Handle::current()],
        open_files: 1024,
    }
}
