//! Real files, mappings and threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use carril_disk::OsDisk;
use carril_log::{FirstBatch, Log, LogConfig, LogError, Store};
use carril_wire::batch::{BatchBuilder, batches};
use carril_wire::{LeaderEpoch, Offset};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::rig::{CONFIG, LIMITS, NOW, all, bases, contents, partition, plain, read};

fn store(dir: &TempDir) -> Store {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    Store::new(Arc::new(OsDisk::new(runtime.handle().clone())), dir.path(), LIMITS)
}

fn open(dir: &TempDir, config: LogConfig) -> Log {
    Log::open(&store(dir), "t", partition(1), config, NOW).unwrap().0
}

fn fill(log: &mut Log, epoch: i32, count: usize) {
    for _ in 0..count {
        log.append(&mut plain(0), LeaderEpoch(epoch), NOW).unwrap();
    }
}

#[test]
fn records_come_back_from_real_files() {
    let dir = TempDir::new().unwrap();
    let mut log = open(&dir, CONFIG);
    fill(&mut log, 0, 35);
    log.trim_before(Offset(12));
    let job = log.begin_checkpoint(Offset(30)).unwrap();
    log.finish_sync(job.run()).unwrap();
    fill(&mut log, 0, 10);
    let reopened = open(&dir, CONFIG);
    assert_eq!((bases(&contents(&reopened)), reopened.committed()), (all(12..45), Offset(30)));
}

