//! The narrow interface through which Carril reaches files.
//!
//! [`Disk`] is the entry point: [`OsDisk`] in production, [`MemoryDisk`] under simulated faults.
//! It knows nothing of what the files hold.

mod memory;
mod os;

use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

pub use memory::MemoryDisk;
pub use os::{Origin, OsDisk, ReadOnlyDisk};

/// The pause before a write that found the disk full is tried again.
const FULL_DISK_PAUSE: Duration = Duration::from_secs(1);

/// Work that may block.
pub type Job = Box<dyn FnOnce() + Send>;

/// A file system. Every method may block; callers on a network thread go through [`blocking`].
///
/// A created, renamed or removed name is durable only after [`Disk::sync_dir`] on its parent.
pub trait Disk: Debug + Send + Sync + 'static {
    /// Opens an existing file to read and write.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Creates an empty file, or fails if the name is taken.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Creates a folder and its missing parents.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// A folder's entries, sorted by name.
    fn list(&self, dir: &Path) -> io::Result<Vec<Entry>>;
    /// Renames a file or folder. A file replaces a file of that name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file, or a folder with all it holds. Open files and mappings stay readable.
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    /// The size of the volume that holds `path`, and what is left of it.
    fn space(&self, path: &Path) -> io::Result<Space>;
    /// Runs `job` where blocking harms no connection.
    fn offload(&self, job: Job);
}

/// An open file.
pub trait File: Debug + Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Writes all of `parts`, back to back. After an error any prefix may have been written.
    fn write_at(&self, parts: &[IoSlice<'_>], position: u64) -> io::Result<()>;
    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
    /// Cuts the file. The caller makes sure that no reader holds mapped bytes past `size`.
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// Asks for the blocks of `range` ahead of its writes, which makes those cheaper. The size stays,
    /// and [`File::truncate`] gives back what was not used. It is only a hint, so it cannot fail.
    fn reserve(&self, _range: Range<u64>) {}
    /// Makes the data and the size durable.
    fn sync(&self) -> io::Result<()>;
    /// Maps the first `capacity` bytes to read. The file may be shorter and grow into the mapping,
    /// which outlives this handle.
    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Mapping>>;
}

/// A read-only view of a file. Ranges must lie within what has been written.
pub trait Mapping: Debug + Send + Sync {
    /// The bytes of `range`, without a copy. They keep the mapping alive.
    fn slice(self: Arc<Self>, range: Range<usize>) -> Bytes;
    /// Whether `range` can be read without waiting for the device.
    fn is_resident(&self, range: Range<usize>) -> bool;
    /// Brings `range` into memory, so that a failing device is an error here and no signal later.
    fn load(&self, range: Range<usize>) -> io::Result<()>;
    /// Stops counting `range` as this process's memory. It stays readable.
    fn release(&self, range: Range<usize>);
}

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub is_dir: bool,
    pub size: u64,
}

/// A volume's room, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total: u64,
    pub usable: u64,
    /// Less than the rest, where blocks are reserved or a quota applies.
    pub used: u64,
}

/// An I/O error that names its file.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {source}", path.display())]
pub struct DiskError {
    pub action: &'static str,
    pub path: PathBuf,
    pub source: io::Error,
}

impl DiskError {
    /// Whether the volume or the quota is spent, so that the same call may succeed later.
    pub fn is_full(&self) -> bool {
        matches!(self.source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    }

    /// Whether the same write may be tried again once there is space. A failed sync never may: the
    /// kernel can have dropped the pages that it could not write.
    pub fn awaits_space(&self) -> bool {
        self.is_full() && self.action != "sync"
    }

    /// Whether a file could not be opened for want of a descriptor, so that nothing was attempted.
    pub fn lacks_descriptor(&self) -> bool {
        matches!(self.source.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
    }
}

/// Adds the file's name to an I/O error.
pub trait Naming<T> {
    fn naming(self, action: &'static str, path: &Path) -> Result<T, DiskError>;
}

impl<T> Naming<T> for io::Result<T> {
    fn naming(self, action: &'static str, path: &Path) -> Result<T, DiskError> {
        self.map_err(|source| DiskError { action, path: path.to_owned(), source })
    }
}

/// Runs `job` through [`Disk::offload`] and waits for its result. The job runs even if the future
/// is dropped. If the disk drops the job, because the process is ending, the future never ends.
pub async fn blocking<T: Send + 'static>(
    disk: &dyn Disk,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    disk.offload(Box::new(move || drop(sender.send(job()))));
    match receiver.await {
        Ok(result) => result,
        Err(_) => std::future::pending().await,
    }
}

/// Repeats `write` for as long as it finds the disk full, and warns of that once.
pub async fn when_there_is_space<T, F>(write: impl Fn() -> F) -> Result<T, DiskError>
where
    F: Future<Output = Result<T, DiskError>>,
{
    let mut outcome = write().await;
    if let Some(error) = outcome.as_ref().err().filter(|error| error.awaits_space()) {
        tracing::warn!(%error, "waiting for disk space");
    }
    while outcome.as_ref().is_err_and(DiskError::awaits_space) {
        tokio::time::sleep(FULL_DISK_PAUSE).await;
        outcome = write().await;
    }
    outcome
}

/// A whole file's bytes, or `None` if it does not exist.
pub fn read_file(disk: &dyn Disk, path: &Path) -> Result<Option<Vec<u8>>, DiskError> {
    let file = match disk.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.naming("open", path)?,
    };
    let mut bytes = vec![0; file.size().naming("read", path)? as usize];
    file.read_at(&mut bytes, 0).naming("read", path)?;
    Ok(Some(bytes))
}

/// Replaces a file durably: after a crash it holds the old bytes or the new ones.
pub fn replace_file(disk: &dyn Disk, path: &Path, bytes: &[u8]) -> Result<(), DiskError> {
    let draft = path.with_added_extension("tmp");
    remove_if_present(disk, &draft)?;
    let file = disk.create(&draft).naming("create", &draft)?;
    file.write_at(&[IoSlice::new(bytes)], 0).naming("write", &draft)?;
    file.sync().naming("sync", &draft)?;
    disk.rename(&draft, path).naming("rename", &draft)?;
    let dir = path.parent().unwrap_or(Path::new("."));
    disk.sync_dir(dir).naming("sync", dir)
}

/// Removes a file or folder that may not exist.
pub fn remove_if_present(disk: &dyn Disk, path: &Path) -> Result<(), DiskError> {
    match disk.remove(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.naming("remove", path),
    }
}
