//! A file system in memory that fails in every way a real one may, reproducibly from a seed.

mod content;
mod file;
mod tree;

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::{Mutex, MutexGuard};

use crate::{Disk, Entry, File, Job, Space};
use file::MemoryFile;
use tree::Tree;

/// The size that a volume without a limit reports.
const UNLIMITED_BYTES: u64 = 1 << 40;

/// A disk for tests and the simulator. Clones share the same files, and stay usable after a crash.
/// Only the root folder exists at first.
#[derive(Clone)]
pub struct MemoryDisk {
    machine: Arc<Mutex<Machine>>,
    offload: Arc<dyn Fn(Job) + Send + Sync>,
}

struct Machine {
    tree: Tree,
    rng: fastrand::Rng,
    /// Counts crashes. Handles and jobs belong to the process in which they were made.
    process: u64,
    space_limit: Option<u64>,
    failing_syncs: u32,
    changes_until_halt: Option<u32>,
    syncs: u64,
}

impl MemoryDisk {
    /// An empty disk that runs offloaded jobs at once, on the caller's thread.
    pub fn new(seed: u64) -> Self {
        let machine = Machine {
            tree: Tree::default(),
            rng: fastrand::Rng::with_seed(seed),
            process: 0,
            space_limit: None,
            failing_syncs: 0,
            changes_until_halt: None,
            syncs: 0,
        };
        Self { machine: Arc::new(Mutex::new(machine)), offload: Arc::new(|job| job()) }
    }

    /// Hands offloaded jobs to `hook`, which may run them later. After a crash they do nothing.
    pub fn with_offload(self, hook: impl Fn(Job) + Send + Sync + 'static) -> Self {
        Self { offload: Arc::new(hook), ..self }
    }

    /// Kills the process: what it wrote stays, unsynced, while its open files and jobs are void.
    pub fn crash(&self) {
        let mut machine = self.machine.lock();
        machine.process += 1;
        machine.changes_until_halt = None;
    }

    /// A crash that keeps an arbitrary subset of the unsynced sectors, sizes and names.
    pub fn power_cut(&self) {
        self.crash();
        let Machine { tree, rng, .. } = &mut *self.machine.lock();
        tree.power_cut(rng);
    }

    /// Lets `changes` more writes, syncs or changes of names through and fails the rest until the
    /// next crash, which thereby strikes in the middle of an operation.
    pub fn halt_after(&self, changes: u32) {
        self.machine.lock().changes_until_halt = Some(changes);
    }

    /// Once the files hold `bytes` in all, writes and new names fail with `StorageFull`.
    pub fn limit_space(&self, bytes: Option<u64>) {
        self.machine.lock().space_limit = bytes;
    }

    /// The size of all files together.
    pub fn used(&self) -> u64 {
        self.machine.lock().tree.used()
    }

    /// Fails the next `count` syncs. As on Linux, a later sync does not write what they missed.
    pub fn fail_syncs(&self, count: u32) {
        self.machine.lock().failing_syncs = count;
    }

    /// How many syncs of files and folders have been asked for.
    pub fn syncs(&self) -> u64 {
        self.machine.lock().syncs
    }

    /// Flips one bit of a file, counted from its start, in the cache and on the device.
    pub fn flip_bit(&self, path: &Path, bit: u64) -> io::Result<()> {
        self.machine.lock().tree.file(path)?.lock().flip_bit(bit)
    }

    /// Makes what has been written so far cold, until it is loaded.
    pub fn drop_caches(&self) {
        self.machine.lock().tree.files().iter().for_each(|file| file.lock().cool());
    }

    fn changing(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.machine.lock();
        machine.admit_change()?;
        Ok(machine)
    }
}

impl Machine {
    fn admit_change(&mut self) -> io::Result<()> {
        match &mut self.changes_until_halt {
            Some(0) => return Err(io::Error::other("the disk has halted")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn admit_sync(&mut self) -> io::Result<()> {
        self.syncs += 1;
        let Some(left) = self.failing_syncs.checked_sub(1) else { return Ok(()) };
        self.failing_syncs = left;
        Err(io::Error::other("the device failed to write"))
    }

    fn admit_name(&self) -> io::Result<()> {
        if self.room() == 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn room(&self) -> u64 {
        self.space_limit.map_or(UNLIMITED_BYTES, |limit| limit.saturating_sub(self.tree.used()))
    }
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let machine = self.machine.lock();
        Ok(MemoryFile::open(&self.machine, machine.process, machine.tree.file(path)?))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let mut machine = self.changing()?;
        machine.admit_name()?;
        let content = machine.tree.create_file(path)?;
        Ok(MemoryFile::open(&self.machine, machine.process, content))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.changing()?;
        if machine.tree.list(path).is_err() {
            machine.admit_name()?;
        }
        machine.tree.create_folders(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<Entry>> {
        self.machine.lock().tree.list(dir)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.changing()?.tree.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.changing()?.tree.remove(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let mut machine = self.changing()?;
        machine.admit_sync()?;
        machine.tree.sync(dir)
    }

    fn space(&self, _: &Path) -> io::Result<Space> {
        let machine = self.machine.lock();
        let (total, usable) = (machine.space_limit.unwrap_or(UNLIMITED_BYTES), machine.room());
        Ok(Space { total, usable, used: total - usable })
    }

    fn offload(&self, job: Job) {
        let machine = self.machine.clone();
        let process = machine.lock().process;
        (self.offload)(Box::new(move || {
            let is_alive = machine.lock().process == process;
            if is_alive {
                job();
            }
        }));
    }
}

impl fmt::Debug for MemoryDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryDisk").finish_non_exhaustive()
    }
}
