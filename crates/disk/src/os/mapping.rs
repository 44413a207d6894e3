//! A file mapped to read, and the system calls that manage its pages.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::{fs, hint, io, slice};

use bytes::Bytes;
use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::param::page_size;

use super::origins::Listing;
use crate::Mapping;

/// How many pages one `mincore` call asks about.
const PAGES_PER_QUERY: usize = 512;

#[derive(Debug)]
pub(super) struct OsMapping {
    /// First, so that it is dropped first.
    _listing: Listing,
    /// Raw, because the part past the file's end must never be borrowed.
    raw: MmapRaw,
}

impl OsMapping {
    pub(super) fn new(file: &Arc<fs::File>, capacity: usize) -> io::Result<Self> {
        let raw = MmapOptions::new().len(capacity).map_raw_read_only(&**file)?;
        let start = raw.as_ptr().addr();
        Ok(Self { _listing: Listing::new(start..start + capacity, file), raw })
    }

    fn check(&self, range: &Range<usize>) {
        assert!(range.start <= range.end && range.end <= self.raw.len(), "outside the mapping");
    }

    fn bytes(&self, range: Range<usize>) -> &[u8] {
        self.check(&range);
        // SAFETY: the range lies in the mapping. By the contracts of `Mapping` and `File` it has
        // been written, and is neither cut nor rewritten while it is held.
        unsafe { slice::from_raw_parts(self.raw.as_ptr().add(range.start), range.len()) }
    }

    /// `start` is the first byte of a page, and `length` covers at most `PAGES_PER_QUERY` pages.
    fn are_pages_resident(&self, start: usize, length: usize) -> bool {
        let mut pages = [0_u8; PAGES_PER_QUERY];
        let address = self.raw.as_mut_ptr().wrapping_add(start);
        // SAFETY: the kernel writes one byte per page, for which `pages` has room.
        let status = unsafe { libc::mincore(address.cast(), length, pages.as_mut_ptr().cast()) };
        status == 0 && pages[..length.div_ceil(page_size())].iter().all(|page| page & 1 == 1)
    }

    #[cfg(target_os = "linux")]
    fn populate(&self, range: &Range<usize>) -> io::Result<()> {
        self.raw.advise_range(memmap2::Advice::PopulateRead, range.start, range.len())
    }

    #[cfg(not(target_os = "linux"))]
    fn populate(&self, _: &Range<usize>) -> io::Result<()> {
        Err(io::ErrorKind::InvalidInput.into())
    }

    fn touch(&self, range: Range<usize>) {
        let bytes = self.bytes(range);
        for byte in bytes.iter().step_by(page_size()).chain(bytes.last()) {
            hint::black_box(*byte);
        }
    }
}

impl Mapping for OsMapping {
    fn slice(self: Arc<Self>, range: Range<usize>) -> Bytes {
        Bytes::from_owner(Held { mapping: self, range })
    }

    fn is_resident(&self, range: Range<usize>) -> bool {
        self.check(&range);
        let step = PAGES_PER_QUERY * page_size();
        (range.start - range.start % page_size()..range.end)
            .step_by(step)
            .all(|start| self.are_pages_resident(start, step.min(range.end - start)))
    }

    fn load(&self, range: Range<usize>) -> io::Result<()> {
        self.check(&range);
        match self.populate(&range) {
            // Linux before 5.14 and other systems can only fault the pages in.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => self.touch(range),
            populated => populated?,
        }
        Ok(())
    }

    fn release(&self, range: Range<usize>) {
        self.check(&range);
        // SAFETY: the mapping is shared and read-only, so its pages come back with the same bytes.
        // If the advice is refused they merely stay resident.
        let _ = unsafe {
            self.raw.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
        };
    }
}

/// A range that keeps its mapping alive.
struct Held {
    mapping: Arc<OsMapping>,
    range: Range<usize>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        self.mapping.bytes(self.range.clone())
    }
}
