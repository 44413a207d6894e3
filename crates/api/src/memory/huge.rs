//! Asks for huge pages, with which reading, checking and writing a large request misses the TLB less.
#![allow(unsafe_code)]

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// An empty vector, whose whole huge pages are such if the system will have it.
pub(super) fn with_capacity(size: usize) -> Vec<u8> {
    let mut bytes = Vec::<u8>::with_capacity(size);
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE_BYTES);
    let length = size.saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if length > 0 {
        advise(&mut bytes.spare_capacity_mut()[skipped..][..length]);
    }
    bytes
}

#[cfg(target_os = "linux")]
fn advise<T>(pages: &mut [T]) {
    use rustix::mm::{Advice, madvise};
    // SAFETY: the pages are ours, and this advice changes none of their bytes.
    _ = unsafe { madvise(pages.as_mut_ptr().cast(), size_of_val(pages), Advice::LinuxHugepage) };
}

#[cfg(not(target_os = "linux"))]
fn advise<T>(_: &mut [T]) {}