#[cfg(target_os = "linux")]
#[test]
fn a_busy_segment_reserves_blocks_and_gives_back_the_rest_when_it_is_closed() {
    reserved_blocks_are_given_back_after(|log| {
        log.append(&mut plain(0), LeaderEpoch(0), NOW + std::time::Duration::from_secs(2)).unwrap();
        let job = log.begin_checkpoint(log.end()).unwrap();
        log.finish_sync(job.run()).unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_active_segment_gives_them_back_on_request_though_it_has_no_padding() {
    reserved_blocks_are_given_back_after(|log| {
        assert!(log.has_slack());
        log.shed_slack().unwrap();
        assert!(!log.has_slack());
    });
}

#[cfg(target_os = "linux")]
fn reserved_blocks_are_given_back_after(event: fn(&mut Log)) {
    use std::os::unix::fs::MetadataExt;
    use std::time::{Duration, Instant};
    const SLACK: u64 = 256 << 10;

    let dir = TempDir::new().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let store = Store::new(Arc::new(OsDisk::new(runtime.handle().clone())), dir.path(), LIMITS);
    let config = LogConfig { segment_bytes: 1 << 30, segment_ms: 1000, ..CONFIG };
    let mut log = Log::open(&store, "t", partition(1), config, NOW).unwrap().0;
    let size_and_excess = || {
        let file = dir.path().join(format!("t-0/{:020}.log", 0)).metadata().unwrap();
        (file.len(), (file.blocks() * 512).saturating_sub(file.len()))
    };
    let mut batch = BatchBuilder::new();
    batch.push(NOW, None, Some(&vec![0; 2 << 20]));
    let mut batch = batch.finish();
    log.append(&mut batch, LeaderEpoch(0), NOW).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while size_and_excess().1 < (2 << 20) - SLACK {
        assert!(Instant::now() < deadline, "nothing was reserved");
        thread::yield_now();
    }
    assert_eq!(size_and_excess().0, batch.size() as u64);

    event(&mut log);
    let (size, excess) = size_and_excess();
    assert!(size == batch.size() as u64 && excess < SLACK, "{size} bytes, and {excess} more");
}

#[test]
fn readers_and_checkpoints_race_with_truncation_unharmed() {
    let dir = TempDir::new().unwrap();
    let config = LogConfig { segment_bytes: 20_000, ..CONFIG };
    let (log, is_done) = (Mutex::new(open(&dir, config)), AtomicBool::new(false));
    let until_done = |step: fn(&Mutex<Log>)| {
        while !is_done.load(SeqCst) {
            step(&log);
            thread::yield_now();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| until_done(read_the_tail));
        scope.spawn(|| until_done(checkpoint));
        let writer =
            scope.spawn(|| (0..15).for_each(|epoch| write_and_take_back(&log, epoch))).join();
        is_done.store(true, SeqCst);
        writer.unwrap();
    });
    assert_eq!(bases(&contents(&open(&dir, config))), all(0..15 * 30));
}

fn write_and_take_back(log: &Mutex<Log>, epoch: i32) {
    (0..15).for_each(|_| fill(&mut log.lock(), epoch, 10));
    log.lock().truncate(Offset(i64::from(epoch + 1) * 30)).unwrap();
}

fn read_the_tail(log: &Mutex<Log>) {
    let log = log.lock();
    let from = Offset((log.end().0 - 130).max(0));
    let reader = log.reader(from, log.end(), usize::MAX, FirstBatch::Whole).unwrap();
    drop(log);
    match reader.read() {
        Err(LogError::Stale) => {}
        chunk => {
            assert!(batches(&chunk.unwrap().bytes).all(|batch| batch.unwrap().has_valid_crc()))
        }
    }
}

fn checkpoint(log: &Mutex<Log>) {
    let job = log.lock().begin_checkpoint(Offset(0));
    if let Some(result) = job.map(|job| job.run()) {
        log.lock().finish_sync(result).unwrap();
    }
}

#[cfg(target_os = "linux")]
fn descriptors(dir: &TempDir) -> usize {
    let links = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let targets = links.filter_map(|link| std::fs::read_link(link.path()).ok());
    targets.filter(|target| target.starts_with(dir.path())).count()
}

/// The resident KiB of each mapping of a file in `dir`.
#[cfg(target_os = "linux")]
fn mappings(dir: &TempDir) -> Vec<u64> {
    let smaps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let resident =
        |entry: &str| entry.split_once("Rss:")?.1.split_whitespace().next()?.parse().ok();
    smaps.split(dir.path().to_str().unwrap()).skip(1).filter_map(resident).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn descriptors_and_mappings_stay_within_their_limits() {
    let dir = TempDir::new().unwrap();
    let mut log = open(&dir, CONFIG);
    fill(&mut log, 0, 200);
    assert_eq!(bases(&contents(&log)), all(0..200));
    assert_eq!(descriptors(&dir), LIMITS.open_files);
    assert!((1..=LIMITS.mappings).contains(&mappings(&dir).len()));
}

#[test]
#[cfg(target_os = "linux")]
fn idle_descriptors_and_mappings_are_given_back_and_return_on_demand() {
    let dir = TempDir::new().unwrap();
    let store = store(&dir);
    let mut log = Log::open(&store, "t", partition(1), CONFIG, NOW).unwrap().0;
    fill(&mut log, 0, 35);
    assert_eq!(bases(&contents(&log)), all(0..35));
    store.close_idle();
    fill(&mut log, 0, 1);
    store.close_idle();
    assert_eq!((descriptors(&dir), mappings(&dir).len()), (1, 0));
    store.close_idle();
    assert_eq!(descriptors(&dir), 0);
    fill(&mut log, 0, 1);
    assert_eq!(bases(&contents(&log)), all(0..37));
}

#[test]
#[cfg(target_os = "linux")]
fn pages_are_released_behind_a_reader() {
    let (dir, mut large) = (TempDir::new().unwrap(), BatchBuilder::new());
    let mut log = open(&dir, LogConfig { segment_bytes: 1 << 30, ..CONFIG });
    large.push(NOW, None, Some(&vec![1; 100_000]));
    let mut large = large.finish();
    for offset in 0..200 {
        log.append(&mut large, LeaderEpoch(0), NOW).unwrap();
        assert!(
            read(&log, offset, 1).bytes[100..100_000].iter().step_by(4096).all(|&byte| byte == 1)
        );
    }
    assert!(mappings(&dir)[0] < 4096, "{:?} KiB of 20,000 are resident", mappings(&dir));
}
