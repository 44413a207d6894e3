//! Tries the addresses that the nodes give to Kafka clients. It connects, and sends nothing.

use std::time::Duration;

use carril_http::cluster::{Listener, Node};
use carril_metadata::Address;
use serde::Serialize;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::hosts::is_loopback;
use crate::remote::RemoteError;
use crate::remote::client::block_on;
use crate::remote::table::table;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Probe {
    node_id: i32,
    listener: String,
    address: String,
    /// `None` if it was reached.
    problem: Option<String>,
}

/// Of the nodes that are not known to be down. `is_local` says that they run on this machine.
pub(super) fn all(nodes: &[Node], is_local: bool) -> Result<Vec<Probe>, RemoteError> {
    let mut probes = block_on(async {
        let mut tries = JoinSet::new();
        for node in nodes.iter().filter(|node| node.state != "fenced") {
            for Listener { name, address } in &node.listeners {
                let (node_id, listener, address) = (node.node_id, name.clone(), address.clone());
                tries.spawn(async move {
                    let problem = reach(&address, is_local).await.err();
                    Probe { node_id, listener, address, problem }
                });
            }
        }
        tries.join_all().await
    })?;
    probes.sort();
    Ok(probes)
}

async fn reach(address: &str, is_local: bool) -> Result<(), String> {
    let Address { host, port } = address.parse().map_err(|_| "it is no address")?;
    if is_loopback(&host) && !is_local {
        return Err("it leads each client to its own machine".into());
    }
    let connected = timeout(PATIENCE, TcpStream::connect((host, port))).await;
    let connected = connected.map_err(|_| format!("no answer within {PATIENCE:?}"))?;
    connected.map(drop).map_err(|cause| cause.to_string())
}

impl Probe {
    pub fn advice(&self) -> Option<String> {
        let Self { node_id, listener, address, problem } = self;
        Some(format!(
            "node {node_id} sends clients to {address}, which cannot be reached from here: {}; \
             restart it with --advertise {listener}://HOST:PORT as clients know it, or open the way",
            problem.as_ref()?
        ))
    }
}

pub(super) fn text(probes: &[Probe]) -> String {
    let row = |Probe { node_id, listener, address, problem }: &Probe| {
        let outcome = problem.clone().unwrap_or_else(|| "reached".into());
        [node_id.to_string(), listener.clone(), address.clone(), outcome]
    };
    table(["NODE", "LISTENER", "ADVERTISED", "FROM HERE"], probes.iter().map(row))
}

#[cfg(test)]
mod tests {
    use super::{block_on, reach};

    #[test]
    fn loopback_is_wrong_for_a_node_elsewhere_even_if_something_listens_here() {
        let here = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = here.local_addr().unwrap().to_string();
        assert_eq!(block_on(reach(&address, true)).unwrap(), Ok(()));
        assert!(block_on(reach(&address, false)).unwrap().unwrap_err().contains("own machine"));
    }
}
