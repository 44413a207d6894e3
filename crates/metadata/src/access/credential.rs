//! What is kept of a password.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::ScramMechanism;

/// All that one user has.
pub type Credentials = BTreeMap<ScramMechanism, Credential>;

/// Enough to check a password as RFC 5802 describes, and not enough to log in with.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub salt: Vec<u8>,
    pub iterations: u32,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

impl Credential {
    /// As in Kafka.
    pub const ITERATIONS: RangeInclusive<u32> = 4096..=16_384;
}

/// The keys would let a reader guess at the password.
impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("iterations", &self.iterations).finish_non_exhaustive()
    }
}

/// The cluster's secret, from which every node makes up the same salt for an unknown user.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SaltKey(pub [u8; 32]);

impl fmt::Debug for SaltKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SaltKey").finish_non_exhaustive()
    }
}
