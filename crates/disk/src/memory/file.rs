//! Open files and mappings of the simulated disk. Where a real process would get SIGBUS or see
//! mapped bytes change, these panic.

use std::io::{self, IoSlice};
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Weak};
use std::{fmt, mem};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use super::Machine;
use super::content::Content;
use crate::{File, Mapping};

/// A file's content, and the mapped ranges of it that have been handed out.
#[derive(Default)]
pub(super) struct Inode {
    content: Content,
    lent: Vec<Weak<Loan>>,
}

struct Loan {
    process: u64,
    range: Range<usize>,
    bytes: Vec<u8>,
}

struct Held(Arc<Loan>);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl Inode {
    fn assert_not_held(&self, process: u64, changed: Range<usize>) {
        for loan in self.lent.iter().filter_map(Weak::upgrade) {
            let overlaps = loan.range.start.max(changed.start) < loan.range.end.min(changed.end);
            assert!(
                !(overlaps && loan.process == process),
                "SIGBUS: bytes {changed:?} were cut or rewritten while a reader holds {:?}",
                loan.range
            );
        }
    }
}

impl Deref for Inode {
    type Target = Content;

    fn deref(&self) -> &Content {
        &self.content
    }
}

impl DerefMut for Inode {
    fn deref_mut(&mut self) -> &mut Content {
        &mut self.content
    }
}

#[derive(Clone)]
pub(super) struct MemoryFile {
    machine: Arc<Mutex<Machine>>,
    process: u64,
    inode: Arc<Mutex<Inode>>,
}

impl MemoryFile {
    pub(super) fn open(
        machine: &Arc<Mutex<Machine>>,
        process: u64,
        inode: Arc<Mutex<Inode>>,
    ) -> Arc<dyn File> {
        Arc::new(Self { machine: machine.clone(), process, inode })
    }

    fn alive(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.machine.lock();
        if machine.process != self.process {
            return Err(io::Error::other("the process that opened this file has crashed"));
        }
        Ok(machine)
    }

    fn changing(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.alive()?;
        machine.admit_change()?;
        Ok(machine)
    }
}

impl File for MemoryFile {
    fn size(&self) -> io::Result<u64> {
        let _machine = self.alive()?;
        Ok(self.inode.lock().bytes().len() as u64)
    }

    fn write_at(&self, parts: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        let machine = self.changing()?;
        let room = machine.room() as usize;
        let (mut inode, position) = (self.inode.lock(), position as usize);
        let bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        let fitting = (inode.bytes().len() + room).saturating_sub(position).min(bytes.len());
        if fitting > 0 {
            inode.assert_not_held(self.process, position..position + fitting);
            inode.write(&bytes[..fitting], position);
        }
        if fitting < bytes.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let _machine = self.alive()?;
        let inode = self.inode.lock();
        let range = position as usize..position as usize + buffer.len();
        buffer.copy_from_slice(inode.bytes().get(range).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let _machine = self.changing()?;
        let mut inode = self.inode.lock();
        inode.assert_not_held(self.process, size as usize..usize::MAX);
        inode.resize(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.changing()?;
        let mut inode = self.inode.lock();
        machine.admit_sync().inspect_err(|_| inode.forget_dirty_sectors())?;
        inode.sync();
        Ok(())
    }

    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Mapping>> {
        let _machine = self.alive()?;
        Ok(Arc::new(MemoryMapping { file: self.clone(), capacity }))
    }
}

impl fmt::Debug for MemoryFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryFile").finish_non_exhaustive()
    }
}

#[derive(Debug)]
struct MemoryMapping {
    file: MemoryFile,
    capacity: usize,
}

impl MemoryMapping {
    fn inode(&self, range: &Range<usize>) -> MutexGuard<'_, Inode> {
        assert!(range.start <= range.end && range.end <= self.capacity, "outside the mapping");
        self.file.inode.lock()
    }
}

impl Mapping for MemoryMapping {
    fn slice(self: Arc<Self>, range: Range<usize>) -> Bytes {
        let mut inode = self.inode(&range);
        let Some(bytes) = inode.bytes().get(range.clone()).map(<[u8]>::to_vec) else {
            panic!("SIGBUS: mapped bytes {range:?} lie past the end of the file");
        };
        let loan = Arc::new(Loan { process: self.file.process, range, bytes });
        let live = mem::take(&mut inode.lent).into_iter().filter(|loan| loan.strong_count() > 0);
        inode.lent = live.chain([Arc::downgrade(&loan)]).collect();
        Bytes::from_owner(Held(loan))
    }

    fn is_resident(&self, range: Range<usize>) -> bool {
        self.inode(&range).is_warm_from(range.start)
    }

    fn load(&self, range: Range<usize>) -> io::Result<()> {
        let _machine = self.file.alive()?;
        let mut inode = self.inode(&range);
        inode.bytes().get(range.clone()).ok_or(io::ErrorKind::UnexpectedEof)?;
        inode.warm_from(range.start);
        Ok(())
    }

    /// Nothing is counted here, so only the range is checked.
    fn release(&self, range: Range<usize>) {
        drop(self.inode(&range));
    }
}
