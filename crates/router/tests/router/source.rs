//! A source partition in memory, and what a lane's batches hold.

use std::ops::{ControlFlow, Range};

use carril_metadata::Rule;
use carril_router::{Cut, Lanes, Limits, OFFSET_HEADER, key_hash};
use carril_wire::batch::{Batch, BatchBuilder, CheckedBatch};
use carril_wire::{LeaderEpoch, Offset, Timestamp};

pub const AMPLE: Limits = Limits { round_bytes: usize::MAX, inflated_bytes: usize::MAX };
pub const SOURCE: i32 = 3;

#[derive(Default)]
pub struct Source {
    pub batches: Vec<CheckedBatch>,
    pub end: Offset,
}

/// A record of a lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copied {
    pub timestamp: Timestamp,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    /// Each as `name=value`, or as `name` without a value.
    pub headers: Vec<String>,
}

impl Source {
    pub fn append(&mut self, mut batch: CheckedBatch) {
        batch.stamp(self.end, LeaderEpoch(0));
        self.end = batch.header().next_offset();
        self.batches.push(batch);
    }

    pub fn write<K: AsRef<[u8]>>(&mut self, keys: impl IntoIterator<Item = Option<K>>) {
        let mut builder = BatchBuilder::new();
        for key in keys {
            builder.push(Timestamp(1), key.as_ref().map(K::as_ref), Some(b"value"));
        }
        self.append(builder.finish());
    }

    /// The batches that overlap these offsets.
    pub fn read(&self, offsets: &Range<Offset>) -> Vec<u8> {
        let first = self.batches.partition_point(|b| b.header().next_offset() <= offsets.start);
        let wanted = self.batches[first..].iter();
        let wanted = wanted.take_while(|batch| batch.header().base_offset() < offsets.end);
        wanted.flat_map(CheckedBatch::parts).collect::<Vec<_>>().concat()
    }

    /// All of it, for lanes that are empty.
    pub fn cut(&self, count: u16, rules: &[Rule]) -> Cut {
        Cut {
            lanes: Lanes { count, source: SOURCE, rules: rules.to_vec() },
            era: 0,
            marks: vec![Offset(0); count.into()],
            offsets: Offset(0)..self.end,
            max_batch_bytes: 1 << 20,
        }
    }
}

impl Copied {
    pub fn source_offset(&self) -> i64 {
        let prefix = format!("{OFFSET_HEADER}=");
        self.headers.iter().find_map(|text| text.strip_prefix(&prefix)).unwrap().parse().unwrap()
    }
}

pub fn rule(key: &str, from: i64, width: u16) -> Rule {
    Rule { key: key_hash(key.as_bytes()), from: Offset(from), width }
}

pub fn copies<'a>(batches: impl IntoIterator<Item = &'a CheckedBatch>) -> Vec<Copied> {
    let mut all = Vec::new();
    for bytes in batches.into_iter().map(CheckedBatch::to_bytes) {
        assert!(CheckedBatch::from_route(&bytes).is_some());
        let walk = Batch::parse(&bytes).unwrap().for_each_record(0, |record| {
            let (key, value) = (record.key.map(<[u8]>::to_vec), record.value.map(<[u8]>::to_vec));
            let headers = record.each_header().map(shown).collect();
            all.push(Copied { timestamp: record.timestamp, key, value, headers });
            ControlFlow::Continue(())
        });
        walk.unwrap();
    }
    all
}

fn shown((name, value): (&[u8], Option<&[u8]>)) -> String {
    String::from_utf8(value.map_or(name.to_vec(), |value| [name, b"=", value].concat())).unwrap()
}
