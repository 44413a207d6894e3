//! Seeded runs of every operation and fault, against a list of batches.

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use carril_disk::MemoryDisk;
use carril_log::{
    AppendError, FirstBatch, Log, LogConfig, LogError, Reader, SearchJob, Store, SyncJob, Synced,
};
use carril_wire::batch::{BatchBuilder, CheckedBatch, Record, batches};
use carril_wire::{EpochEnd, LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::rig::{CONFIG, LIMITS, NOW, Rig, contents, partition, seeds, sequenced, weighing};

const PRODUCERS: i64 = 3;

#[test]
fn a_log_agrees_with_its_model_under_all_faults() {
    for seed in 0..seeds(150) {
        println!("seed {seed}");
        let mut run = Run::new(seed, CONFIG);
        (0..150).for_each(|_| run.step());
        run.check_everything();
    }
}

#[test]
fn so_does_one_that_is_busy_enough_to_be_padded() {
    let mut padded_steps = 0;
    for seed in 0..seeds(150) / 10 {
        println!("seed {seed}");
        let mut run = Run::new(seed, LogConfig { segment_bytes: 3 << 19, ..CONFIG });
        run.max_value_bytes = 20_000;
        for step in 0..100 {
            match step % 25 {
                0 => run.store(weighing(1 << 20)).unwrap(),
                15 => run.rig.log.shed_slack().unwrap(),
                _ => run.step(),
            }
            let last_file = run.rig.segment_sizes().pop().unwrap_or(0);
            padded_steps += usize::from(last_file > 0 && last_file.is_multiple_of(64 << 10));
        }
        run.check_everything();
    }
    assert!(padded_steps > 100, "{padded_steps}");
}

struct Run {
    rig: Rig,
    rng: fastrand::Rng,
    max_value_bytes: usize,
    /// All batches since offset 0, trimmed or not.
    batches: Vec<CheckedBatch>,
    epoch: LeaderEpoch,
    jobs: Vec<SyncJob>,
    results: Vec<Synced>,
    /// Each with the bytes that it must give, however late it is used.
    readers: Vec<(Reader, Vec<u8>)>,
    held: Vec<Bytes>,
}

/// What a restart must keep at least.
#[derive(Clone, Copy)]
struct Promise {
    start: Offset,
    written: Offset,
    synced: Offset,
}

impl Run {
    fn new(seed: u64, config: LogConfig) -> Self {
        Self {
            rig: Rig::open(MemoryDisk::new(seed), config),
            max_value_bytes: 250,
            rng: fastrand::Rng::with_seed(seed),
            batches: Vec::new(),
            epoch: LeaderEpoch(0),
            jobs: Vec::new(),
            results: Vec::new(),
            readers: Vec::new(),
            held: Vec::new(),
        }
    }

    fn step(&mut self) {
        match self.rng.u32(..100) {
            0..35 => self.append().unwrap(),
            35..42 => self.copy().unwrap(),
            42..52 => self.begin_job(),
            52..66 => self.advance_job(),
            66..69 => self.truncate(),
            69..72 => self.rig.log.trim_before(Offset(self.rng.i64(0..=self.end().0))),
            72..80 => self.begin_read(),
            80..85 => self.finish_read(),
            85..88 => self.restart(self.promise()),
            88..92 => self.halt_midway(),
            92..96 => self.fill_the_disk(),
            _ => self.check_everything(),
        }
        assert_eq!(self.rig.log.end(), self.end());
        assert_eq!(self.rig.log.damaged_from(), None);
    }

    fn end(&self) -> Offset {
        self.batches.last().map_or(Offset(0), |batch| batch.header().next_offset())
    }

    fn written_by(&self, producer: i64) -> impl Iterator<Item = &CheckedBatch> {
        let id = |batch: &CheckedBatch| batch.header().producer().map(|by| by.id);
        self.batches.iter().rev().filter(move |batch| id(batch) == Some(ProducerId(producer)))
    }

    fn next_sequence(&self, producer: i64) -> Option<i32> {
        Some(self.written_by(producer).next()?.header().producer()?.last_sequence + 1)
    }

    fn new_batch(&mut self) -> CheckedBatch {
        let mut builder = BatchBuilder::new();
        for _ in 0..self.rng.u32(1..4) {
            let value = vec![self.rng.u8(..); self.rng.usize(..self.max_value_bytes)];
            builder.push(Timestamp(self.end().0 + self.rng.i64(0..20)), None, Some(&value));
        }
        let producer = self.rng.i64(0..=PRODUCERS);
        if producer < PRODUCERS {
            builder.producer(ProducerId(producer), 0, self.next_sequence(producer).unwrap_or(0));
        }
        self.epoch.0 += i32::from(self.rng.u32(..10) == 0);
        builder.finish()
    }

    fn append(&mut self) -> Result<(), AppendError> {
        let batch = self.new_batch();
        self.store(batch)
    }

    fn store(&mut self, mut batch: CheckedBatch) -> Result<(), AppendError> {
        let appended = self.rig.log.append(&mut batch, self.epoch, NOW)?;
        assert_eq!((appended.base, appended.duplicate), (self.end(), false));
        self.batches.push(batch);
        Ok(())
    }

    fn copy(&mut self) -> Result<(), AppendError> {
        let mut bytes = Vec::new();
        for _ in 0..self.rng.u32(1..6) {
            let mut batch = self.new_batch();
            batch.stamp(self.end(), self.epoch);
            bytes.extend_from_slice(&batch.to_bytes());
            self.batches.push(batch);
        }
        let copied = self.rig.log.append_copied(&bytes, NOW);
        copied.inspect_err(|_| self.forget_from(self.rig.log.end()))
    }

    fn forget_from(&mut self, offset: Offset) {
        self.batches.retain(|batch| batch.header().next_offset() <= offset);
    }

    fn begin_job(&mut self) {
        let (log, committed) = (&mut self.rig.log, Offset(self.rng.i64(0..1000)));
        let job = if self.rng.bool() { log.begin_sync() } else { log.begin_checkpoint(committed) };
        self.jobs.extend(job);
    }

    fn advance_job(&mut self) {
        if let Some(job) = take_any(&mut self.jobs, &mut self.rng) {
            self.results.push(job.run());
        }
        if let Some(result) = take_any(&mut self.results, &mut self.rng) {
            self.rig.log.finish_sync(result).unwrap();
        }
    }

    fn any_offset(&mut self) -> Offset {
        Offset(self.rng.i64(self.rig.log.start().0..=self.end().0))
    }

    fn truncation_point(&mut self) -> Offset {
        self.any_offset().max(self.any_offset())
    }

    fn truncate(&mut self) {
        let to = self.truncation_point();
        self.rig.log.truncate(to).unwrap();
        self.forget_from(to);
    }

    fn expected(&self, from: Offset, until: Offset) -> Vec<u8> {
        let is_wanted = |batch: &&CheckedBatch| {
            let next = batch.header().next_offset();
            from < next && next <= until
        };
        self.batches
            .iter()
            .filter(is_wanted)
            .flat_map(CheckedBatch::parts)
            .collect::<Vec<_>>()
            .concat()
    }

    fn begin_read(&mut self) {
        let (from, until, max_bytes) =
            (self.any_offset(), self.any_offset(), self.rng.usize(..3000));
        let reader = self.rig.log.reader(from, until, max_bytes, FirstBatch::Whole).unwrap();
        self.readers.push((reader, self.expected(from, until)));
    }

    fn finish_read(&mut self) {
        take_any(&mut self.held, &mut self.rng);
        let Some((reader, expected)) = take_any(&mut self.readers, &mut self.rng) else { return };
        match reader.try_read().map_or_else(|| reader.read(), Ok) {
            Err(LogError::Stale) => {}
            chunk => {
                let bytes = chunk.unwrap().bytes;
                assert!(expected.starts_with(&bytes) && bytes.is_empty() == expected.is_empty());
                self.held.push(bytes);
            }
        }
    }

    fn promise(&self) -> Promise {
        let log = &self.rig.log;
        Promise { start: log.durable_start(), written: log.end(), synced: log.synced() }
    }

    /// The promise that holds whether or not a truncation to `to` takes effect.
    fn promise_below(&self, to: Offset) -> Promise {
        let ends = self.batches.iter().map(|batch| batch.header().next_offset());
        let border = ends.filter(|&next| next <= to).max().unwrap_or_default();
        let Promise { start, synced, .. } = self.promise();
        Promise { start: start.min(border), written: border, synced: synced.min(border) }
    }

    fn restart(&mut self, promise: Promise) {
        (self.jobs, self.results, self.readers) = Default::default();
        let least = if self.rng.bool() { self.lose_power(promise) } else { promise.written };
        self.rig.disk.crash();
        if self.rng.u32(..4) == 0 {
            self.interrupt_recovery();
        }
        self.rig.crash();
        let log = &self.rig.log;
        assert!(least <= log.end() && promise.start <= log.start() && log.start() <= log.end());
        self.forget_from(log.end());
        self.check_everything();
    }

    fn lose_power(&mut self, promise: Promise) -> Offset {
        self.rig.disk.power_cut();
        promise.synced
    }

    fn interrupt_recovery(&mut self) {
        let disk = self.rig.disk.clone();
        disk.halt_after(self.rng.u32(..25));
        let store = Store::new(Arc::new(disk), "/", LIMITS);
        drop(Log::open(&store, "t", partition(1), CONFIG, NOW));
    }

    fn halt_midway(&mut self) {
        let (to, mut promise) = (self.truncation_point(), self.promise());
        self.rig.disk.halt_after(self.rng.u32(..20));
        if self.rng.bool() {
            promise = self.promise_below(to);
            if self.rig.log.truncate(to).is_ok() {
                self.forget_from(to);
            }
        } else if let Some(job) = self.rig.log.begin_checkpoint(to) {
            drop(job.run());
        }
        self.restart(promise);
    }

    fn fill_the_disk(&mut self) {
        self.rig.disk.limit_space(Some(self.rig.disk.used() + self.rng.u64(..400)));
        let to = self.truncation_point();
        let outcome = match self.rng.u32(..4) {
            0 => self.append(),
            1 => self.copy(),
            2 => self.checkpoint().map_err(AppendError::Log),
            _ => {
                self.forget_from(to);
                self.rig.log.truncate(to).map_err(AppendError::Log)
            }
        };
        self.rig.disk.limit_space(None);
        if let Err(error) = outcome {
            assert!(matches!(error, AppendError::Log(LogError::Full(_))), "{error}");
            self.rig.log.truncate(self.end()).unwrap();
            self.checkpoint().unwrap();
        }
    }

    fn checkpoint(&mut self) -> Result<(), LogError> {
        let job = self.rig.log.begin_checkpoint(self.end());
        job.map_or(Ok(()), |job| self.rig.log.finish_sync(job.run()))
    }

    fn check_everything(&mut self) {
        let log = &self.rig.log;
        assert_eq!((log.end(), log.damaged_from()), (self.end(), None));
        assert!(contents(log) == self.expected(log.start(), log.end()), "the bytes differ");
        self.rig.scrub();
        self.check_epochs();
        self.check_search();
        (0..PRODUCERS).for_each(|producer| self.check_producer(producer));
    }

    fn check_epochs(&self) {
        let (log, mut later) = (&self.rig.log, None);
        let epoch = self.batches.last().and_then(|batch| batch.header().leader_epoch());
        assert_eq!(log.position(), EpochEnd { epoch, end: self.end() });
        let headers = self.batches.iter().rev().map(CheckedBatch::header);
        for header in headers.take_while(|header| header.next_offset() > log.start()) {
            let (epoch, end) = (header.leader_epoch(), header.next_offset());
            if mem::replace(&mut later, epoch) != epoch {
                assert_eq!(log.epoch_end(epoch.unwrap()), EpochEnd { epoch, end });
            }
        }
    }

    fn check_search(&mut self) {
        let (wanted, until) = (Timestamp(self.any_offset().0), self.any_offset());
        let (log, mut records) = (&self.rig.log, Vec::new());
        for batch in batches(&self.expected(log.start(), until)) {
            let keep = |record: Record<'_>| {
                records.push((record.offset, record.timestamp));
                ControlFlow::Continue(())
            };
            batch.unwrap().for_each_record(usize::MAX, keep).unwrap();
        }
        records.retain(|&(offset, _)| offset >= log.start());
        let first_at = |time| records.iter().find(|record| record.1 >= time).copied();
        let run = |job: SearchJob| job.run().unwrap().map(|it| (it.offset, it.timestamp));
        assert_eq!(run(log.offset_for_time(wanted, until)), first_at(wanted));
        let latest = records.iter().map(|record| record.1).max();
        assert_eq!(run(log.max_timestamp(until)), latest.and_then(first_at));
    }

    fn check_producer(&mut self, producer: i64) {
        let Some(expected) = self.next_sequence(producer) else { return };
        for mut retry in self.written_by(producer).take(5).cloned().collect::<Vec<_>>() {
            let base = retry.header().base_offset();
            let appended = self.rig.log.append(&mut retry, self.epoch, NOW).unwrap();
            assert_eq!((appended.base, appended.duplicate), (base, true));
        }
        let skipping =
            self.rig.log.append(&mut sequenced(producer, 0, expected + 1), self.epoch, NOW);
        assert!(matches!(skipping, Err(AppendError::OutOfOrderSequence { .. })), "{skipping:?}");
    }
}

fn take_any<T>(items: &mut Vec<T>, rng: &mut fastrand::Rng) -> Option<T> {
    (!items.is_empty() && rng.u32(..4) > 0).then(|| items.remove(rng.usize(..items.len())))
}
