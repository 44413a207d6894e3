//! What the spelling of a host says, without looking it up.

use std::net::IpAddr;

use carril_metadata::Address;

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Whether it stands for every interface, so that nobody can connect to it.
pub fn is_wildcard(address: &Address) -> bool {
    address.host.is_empty() || address.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
}
