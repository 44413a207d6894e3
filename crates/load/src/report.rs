//! What a node says of its load. Peers exchange these in a positional encoding.

use std::iter::Sum;
use std::ops::{AddAssign, Mul};
use std::time::Duration;

use carril_wire::{Offset, PartitionId};
use serde::{Deserialize, Serialize};

/// Clients' traffic in a second. Replication is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub records: f32,
    pub bytes: f32,
    pub requests: f32,
}

impl AddAssign for Rate {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
        self.requests += other.requests;
    }
}

impl Mul<f32> for Rate {
    type Output = Self;

    #[inline]
    fn mul(self, by: f32) -> Self {
        Self { records: self.records * by, bytes: self.bytes * by, requests: self.requests * by }
    }
}

impl Sum for Rate {
    fn sum<I: Iterator<Item = Self>>(rates: I) -> Self {
        let mut sum = Self::default();
        rates.for_each(|rate| sum += rate);
        sum
    }
}

/// One node's load over the last few seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadReport {
    /// Every partition that it leads.
    pub partitions: Vec<PartitionLoad>,
    /// The volume of its data directory, in bytes.
    pub disk_total: u64,
    pub disk_free: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionLoad {
    pub id: PartitionId,
    pub written: Rate,
    pub read: Rate,
    /// The bytes of its log.
    pub size: u64,
    /// Whether the node has led it for long enough that the rates mean something.
    pub is_measured: bool,
}

/// What waits in a partition for a reader at some offset.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    pub start: Offset,
    pub watermark: Offset,
    /// Records a second. `None` while its leader is too new to know.
    pub arrivals: Option<f32>,
    /// How long the record at that offset has been on its leader, whatever its timestamp says; zero
    /// if there is none. It starts again when the leader's process does.
    pub age: Duration,
    /// The part of the arrivals, from 0 to 1, that the most frequent key has; 0 if unknown.
    pub top_key_share: f32,
}
