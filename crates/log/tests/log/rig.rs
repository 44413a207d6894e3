//! A log on a simulated disk, and batches to fill it with.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carril_disk::{Disk, MemoryDisk};
use carril_log::{
    AppendError, Appended, Chunk, FirstBatch, Limits, Log, LogConfig, Recovery, Store,
};
use carril_wire::batch::{BatchBuilder, CheckedBatch, batches};
use carril_wire::{LeaderEpoch, Offset, PartitionId, ProducerId, Timestamp, TopicId};

pub const NOW: Timestamp = Timestamp(1_000_000);
pub const LIMITS: Limits = Limits { open_files: 4, mappings: 4 };
/// The size of a batch from [`plain`].
pub const BATCH: usize = 200;
pub const CONFIG: LogConfig = LogConfig {
    segment_bytes: 10 * BATCH as u64,
    segment_ms: i64::MAX,
    index_interval_bytes: 2 * BATCH,
    retention_ms: None,
    retention_bytes: None,
    producer_expiry_ms: 64_000,
};

pub fn partition(topic: u64) -> PartitionId {
    PartitionId { topic: TopicId::random(&mut fastrand::Rng::with_seed(topic)), index: 0 }
}

pub fn builder(timestamp: i64) -> BatchBuilder {
    let mut builder = BatchBuilder::new();
    builder.push(Timestamp(timestamp), None, Some(&[b'v'; BATCH - 70]));
    builder
}

/// A batch of one record.
pub fn plain(timestamp: i64) -> CheckedBatch {
    builder(timestamp).finish()
}

/// A batch of a little more than that.
pub fn weighing(bytes: usize) -> CheckedBatch {
    let mut builder = BatchBuilder::new();
    builder.push(NOW, None, Some(&vec![b'v'; bytes]));
    builder.finish()
}

pub fn sequenced(producer: i64, epoch: i16, sequence: i32) -> CheckedBatch {
    let mut builder = builder(NOW.0);
    builder.producer(ProducerId(producer), epoch, sequence);
    builder.finish()
}

pub fn file(name: &str) -> PathBuf {
    Path::new("/t-0").join(name)
}

pub fn segment(base: i64) -> PathBuf {
    file(&format!("{base:020}.log"))
}

pub fn read(log: &Log, from: i64, max_bytes: usize) -> Chunk {
    let reader = log.reader(Offset(from), log.end(), max_bytes, FirstBatch::Whole).unwrap();
    reader.try_read().unwrap_or_else(|| reader.read().unwrap())
}

pub fn contents(log: &Log) -> Vec<u8> {
    let (mut bytes, mut from) = (Vec::new(), log.start());
    while from < log.end() {
        let chunk = read(log, from.0, usize::MAX);
        bytes.extend_from_slice(&chunk.bytes);
        from = chunk.next;
    }
    bytes
}

pub fn bases(bytes: &[u8]) -> Vec<i64> {
    batches(bytes).map(|batch| batch.unwrap().header().base_offset().0).collect()
}

pub fn all(offsets: Range<i64>) -> Vec<i64> {
    offsets.collect()
}

pub struct Rig {
    pub disk: MemoryDisk,
    pub store: Store,
    pub log: Log,
    pub config: LogConfig,
    pub recovery: Recovery,
}

impl Rig {
    pub fn new(seed: u64) -> Self {
        Self::open(MemoryDisk::new(seed), CONFIG)
    }

    /// A log of `count` batches, ten to a segment, each dated by its offset, all in a checkpoint.
    pub fn holding(count: i64) -> Self {
        let mut rig = Self::new(1);
        rig.fill(count);
        rig.checkpoint();
        rig
    }

    pub fn open(disk: MemoryDisk, config: LogConfig) -> Self {
        let store = Store::new(Arc::new(disk.clone()), "/", LIMITS);
        let (log, recovery) = Log::open(&store, "t", partition(1), config, NOW).unwrap();
        Self { disk, store, log, config, recovery }
    }

    pub fn crash(&mut self) {
        self.disk.crash();
        *self = Self::open(self.disk.clone(), self.config);
    }

    pub fn power_cut(&mut self) {
        self.disk.power_cut();
        self.crash();
    }

    /// Appends in the epoch of the last batch.
    pub fn append(&mut self, mut batch: CheckedBatch) -> Result<Appended, AppendError> {
        self.log.append(&mut batch, self.log.position().epoch.unwrap_or_default(), NOW)
    }

    pub fn fill(&mut self, count: i64) {
        self.fill_in(self.log.position().epoch.unwrap_or_default().0, count);
    }

    pub fn fill_in(&mut self, epoch: i32, count: i64) {
        for _ in 0..count {
            self.log.append(&mut plain(self.log.end().0), LeaderEpoch(epoch), NOW).unwrap();
        }
    }

    pub fn sync(&mut self) {
        let job = self.log.begin_sync().unwrap();
        self.log.finish_sync(job.run()).unwrap();
    }

    pub fn checkpoint(&mut self) {
        if let Some(job) = self.log.begin_checkpoint(self.log.end()) {
            self.log.finish_sync(job.run()).unwrap();
        }
    }

    pub fn offsets(&self) -> Vec<i64> {
        bases(&contents(&self.log))
    }

    /// Scrubs until all is checked or damage is found.
    pub fn scrub(&self) {
        while self.log.scrub_job().is_some_and(|job| job.run().is_ok()) {}
    }

    /// Flips a bit, counted from the start of the batch at `offset`, in a log from [`Self::holding`].
    pub fn flip(&self, offset: i64, bit: u64) {
        let start = (offset % 10) as u64 * BATCH as u64 * 8;
        self.disk.flip_bit(&segment(offset - offset % 10), start + bit).unwrap();
    }

    /// The names in the log's folder that end in `suffix`, with their sizes.
    pub fn files(&self, suffix: &str) -> Vec<(String, u64)> {
        let entries = self.disk.list(Path::new("/t-0")).unwrap().into_iter();
        entries.filter(|e| e.name.ends_with(suffix)).map(|e| (e.name, e.size)).collect()
    }

    pub fn segment_sizes(&self) -> Vec<usize> {
        self.files(".log").iter().map(|&(_, size)| size as usize).collect()
    }

    pub fn bytes_set_aside(&self) -> usize {
        let root = Path::new("/set-aside");
        let incidents = self.disk.list(root).unwrap_or_default().into_iter();
        let files = incidents.flat_map(|n| self.disk.list(&root.join(n.name).join("t-0")).unwrap());
        files.map(|entry| entry.size as usize).sum()
    }
}

/// How many seeds a randomised test tries.
pub fn seeds(default: u64) -> u64 {
    std::env::var("CARRIL_TEST_SEEDS").map_or(default, |count| count.parse().unwrap())
}
