//! A node as the cluster knows it.

use std::fmt;
use std::str::FromStr;

use carril_wire::{DirectoryId, Incarnation, NodeId};
use serde::{Deserialize, Serialize};

/// The latest registration of one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub id: NodeId,
    pub incarnation: Incarnation,
    pub directory: DirectoryId,
    /// Where clients reach it.
    pub listeners: Vec<Listener>,
    /// Where other nodes reach it. A node that runs alone has no such address.
    pub peer: Option<Address>,
    pub rack: Option<String>,
    pub state: NodeState,
}

/// Registration makes a node `Active`. Silence fences it, and a heartbeat of the same incarnation
/// makes it active again. From `Stopping` it can only be fenced, or register anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeState {
    /// May lead and join in-sync sets.
    Active,
    /// Is handing its work over: it takes no new leadership and joins no in-sync set.
    Stopping,
    /// Is presumed dead: it leads nothing, and clients are not told of it.
    Fenced,
}

/// What the balancer is doing with a node as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duty {
    /// It joined a cluster that had data, and gets replicas until it has its share.
    Fill,
    /// Its replicas move away, and it gets no new ones.
    Drain,
}

/// A named address for clients.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listener {
    pub name: String,
    pub address: Address,
}

/// `HOST:PORT`. An IPv6 host is kept without its brackets, and an empty one means every interface.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

/// Text that is no address.
#[derive(Debug, thiserror::Error)]
#[error("expected HOST:PORT, such as localhost:9092 or [::1]:9092")]
pub struct BadAddress;

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let (host, port) = text.trim().rsplit_once(':').ok_or(BadAddress)?;
        let in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(host) if host.parse::<std::net::Ipv6Addr>().is_ok() => host,
            None if host.chars().all(in_name) => host,
            _ => return Err(BadAddress),
        };
        Ok(Self { host: host.to_owned(), port: port.parse().map_err(|_| BadAddress)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}
