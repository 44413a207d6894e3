//! A group's offsets in open transactions.
//!
//! Of two records for one partition the later wins, whichever is committed first: compaction
//! will keep only that one, and a replay must give the same answer before and after.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use carril_wire::ProducerId;
use carril_wire::batch::Ending;

use crate::Position;
use crate::records::StoredOffset;

/// What a producer's table of claims costs, however few it holds.
pub const PRODUCER_BYTES: usize = 1024;
/// What a pending offset costs besides its strings.
const ENTRY_BYTES: usize = 320;

/// A topic, a partition, and the rank of a record among the group's pending ones.
type Key = (String, i32, u64);

#[derive(Default)]
pub struct Pending {
    /// Those that no later record has overruled.
    standing: BTreeMap<Key, StoredOffset>,
    /// What each producer has written, overruled or not, by topic and partition.
    claims: BTreeMap<ProducerId, BTreeMap<(String, i32), Claim>>,
    written: u64,
    claim_bytes: usize,
}

struct Claim {
    rank: u64,
    bytes: usize,
}

impl Pending {
    /// Takes the place of what the producer has written for this partition before.
    pub fn add(&mut self, producer: ProducerId, topic: &str, partition: i32, stored: StoredOffset) {
        self.written += 1;
        let claim = Claim { rank: self.written, bytes: cost(topic, &stored.position) };
        self.claim_bytes += claim.bytes;
        self.standing.insert((topic.to_owned(), partition, claim.rank), stored);
        let claims = self.claims.entry(producer).or_default();
        if let Some(old) = claims.insert((topic.to_owned(), partition), claim) {
            self.claim_bytes -= old.bytes;
            self.standing.remove(&(topic.to_owned(), partition, old.rank));
        }
    }

    /// Forgets the producer. Returns its offsets that take effect, by topic and partition.
    pub fn end(&mut self, producer: ProducerId, how: Ending) -> Vec<(String, i32, StoredOffset)> {
        let mut committed = Vec::new();
        for ((topic, partition), claim) in self.claims.remove(&producer).unwrap_or_default() {
            self.claim_bytes -= claim.bytes;
            let key = (topic, partition, claim.rank);
            if let (Some(stored), Ending::Commit) = (self.standing.remove(&key), how) {
                self.drop_range(ranks(&key.0, partition, claim.rank));
                committed.push((key.0, partition, stored));
            }
        }
        committed
    }

    /// Follows a plain record of this partition. Returns whether anything was pending.
    pub fn overrule(&mut self, topic: &str, partition: i32) -> bool {
        !self.is_empty() && self.drop_range(ranks(topic, partition, u64::MAX)) > 0
    }

    fn drop_range(&mut self, range: RangeInclusive<Key>) -> usize {
        self.standing.extract_if(range, |_, _| true).count()
    }

    /// The offsets that may yet become the partition's committed one.
    pub fn of(&self, topic: &str, partition: i32) -> impl Iterator<Item = &StoredOffset> + use<'_> {
        self.standing.range(ranks(topic, partition, u64::MAX)).map(|(_, stored)| stored)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i32, &StoredOffset)> {
        self.standing.iter().map(|((topic, partition, _), stored)| (&**topic, *partition, stored))
    }

    pub fn has(&self, producer: ProducerId) -> bool {
        self.claims.contains_key(&producer)
    }

    pub fn producers(&self) -> impl Iterator<Item = ProducerId> {
        self.claims.keys().copied()
    }

    /// Whether no marker can change anything.
    pub fn is_empty(&self) -> bool {
        self.standing.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.claim_bytes + self.claims.len() * PRODUCER_BYTES
    }
}

pub fn cost(topic: &str, position: &Position) -> usize {
    ENTRY_BYTES + 2 * topic.len() + position.metadata.len()
}

fn ranks(topic: &str, partition: i32, last: u64) -> RangeInclusive<Key> {
    (topic.to_owned(), partition, 0)..=(topic.to_owned(), partition, last)
}
