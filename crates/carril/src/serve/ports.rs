//! The node's listening sockets, and the addresses under which others reach them.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, TcpListener};

use carril_metadata::settings::Settings;
use carril_metadata::{Address, Listener, Node};

use super::ServeError;

pub(super) struct Ports {
    pub kafka: Port,
    pub http: Port,
    pub peer: Option<Port>,
}

pub(super) struct Port {
    /// As configured, with the port that was picked for 0.
    address: Address,
    pub sockets: Vec<TcpListener>,
}

impl Ports {
    pub fn bind(settings: &Settings) -> Result<Self, ServeError> {
        let peer = settings.peer_listener.as_ref();
        Ok(Self {
            kafka: Port::bind(&settings.listeners[0].address, "--listen")?,
            http: Port::bind(&settings.http_listener, "--http")?,
            peer: peer.map(|address| Port::bind(address, "--peer-listen")).transpose()?,
        })
    }

    pub fn advertised_listeners(&self, settings: &Settings) -> Vec<Listener> {
        if !settings.advertised_listeners.is_empty() {
            return settings.advertised_listeners.clone();
        }
        vec![Listener { name: settings.listeners[0].name.clone(), address: self.kafka.reachable() }]
    }

    /// A voter is best known under the address that the others were given for it.
    pub fn advertised_peer(&self, settings: &Settings) -> Option<Address> {
        let port = self.peer.as_ref()?;
        let as_voter = settings.controller_quorum_voters.get(&settings.node_id);
        let configured =
            settings.peer_advertised.as_ref().or(as_voter.filter(|_| port.is_wildcard()));
        Some(configured.cloned().unwrap_or_else(|| port.reachable()))
    }

    pub fn announce(&self, me: &Node) {
        tracing::info!(
            node = me.id.0,
            kafka = %self.kafka.address,
            advertised = %me.listeners[0].address,
            http = %self.http.address,
            peer = self.peer.as_ref().map(|port| tracing::field::display(&port.address)),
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

    fn is_wildcard(&self) -> bool {
        let host = &self.address.host;
        host.is_empty() || host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
    }

    /// Nobody can connect to a wildcard, so the machine's name stands in, as in Kafka.
    fn reachable(&self) -> Address {
        let mut address = self.address.clone();
        if self.is_wildcard() {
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
