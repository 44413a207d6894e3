//! The operating system's files, for a tool that must change none of them.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use super::{OsFile, list, space};
use crate::{Disk, Entry, File, Job, Space};

/// Opens files only to read, and refuses every change. It works on a read-only volume.
#[derive(Clone, Copy, Debug)]
pub struct ReadOnlyDisk;

impl Disk for ReadOnlyDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(OsFile(fs::File::open(path)?.into())))
    }

    fn create(&self, _: &Path) -> io::Result<Arc<dyn File>> {
        refuse()
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        refuse()
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<Entry>> {
        list(dir)
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        refuse()
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        refuse()
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        refuse()
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        space(path)
    }

    fn offload(&self, job: Job) {
        job();
    }
}

fn refuse<T>() -> io::Result<T> {
    Err(io::ErrorKind::ReadOnlyFilesystem.into())
}
