//! The addresses that an ACL's host stands for.

use std::net::IpAddr;

use super::WILDCARD;

/// Every address, one address, or a network. Those of one breadth are neighbours in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hosts {
    breadth: Breadth,
    /// The leading bits that the addresses share, followed by zeros.
    network: [u8; 16],
}

/// The family, and the number of leading bits that count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Breadth {
    Any,
    V4(u32),
    V6(u32),
}

impl Hosts {
    /// Reads `*`, `10.0.0.7` or `10.0.0.0/8`, and their like in IPv6. A host name stands for none.
    pub fn parse(host: &str) -> Option<Self> {
        if host == WILDCARD {
            return Some(Self { breadth: Breadth::Any, network: [0; 16] });
        }
        let (address, bits) = match host.split_once('/') {
            Some((address, bits)) => (address.parse().ok()?, Some(bits.parse::<u32>().ok()?)),
            None => (host.parse::<IpAddr>().ok()?.to_canonical(), None),
        };
        let breadth = match address {
            IpAddr::V4(_) => Breadth::V4(Some(bits.unwrap_or(32)).filter(|bits| *bits <= 32)?),
            // No caller has such an address, so a denial would silently do nothing.
            IpAddr::V6(v6) if v6.to_ipv4_mapped().is_some() => return None,
            IpAddr::V6(_) => Breadth::V6(Some(bits.unwrap_or(128)).filter(|bits| *bits <= 128)?),
        };
        Self { breadth, network: [0; 16] }.around(address)
    }

    /// The hosts of this breadth that include `address`. `None` if it is of the other family.
    pub fn around(self, address: IpAddr) -> Option<Self> {
        let (address, bits) = match (self.breadth, address) {
            (Breadth::Any, _) => return Some(self),
            (Breadth::V4(bits), IpAddr::V4(v4)) => (u128::from(v4.to_bits()) << 96, bits),
            (Breadth::V6(bits), IpAddr::V6(v6)) => (v6.to_bits(), bits),
            _ => return None,
        };
        let rest = u128::MAX.checked_shr(bits).unwrap_or(0);
        Some(Self { network: (address & !rest).to_be_bytes(), ..self })
    }

    pub fn is_as_broad_as(self, other: Self) -> bool {
        self.breadth == other.breadth
    }
}
