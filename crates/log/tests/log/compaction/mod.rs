//! Compaction, and what its tests share.

mod model;
mod passes;
mod scheduling;
mod swapping;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use carril_log::{Chunk, Compaction, CompactionPolicy, FirstBatch, Log, LogError, Pass, Turn};
use carril_wire::batch::{Batch, BatchBuilder, CheckedBatch, Ending, Marker, batches};
use carril_wire::{Offset, Producer, ProducerId, Timestamp};

use crate::rig::{NOW, Rig};

const POLICY: CompactionPolicy = CompactionPolicy {
    delete_retention_ms: 0,
    min_lag_ms: 0,
    max_lag_ms: i64::MAX,
    min_dirty_ratio: 0.5,
    max_tail_bytes: None,
};
/// Over all of a log that is its partition's only replica.
const PASS: Pass = Pass {
    policy: POLICY,
    committed: Offset(i64::MAX),
    agreed: Offset(i64::MAX),
    memory_bytes: 1 << 20,
    secret: [1, 2],
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    offset: Offset,
    timestamp: Timestamp,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
}

/// A record for each letter. A capital one is the tombstone of the small one.
fn keyed(keys: &str) -> BatchBuilder {
    let mut builder = BatchBuilder::new();
    for key in keys.bytes() {
        let value = key.is_ascii_lowercase().then_some(&[b'v'; 100][..]);
        builder.push(NOW, Some(&[key.to_ascii_lowercase()]), value);
    }
    builder
}

fn producer(id: i64) -> Producer {
    Producer { id: ProducerId(id), epoch: 0 }
}

fn written_by(id: i64, keys: &str) -> CheckedBatch {
    let mut builder = keyed(keys);
    builder.in_transaction_of(producer(id));
    builder.finish()
}

fn ended(producer: Producer, ending: Ending) -> CheckedBatch {
    Marker { producer, ending, coordinator_epoch: 3 }.batch(NOW)
}

fn entries(batch: &Batch<'_>) -> Vec<Entry> {
    let mut found = Vec::new();
    let walked = batch.for_each_record(usize::MAX, |record| {
        let [key, value] = [record.key, record.value].map(|field| field.map(<[u8]>::to_vec));
        found.push(Entry { offset: record.offset, timestamp: record.timestamp, key, value });
        ControlFlow::Continue(())
    });
    walked.map(|()| found).unwrap()
}

/// What a consumer of committed records makes of one answer, by the steps of Kafka's.
fn accepted(chunk: &Chunk) -> Vec<Entry> {
    let (mut listed, mut aborting) = (chunk.aborted.iter().peekable(), BTreeSet::new());
    let mut found = Vec::new();
    for batch in batches(&chunk.bytes).map(Result::unwrap) {
        let (header, id) = (batch.header(), batch.header().producer().map(|by| by.id));
        while let Some(aborted) = listed.next_if(|it| it.first < header.next_offset()) {
            aborting.insert(Some(aborted.producer));
        }
        assert!(batch.has_valid_crc());
        match batch.marker() {
            Some(marker) if marker.ending == Ending::Abort => _ = aborting.remove(&id),
            None if !header.is_transactional() || !aborting.contains(&id) => {
                found.extend(entries(&batch));
            }
            _ => {}
        }
    }
    found
}

fn consume(log: &Log, max_bytes: usize) -> Vec<Entry> {
    let (mut from, mut found) = (log.start(), Vec::new());
    while from < log.stable(log.end()) {
        let reader = log.stable_reader(from, log.end(), max_bytes, FirstBatch::Whole).unwrap();
        let chunk = reader.try_read().unwrap_or_else(|| reader.read().unwrap());
        found.extend(accepted(&chunk).into_iter().filter(|entry| entry.offset >= from));
        assert!(chunk.next > from);
        from = chunk.next;
    }
    found
}

impl Rig {
    /// A batch for each word: see [`keyed`].
    fn write(&mut self, words: &str) {
        words.split(' ').for_each(|keys| _ = self.append(keyed(keys).finish()).unwrap());
    }

    fn roll(&mut self) {
        self.log.roll_for_compaction(&CompactionPolicy { max_lag_ms: 0, ..POLICY }, NOW);
    }

    fn checkpoint_at(&mut self, committed: Offset) -> Result<(), LogError> {
        let job = self.log.begin_checkpoint(committed);
        job.map_or(Ok(()), |job| self.log.finish_sync(job.run()))
    }

    /// Begins a pass over all that has been written.
    fn begin(&mut self, pass: Pass) -> Compaction {
        self.roll();
        let committed = pass.committed.min(self.log.end());
        self.checkpoint_at(committed).unwrap();
        self.log.begin_compaction(&Pass { committed, ..pass }, NOW).unwrap()
    }

    fn step(&mut self, pass: &mut Compaction, committed: Offset) -> Result<Turn, LogError> {
        let turn = self.log.advance_compaction(pass, NOW)?;
        if turn == Turn::Run {
            pass.run()?;
        } else {
            self.checkpoint_at(committed)?;
        }
        Ok(turn)
    }

    fn finish(&mut self, mut pass: Compaction) -> Result<(), LogError> {
        loop {
            match self.step(&mut pass, self.log.end()) {
                Ok(Turn::Done) => return Ok(()),
                Ok(_) => {}
                Err(error) => {
                    pass.abandon();
                    return Err(error);
                }
            }
        }
    }

    fn compact(&mut self, pass: Pass) {
        let begun = self.begin(pass);
        self.finish(begun).unwrap();
    }

    /// The committed records as in [`keyed`], each with its offset.
    fn table(&self) -> String {
        let show = |Entry { offset, key, value, .. }| {
            let key = char::from(key.map_or(b'?', |key| key[0]));
            format!("{}{offset}", if value.is_some() { key } else { key.to_ascii_uppercase() })
        };
        consume(&self.log, usize::MAX).into_iter().map(show).collect::<Vec<_>>().join(" ")
    }
}
