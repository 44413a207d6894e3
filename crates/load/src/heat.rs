//! Ranks the partitions and keys of a whole cluster.

use std::collections::BTreeMap;

use carril_wire::{PartitionId, TopicId};
use serde::{Deserialize, Serialize};

use crate::{Key, Rate};

/// What a leader says of a partition that is being written. Peers exchange it in a positional
/// encoding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heat {
    pub id: PartitionId,
    pub written: Rate,
    pub keys: Vec<KeyShare>,
}

/// A key's part, from 0 to 1, of what is written to one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyShare {
    pub key: Key,
    pub of_records: f32,
    pub of_bytes: f32,
}

/// The hottest partitions and keys, those with the most records first.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    pub partitions: Vec<Spot>,
    /// A key is here once for each topic, under the partition that takes most of it.
    pub keys: Vec<(Key, Spot)>,
}

/// The writes to a partition or of a key, in a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub id: PartitionId,
    pub records: f32,
    pub bytes: f32,
    /// Its part, from 0 to 1, of its topic's records.
    pub share: f32,
}

impl Ranking {
    /// Keeps at most `limit` of each. Where a partition is given twice, as it may be while its
    /// leader changes, the last one counts.
    pub fn of(heats: impl IntoIterator<Item = Heat>, limit: usize) -> Self {
        let written = heats.into_iter().filter(|heat| heat.written.records > 0.0);
        let heats: BTreeMap<_, _> = written.map(|heat| (heat.id, heat)).collect();
        let mut totals = BTreeMap::<TopicId, f32>::new();
        for heat in heats.values() {
            *totals.entry(heat.id.topic).or_default() += heat.written.records;
        }
        let mut spots: Vec<_> =
            heats.values().map(|heat| (heat, Spot::of(heat, totals[&heat.id.topic]))).collect();
        let mut keys = keys_of(&spots);
        keep_hottest(&mut spots, limit);
        keep_hottest(&mut keys, limit);
        Self { partitions: spots.into_iter().map(|(_, spot)| spot).collect(), keys }
    }
}

impl Spot {
    fn of(heat: &Heat, topic_records: f32) -> Self {
        let Rate { records, bytes, .. } = heat.written;
        Self { id: heat.id, records, bytes, share: records / topic_records }
    }

    fn part(self, key: &KeyShare) -> Self {
        let (records, share) = (self.records * key.of_records, self.share * key.of_records);
        Self { id: self.id, records, bytes: self.bytes * key.of_bytes, share }
    }

    fn plus(self, other: Self) -> Self {
        let (records, bytes) = (self.records + other.records, self.bytes + other.bytes);
        Self { id: self.id, records, bytes, share: (self.share + other.share).min(1.0) }
    }
}

fn keys_of(partitions: &[(&Heat, Spot)]) -> Vec<(Key, Spot)> {
    let mut parts = BTreeMap::<_, Vec<Spot>>::new();
    for (heat, spot) in partitions {
        for share in &heat.keys {
            parts.entry((heat.id.topic, &share.key)).or_default().push(spot.part(share));
        }
    }
    let joined = parts.into_iter().filter_map(|((_, key), mut parts)| {
        parts.sort_by(|a, b| b.records.total_cmp(&a.records));
        Some((key.clone(), parts.into_iter().reduce(Spot::plus)?))
    });
    joined.collect()
}

fn keep_hottest<T>(spots: &mut Vec<(T, Spot)>, limit: usize) {
    spots.sort_by(|(_, a), (_, b)| b.records.total_cmp(&a.records));
    spots.truncate(limit);
}
