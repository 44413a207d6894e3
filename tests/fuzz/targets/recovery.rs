//! Whatever happens to a log's files, it opens, serves only what was written, and takes more.

#![no_main]

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::path::Path;
use std::sync::Arc;

use arbitrary::Arbitrary;
use bytes::Bytes;
use carril_disk::{Disk, MemoryDisk};
use carril_log::{FirstBatch, Limits, Log, LogConfig, LogError, Store, folder_name};
use carril_wire::batch::{BatchBuilder, batches};
use carril_wire::{LeaderEpoch, Offset, PartitionId, Timestamp, TopicId};

const NOW: Timestamp = Timestamp(1_700_000_000_000);
const TOPIC: &str = "fuzzed";
const MAX_STEPS: usize = 64;
/// What precedes it in a batch, the leader epoch included, is not under the batch's checksum.
const CHECKSUM_AT: usize = 17;
const CONFIG: LogConfig = LogConfig {
    segment_bytes: 2048,
    segment_ms: i64::MAX,
    index_interval_bytes: 256,
    retention_ms: None,
    retention_bytes: None,
    producer_expiry_ms: i64::MAX,
};

#[derive(Arbitrary, Debug)]
struct Input {
    seed: u64,
    steps: Vec<Step>,
    ending: Ending,
    remedy: Remedy,
    /// Each with the number of the file that it strikes.
    damages: Vec<(u8, Damage)>,
}

#[derive(Arbitrary, Debug)]
enum Step {
    Append { records: u8, size: u8 },
    NewEpoch,
    Sync,
    Checkpoint,
}

#[derive(Arbitrary, Debug)]
enum Ending {
    Crash,
    PowerCut,
}

#[derive(Arbitrary, Debug)]
enum Remedy {
    Accept,
    Repair,
}

#[derive(Arbitrary, Debug)]
enum Damage {
    FlipBit(u16),
    Fill { at: u16, length: u8, byte: u8 },
    Truncate(u16),
    Remove,
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let disk = MemoryDisk::new(input.seed);
    let mut history = History::default();
    let mut log = open(&disk).unwrap();
    input.steps.iter().take(MAX_STEPS).for_each(|step| history.take(step, &mut log));
    let synced = log.synced();
    drop(log);
    match input.ending {
        Ending::Crash => disk.crash(),
        Ending::PowerCut => disk.power_cut(),
    }
    input.damages.iter().take(MAX_STEPS).for_each(|(file, damage)| damage.strike(&disk, *file));

    let mut log = match open(&disk) {
        Err(LogError::NewerFormat { .. }) if !input.damages.is_empty() => return,
        opened => opened.unwrap(),
    };
    let survivors = history.read(&mut log, &input.remedy);
    if input.damages.is_empty() {
        assert!(history.written.range(..synced).all(|(base, _)| survivors.contains(base)));
    }
    history.assert_carries_on(log, &disk, survivors);
});

fn open(disk: &MemoryDisk) -> Result<Log, LogError> {
    let store = Store::new(Arc::new(disk.clone()), "/", Limits { open_files: 4, mappings: 4 });
    let topic: TopicId = "AQIDBAUGBwgJCgsMDQ4PEA".parse().unwrap();
    Log::open(&store, TOPIC, PartitionId { topic, index: 0 }, CONFIG, NOW).map(|(log, _)| log)
}

/// What was written, by base offset.
#[derive(Default)]
struct History {
    written: BTreeMap<Offset, Bytes>,
    epoch: LeaderEpoch,
}

impl History {
    fn take(&mut self, step: &Step, log: &mut Log) {
        let job = match *step {
            Step::Append { records, size } => return self.append(log, 1 + records % 4, size),
            Step::NewEpoch => return self.epoch.0 += 1,
            Step::Sync => log.begin_sync(),
            Step::Checkpoint => log.begin_checkpoint(log.end()),
        };
        if let Some(job) = job {
            log.finish_sync(job.run()).unwrap();
        }
    }

    fn append(&mut self, log: &mut Log, records: u8, size: u8) {
        let (base, mut builder) = (log.end(), BatchBuilder::new());
        let (key, value) = (base.0.to_be_bytes(), vec![b'v'; size.into()]);
        (0..records).for_each(|_| builder.push(NOW, Some(&key), Some(&value)));
        let mut batch = builder.finish();
        self.written.insert(base, batch.to_bytes());
        log.append(&mut batch, self.epoch, NOW).unwrap();
    }

    /// The base offsets of the log's batches, once `remedy` has dealt with all damage.
    fn read(&self, log: &mut Log, remedy: &Remedy) -> Vec<Offset> {
        while log.damaged_from().is_some() || self.try_read(log).is_err() {
            assert!(log.damaged_from().is_some(), "a read failed, yet no damage is known");
            match remedy {
                Remedy::Accept => log.accept_damage().unwrap(),
                Remedy::Repair => log.repair().unwrap(),
            }
        }
        self.try_read(log).unwrap()
    }

    fn try_read(&self, log: &Log) -> Result<Vec<Offset>, LogError> {
        let (mut bases, mut from) = (Vec::new(), log.start());
        loop {
            let chunk = log.reader(from, log.end(), 1000, FirstBatch::Whole)?.read()?;
            if chunk.bytes.is_empty() {
                return Ok(bases);
            }
            for batch in batches(&chunk.bytes).map(Result::unwrap) {
                let base = batch.header().base_offset();
                assert!(bases.last() < Some(&base), "offset {base} is doubled or out of order");
                assert_eq!(batch.bytes()[CHECKSUM_AT..], self.written[&base][CHECKSUM_AT..]);
                bases.push(base);
            }
            from = chunk.next;
        }
    }

    /// A recovered log takes a batch, and has it and all survivors after the next power cut.
    fn assert_carries_on(mut self, mut log: Log, disk: &MemoryDisk, mut survivors: Vec<Offset>) {
        // No checksum covers an epoch, so damage may have raised the log's.
        self.epoch = self.epoch.max(log.position().epoch.unwrap_or_default());
        survivors.push(log.end());
        self.append(&mut log, 1, 1);
        self.take(&Step::Sync, &mut log);
        drop(log);
        disk.power_cut();
        assert_eq!(self.try_read(&open(disk).unwrap()).unwrap(), survivors);
    }
}

impl Damage {
    fn strike(&self, disk: &MemoryDisk, file: u8) {
        let folder = Path::new("/").join(folder_name(TOPIC, 0));
        let mut entries = disk.list(&folder).unwrap_or_default();
        entries.retain(|entry| entry.size > 0 && !entry.is_dir);
        let Some(entry) = entries.iter().cycle().nth(file.into()) else { return };
        let (path, size) = (folder.join(&entry.name), entry.size);
        let file = disk.open(&path).unwrap();
        let struck = match *self {
            Self::FlipBit(bit) => disk.flip_bit(&path, u64::from(bit) % (8 * size)),
            Self::Fill { at, length, byte } => {
                let filler = vec![byte; length.into()];
                file.write_at(&[IoSlice::new(&filler)], u64::from(at) % (size + 1))
            }
            Self::Truncate(to) => file.truncate(u64::from(to) % size),
            Self::Remove => disk.remove(&path),
        };
        struck.and_then(|()| file.sync()).and_then(|()| disk.sync_dir(&folder)).unwrap();
    }
}
