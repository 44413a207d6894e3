//! Finds a key that is too much for any member. The key itself is not known here.

use super::capacity::Capacity;
use super::track::PartitionTrack;

/// A key that brings more than any member has handled, so that no move helps. In records a second.
#[derive(Clone, Debug, PartialEq)]
pub struct HotKey {
    pub topic: String,
    pub index: i32,
    pub rate: f64,
    /// The most that a member has handled.
    pub handled: f64,
}

impl HotKey {
    /// The hottest one.
    pub(super) fn among<'a>(
        partitions: impl Iterator<Item = &'a PartitionTrack>,
        capacities: impl Iterator<Item = Capacity>,
    ) -> Option<Self> {
        let rates = partitions.map(|each| (each, each.top_key_share * each.arrivals()));
        let (partition, rate) = rates.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let handled = capacities.map(|capacity| capacity.proven).fold(0.0, f64::max);
        let found =
            || Self { topic: partition.topic.clone(), index: partition.index, rate, handled };
        (rate > handled).then(found)
    }
}
