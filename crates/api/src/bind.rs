//! Opens listening sockets.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use carril_metadata::Address;
use socket2::{Domain, Socket, Type};

/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 8192;
/// How many free ports are tried before giving up on one that is free in both families.
const PORT_ATTEMPTS: usize = 16;

/// Listens on every address of the host, all on one port. The sockets do not block.
///
/// `localhost` and an empty host stand for IPv4, and for IPv6 too where the machine has it.
pub fn bind(address: &Address) -> io::Result<Vec<TcpListener>> {
    let hosts = resolve(&address.host)?;
    let mut spare_attempts = if address.port == 0 { PORT_ATTEMPTS } else { 0 };
    loop {
        match bind_each(&hosts, address.port) {
            Err(error) if is_taken(&error) && spare_attempts > 0 => spare_attempts -= 1,
            outcome => return outcome,
        }
    }
}

/// IPv4 first.
fn resolve(host: &str) -> io::Result<BTreeSet<IpAddr>> {
    Ok(match host {
        "" => [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()].into(),
        "localhost" => [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()].into(),
        host => (host, 0).to_socket_addrs()?.map(|address| address.ip()).collect(),
    })
}

fn bind_each(hosts: &BTreeSet<IpAddr>, mut port: u16) -> io::Result<Vec<TcpListener>> {
    let has_ipv4 = hosts.iter().any(IpAddr::is_ipv4);
    let mut listeners = Vec::new();
    let mut failure = io::ErrorKind::AddrNotAvailable.into();
    for &host in hosts {
        let address = SocketAddr::new(host, port);
        let listener =
            Socket::new(Domain::for_address(address), Type::STREAM, None).and_then(|socket| {
                if host.is_ipv6() {
                    socket.set_only_v6(has_ipv4)?;
                }
                listen(socket, address)
            });
        match listener {
            Ok(listener) => {
                port = listener.local_addr()?.port();
                listeners.push(listener);
            }
            // Going on would send some of this port's clients to another program.
            Err(error) if is_taken(&error) => return Err(error),
            Err(error) if host.is_ipv4() || !has_ipv4 => failure = error,
            Err(_) => {}
        }
    }
    if listeners.is_empty() { Err(failure) } else { Ok(listeners) }
}

fn listen(socket: Socket, address: SocketAddr) -> io::Result<TcpListener> {
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

fn is_taken(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::AddrInUse
}
