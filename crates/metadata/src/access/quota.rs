//! Limits on what clients may use, and whom they are set for.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Whom a quota is for: a user, a client id, or a client id of a user.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QuotaEntity {
    /// A name without `User:`.
    pub user: Option<EntityName>,
    pub client_id: Option<EntityName>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum EntityName {
    /// Each one that has no quota under its own name.
    Default,
    Named(String),
}

/// What a quota limits, on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum QuotaKind {
    /// Bytes a second.
    Produce,
    /// Bytes a second.
    Fetch,
    /// Percent of one thread's time.
    Request,
}

/// The limits of one entity. They are kept as bits, so that metadata can be compared exactly.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota(BTreeMap<QuotaKind, u64>);

impl QuotaKind {
    pub const EACH: [Self; 3] = [Self::Produce, Self::Fetch, Self::Request];

    /// Its key in Kafka's protocol.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::Request => "request_percentage",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::EACH.into_iter().find(|kind| kind.name() == name)
    }
}

impl Quota {
    pub fn get(&self, kind: QuotaKind) -> Option<f64> {
        self.0.get(&kind).copied().map(f64::from_bits)
    }

    /// Sets or, for `None`, lifts a limit.
    pub fn set(&mut self, kind: QuotaKind, limit: Option<f64>) {
        match limit {
            Some(limit) => self.0.insert(kind, limit.to_bits()),
            None => self.0.remove(&kind),
        };
    }

    pub fn iter(&self) -> impl Iterator<Item = (QuotaKind, f64)> {
        self.0.iter().map(|(kind, bits)| (*kind, f64::from_bits(*bits)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(QuotaKind, f64)> for Quota {
    fn from_iter<I: IntoIterator<Item = (QuotaKind, f64)>>(limits: I) -> Self {
        Self(limits.into_iter().map(|(kind, limit)| (kind, limit.to_bits())).collect())
    }
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(kind, limit)| (kind.name(), limit))).finish()
    }
}
