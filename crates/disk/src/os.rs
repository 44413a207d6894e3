//! The operating system's files.

mod mapping;
mod origins;
mod read_only;
mod removal;

use std::fs::{self, OpenOptions};
use std::io::{self, IoSlice};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use rustix::io::{pwritev, retry_on_intr};
use tokio::runtime::Handle;

use crate::{Disk, Entry, File, Job, Mapping, Space};
use mapping::OsMapping;
pub use origins::Origin;
pub use read_only::ReadOnlyDisk;

/// The real file system.
#[derive(Clone, Debug)]
pub struct OsDisk {
    runtime: Handle,
}

impl OsDisk {
    /// Offloaded jobs run on the blocking threads of `runtime`.
    pub fn new(runtime: Handle) -> Self {
        Self { runtime }
    }
}

impl Disk for OsDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(OsFile(read_write().open(path)?.into())))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(OsFile(read_write().create_new(true).open(path)?.into())))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<Entry>> {
        list(dir)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        removal::remove(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        // The parent of a bare relative name is the empty path.
        let dir = if dir.as_os_str().is_empty() { Path::new(".") } else { dir };
        fs::File::open(dir)?.sync_all()
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        space(path)
    }

    fn offload(&self, job: Job) {
        self.runtime.spawn_blocking(job);
    }
}

fn read_write() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

fn space(path: &Path) -> io::Result<Space> {
    let volume = rustix::fs::statvfs(path)?;
    Ok(Space {
        total: volume.f_blocks.saturating_mul(volume.f_frsize),
        usable: volume.f_bavail.saturating_mul(volume.f_frsize),
        used: volume.f_blocks.saturating_sub(volume.f_bfree).saturating_mul(volume.f_frsize),
    })
}

fn list(dir: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir)? {
        entries.extend(describe(&entry?)?);
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// `None` for a name that vanished during the listing. Links are followed.
fn describe(entry: &fs::DirEntry) -> io::Result<Option<Entry>> {
    match fs::metadata(entry.path()) {
        Ok(metadata) => Ok(Some(Entry {
            name: entry.file_name().to_string_lossy().into_owned(),
            is_dir: metadata.is_dir(),
            size: metadata.len(),
        })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

#[derive(Debug)]
struct OsFile(Arc<fs::File>);

impl File for OsFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn write_at(&self, parts: &[IoSlice<'_>], mut position: u64) -> io::Result<()> {
        let mut written = retry_on_intr(|| pwritev(&self.0, parts, position))?;
        // A short write is rare; finishing it part by part brings out the error behind it.
        for part in parts {
            let done = written.min(part.len());
            self.0.write_all_at(&part[done..], position + done as u64)?;
            written -= done;
            position += part.len() as u64;
        }
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, position)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    #[cfg(target_os = "linux")]
    fn reserve(&self, range: std::ops::Range<u64>) {
        use rustix::fs::{FallocateFlags, fallocate};
        _ = fallocate(&self.0, FallocateFlags::KEEP_SIZE, range.start, range.end - range.start);
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Mapping>> {
        Ok(Arc::new(OsMapping::new(&self.0, capacity)?))
    }
}
