//! The `health` and `voter` commands, against real nodes on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const ANY_PORT: &str = "127.0.0.1:0";

struct Node {
    process: Child,
    /// The log line that names the node's addresses.
    listening: Value,
    _data: TempDir,
}

impl Node {
    fn start(flags: &[&str]) -> Self {
        let data = tempfile::tempdir().unwrap();
        let mut command = carril(&["serve", "--log-format", "json", "--listen", ANY_PORT]);
        command.args(["--http", ANY_PORT, "--peer-listen", ANY_PORT]).args(flags);
        command.arg("--data-dir").arg(data.path()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
        let line = log.find(|line| line.contains(r#""listening""#)).expect("the node has ended");
        std::thread::spawn(move || log.count());
        Self { process, listening: serde_json::from_str(&line).unwrap(), _data: data }
    }

    fn ready(flags: &[&str]) -> Self {
        let (node, began) = (Self::start(flags), Instant::now());
        while !node.ask(&["health"]).status.success() {
            assert!(began.elapsed() < Duration::from_secs(30), "the node never got ready");
        }
        node
    }

    fn learner(&self, id: &str) -> Self {
        Self::ready(&["--node-id", id, "--voters", &format!("1@{}", self.address("peer"))])
    }

    fn address(&self, port: &str) -> &str {
        self.listening[port].as_str().unwrap()
    }

    fn ask(&self, args: &[&str]) -> Output {
        carril(args).args(["--http", self.address("http")]).output().unwrap()
    }

    fn voters(&self) -> Vec<Value> {
        let quorum = parsed(self.ask(&["voter", "list", "--json"]));
        quorum["voters"].as_array().unwrap().iter().map(|voter| voter["node_id"].clone()).collect()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn carril(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_carril"));
    command.env_clear().args(args);
    command
}

fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn parsed(output: Output) -> Value {
    serde_json::from_str(&printed(output)).unwrap()
}

fn assert_fails(output: Output, advice: &str) {
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), complaint.lines().count()), (Some(1), 1), "{complaint}");
    assert!(complaint.contains(advice), "{complaint}");
}

#[test]
fn voters_are_listed_added_replaced_and_removed() {
    let first = Node::ready(&[]);
    let (second, _third) = (first.learner("2"), first.learner("3"));
    assert_eq!(printed(second.ask(&["voter", "add", "2"])), "node 2 is now a voter\n");
    let table = printed(second.ask(&["voter", "list"]));
    let starts: Vec<_> = table.lines().map(|line| &line[..15]).collect();
    assert_eq!(
        starts,
        ["NODE  ROLE     ", "1     leader   ", "2     voter    ", "3     learner  "]
    );
    let replaced = parsed(first.ask(&["voter", "replace", "2", "3", "--json"]));
    assert_eq!(replaced, json!({"add": 3, "remove": 2}));
    assert_eq!(first.voters(), [1, 3]);
    printed(first.ask(&["voter", "remove", "3"]));
    assert_eq!(first.voters(), [1]);
    assert_fails(first.ask(&["voter", "remove", "3"]), "not a voter; see `carril voter list`");
}

#[test]
fn health_finds_a_wildcard_node_by_its_variable_and_ignores_proxies() {
    let node = Node::ready(&[]);
    for wildcard in ["0.0.0.0", ""] {
        let mut health = carril(&["health", "--json"]);
        health.env("CARRIL_HTTP", node.address("http").replace("127.0.0.1", wildcard));
        health.env("http_proxy", format!("http://{}", node.address("kafka")));
        assert_eq!(parsed(health.output().unwrap()), json!({"ready": true, "reason": null}));
    }
}

#[test]
fn health_fails_with_the_nodes_reason() {
    let silent = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let voters = format!("2@{}", silent.local_addr().unwrap());
    assert_fails(Node::start(&["--voters", &voters]).ask(&["health"]), "not ready: no controller");
}

#[test]
fn a_wrong_address_gives_one_line_of_advice() {
    let health = |address: &str| carril(&["health", "--http", address]).output().unwrap();
    let node = Node::ready(&[]);
    assert_fails(health("localhost"), "expected HOST:PORT");
    assert_fails(health(node.address("kafka")), "names a node's HTTP port");
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(ANY_PORT.parse().unwrap()).unwrap();
    assert_fails(health(&closed.local_addr().unwrap().to_string()), "start the node");
    let silent = std::net::TcpListener::bind(ANY_PORT).unwrap();
    assert_fails(health(&silent.local_addr().unwrap().to_string()), "did not answer");
}
