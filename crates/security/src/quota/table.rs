//! The node's buckets, in bounded memory however many client ids there are.
//!
//! A bucket is forgotten only when it is full and no connection holds it, so forgetting forgives
//! nothing. Client ids for which there is no room share one bucket per user.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use carril_metadata::access::QuotaKind;
use ring::digest::{SHA256, digest};

use super::bucket::{Bucket, Limit};
use super::precedence::{Level, Match};
use crate::Principal;

/// With this many buckets, no client id gets a new one from a default quota.
pub(super) const MAX_BUCKETS: usize = 32_768;
/// With half as many, none does whose user has this many already.
pub(super) const FAIR_SHARE: usize = 256;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Table {
    /// Each with the user who first needed it.
    buckets: BTreeMap<Key, (Arc<Bucket>, Principal)>,
    counts: BTreeMap<Principal, usize>,
    swept: Option<Instant>,
    /// How often a client id was denied a bucket of its own.
    pub overflows: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    kind: QuotaKind,
    user: Option<Principal>,
    client: Client,
    /// Whether a client can make up any number of keys like this one.
    is_invented: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Client {
    Every,
    /// A digest, since an id may be long.
    One([u8; 16]),
    Overflow,
}

impl Key {
    pub fn new(kind: QuotaKind, level: Level, user: &Principal, client_id: &str) -> Self {
        let client = match level.client_id {
            Match::Absent => Client::Every,
            Match::Exact | Match::Default => {
                let digest = digest(&SHA256, client_id.as_bytes());
                Client::One(std::array::from_fn(|at| digest.as_ref()[at]))
            }
        };
        let user = (level.user != Match::Absent).then(|| user.clone());
        Self { kind, user, client, is_invented: level.client_id == Match::Default }
    }
}

impl Table {
    pub fn len(&self) -> usize {
        self.buckets.len()
    }

    pub fn clear(&mut self) {
        self.buckets.clear();
        self.counts.clear();
    }

    pub fn open(&mut self, key: Key, user: &Principal, limit: Limit, now: Instant) -> Arc<Bucket> {
        if let Some((bucket, _)) = self.buckets.get(&key) {
            bucket.set_limit(limit, now);
            return bucket.clone();
        }
        self.sweep(now);
        if key.is_invented && !self.has_room_for(user) {
            self.overflows += 1;
            let (owner, client) = (Some(user.clone()), Client::Overflow);
            let shared = Key { kind: key.kind, user: owner, client, is_invented: false };
            return self.open(shared, user, limit, now);
        }
        let bucket = Bucket::full(limit, now);
        self.buckets.insert(key, (bucket.clone(), user.clone()));
        *self.counts.entry(user.clone()).or_default() += 1;
        bucket
    }

    fn has_room_for(&self, user: &Principal) -> bool {
        let is_modest = self.counts.get(user).is_none_or(|count| *count < FAIR_SHARE);
        self.len() < if is_modest { MAX_BUCKETS } else { MAX_BUCKETS / 2 }
    }

    fn sweep(&mut self, now: Instant) {
        if self.swept.is_some_and(|swept| now < swept + SWEEP_INTERVAL) {
            return;
        }
        self.swept = Some(now);
        self.buckets.retain(|_, (bucket, user)| {
            let is_needed = Arc::strong_count(bucket) > 1 || !bucket.is_full(now);
            if !is_needed && let Some(count) = self.counts.get_mut(user) {
                *count -= 1;
            }
            is_needed
        });
        self.counts.retain(|_, count| *count > 0);
    }
}
