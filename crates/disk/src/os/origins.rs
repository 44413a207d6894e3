//! Finds the file behind mapped bytes, so that a socket can take its pages without a copy.
//!
//! Addresses belong to the whole process, and so does this table. It keeps no file open: bytes whose
//! file has been closed are simply written like any others.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

/// By the address at which each mapping ends: where it starts, and its file.
static MAPPINGS: RwLock<BTreeMap<usize, (usize, Weak<File>)>> = RwLock::new(BTreeMap::new());

/// A mapping's place in the table. It must be dropped before the addresses are given back.
#[derive(Debug)]
pub(super) struct Listing {
    end: usize,
}

impl Listing {
    pub(super) fn new(addresses: Range<usize>, file: &Arc<File>) -> Self {
        MAPPINGS.write().insert(addresses.end, (addresses.start, Arc::downgrade(file)));
        Self { end: addresses.end }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        MAPPINGS.write().remove(&self.end);
    }
}

/// The part of an open file that some mapped bytes show.
#[derive(Debug)]
pub struct Origin {
    file: Arc<File>,
    position: u64,
    length: usize,
}

impl Origin {
    /// `None` for other bytes, and on systems where nothing would be gained.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let (address, length) = (bytes.as_ptr().addr(), bytes.len());
        let mappings = cfg!(target_os = "linux").then(|| MAPPINGS.read())?;
        let (_, (start, file)) = mappings.range(address + length.max(1)..).next()?;
        let position = address.checked_sub(*start)? as u64;
        Some(Self { file: file.upgrade()?, position, length })
    }

    /// Like one `write` of the bytes.
    #[cfg(target_os = "linux")]
    pub fn send(&self, socket: BorrowedFd<'_>) -> io::Result<usize> {
        let mut position = self.position;
        Ok(rustix::fs::sendfile(socket, &*self.file, Some(&mut position), self.length)?)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn send(&self, _: BorrowedFd<'_>) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{IoSlice, Read};
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::File as _;
    use crate::os::OsFile;

    #[test]
    fn mapped_bytes_are_sent_from_their_file_while_that_is_open() {
        let file = OsFile(Arc::new(tempfile::tempfile().unwrap()));
        file.write_at(&[IoSlice::new(b"0123456789")], 0).unwrap();
        let bytes = file.map(10).unwrap().slice(3..10);
        let ((near, mut far), mut received) = (UnixStream::pair().unwrap(), [0; 7]);
        assert_eq!(Origin::of(&bytes).unwrap().send(near.as_fd()).unwrap(), 7);
        far.read_exact(&mut received).unwrap();
        assert_eq!(&received, b"3456789");
        assert!(Origin::of(&received).is_none());
        drop(file);
        assert!(Origin::of(&bytes).is_none());
    }
}
