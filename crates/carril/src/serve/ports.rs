//! The node's listening sockets, and the addresses under which others reach them.

use std::io::{self, ErrorKind};
use std::net::TcpListener;

use carril_metadata::settings::{Endpoint, Settings};
use carril_metadata::{Address, Listener, Node};

use super::ServeError;
use crate::hosts::is_wildcard;

pub(super) struct Ports {
    /// In the order of `listeners`.
    pub kafka: Vec<(Endpoint, Port)>,
    pub http: Port,
    pub peer: Option<Port>,
}

pub(super) struct Port {
    /// As configured, with the port that was picked for 0.
    pub address: Address,
    pub sockets: Vec<TcpListener>,
}

impl Ports {
    pub fn bind(settings: &Settings) -> Result<Self, ServeError> {
        let peer = settings.peer_listener.as_ref();
        let kafka = |endpoint: Endpoint| {
            Port::bind(&endpoint.address, "--listen").map(|port| (endpoint, port))
        };
        Ok(Self {
            kafka: settings.endpoints().into_iter().map(kafka).collect::<Result<_, _>>()?,
            http: Port::bind(&settings.http_listener, "--http")?,
            peer: peer.map(|address| Port::bind(address, "--peer-listen")).transpose()?,
        })
    }

    pub fn advertised_listeners(&self, settings: &Settings) -> Vec<Listener> {
        let advertised = |(Endpoint { name, .. }, port): &(Endpoint, Port)| {
            let given = settings.advertised_listeners.iter().find(|given| given.name == *name);
            given
                .cloned()
                .unwrap_or_else(|| Listener { name: name.clone(), address: port.reachable() })
        };
        self.kafka.iter().map(advertised).collect()
    }

    /// A voter is best known under the address that the others were given for it.
    pub fn advertised_peer(&self, settings: &Settings) -> Option<Address> {
        let port = self.peer.as_ref()?;
        let as_voter = settings.controller_quorum_voters.get(&settings.node_id);
        let configured =
            settings.peer_advertised.as_ref().or(as_voter.filter(|_| is_wildcard(&port.address)));
        Some(configured.cloned().unwrap_or_else(|| port.reachable()))
    }

    /// Every address under which other nodes may know this one.
    pub fn peer_addresses(&self, settings: &Settings) -> Vec<Address> {
        let as_voter = settings.controller_quorum_voters.get(&settings.node_id).cloned();
        let bound = self.peer.as_ref().map(Port::reachable);
        [self.advertised_peer(settings), as_voter, bound].into_iter().flatten().collect()
    }

    /// `kafka` and `advertised` are those of the first listener.
    pub fn announce(&self, me: &Node) {
        let named =
            |(endpoint, port): &(Endpoint, Port)| format!("{}://{}", endpoint.name, port.address);
        let listeners = self.kafka.iter().map(named).collect::<Vec<_>>().join(",");
        tracing::info!(
            node = me.id.0,
            kafka = %self.kafka[0].1.address,
            advertised = %me.listeners[0].address,
            http = %self.http.address,
            peer = self.peer.as_ref().map(|port| tracing::field::display(&port.address)),
            %listeners,
            version = env!("CARGO_PKG_VERSION"),
            "listening"
        );
    }
}

impl Port {
    fn bind(address: &Address, flag: &'static str) -> Result<Self, ServeError> {
        let bound = carril_api::bind(address).and_then(|sockets| {
            let port = sockets.first().ok_or(ErrorKind::AddrNotAvailable)?.local_addr()?.port();
            Ok(Self { address: Address { port, ..address.clone() }, sockets })
        });
        bound.map_err(|cause| {
            let fix = match cause.kind() {
                ErrorKind::AddrInUse => "stop the program that has the port",
                ErrorKind::PermissionDenied => "grant the right to use that port",
                _ => "give this machine that address",
            };
            ServeError::Bind { address: address.clone(), cause, fix, flag }
        })
    }

    pub fn is_beyond_loopback(&self) -> bool {
        let is_local = |socket: &TcpListener| {
            socket.local_addr().is_ok_and(|at| at.ip().to_canonical().is_loopback())
        };
        !self.sockets.iter().all(is_local)
    }

    /// Nobody can connect to a wildcard, so the machine's name stands in, as in Kafka.
    fn reachable(&self) -> Address {
        let mut address = self.address.clone();
        if is_wildcard(&address) {
            address.host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        }
        address
    }
}

/// Hands a socket to the current runtime.
pub(super) fn register(socket: TcpListener) -> io::Result<tokio::net::TcpListener> {
    socket.set_nonblocking(true)?;
    tokio::net::TcpListener::from_std(socket)
}
