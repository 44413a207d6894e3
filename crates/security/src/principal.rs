//! Who is calling.

use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

static ANONYMOUS: LazyLock<Principal> = LazyLock::new(|| Principal::user("ANONYMOUS"));

const USER: &str = "User:";

/// A user, spelled as in ACLs: `User:alice`. The name is the user's own text. A clone is cheap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Principal(Arc<str>);

/// A principal, and the address from which it calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub principal: Principal,
    pub host: IpAddr,
}

impl Principal {
    pub fn user(name: &str) -> Self {
        Self([USER, name].concat().into())
    }

    /// Whoever has not had to say who they are.
    pub fn anonymous() -> Self {
        ANONYMOUS.clone()
    }

    /// The name without `User:`.
    pub fn name(&self) -> &str {
        &self.0[USER.len()..]
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Caller {
    /// An IPv4 client of an IPv6 socket is known by its IPv4 address.
    pub fn new(principal: Principal, host: IpAddr) -> Self {
        Self { principal, host: host.to_canonical() }
    }
}

/// Escaped, so that a name cannot forge a log line.
impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_debug().fmt(f)
    }
}
