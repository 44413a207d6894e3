//! Gives freed memory back to the system.
#![allow(unsafe_code)]

/// glibc keeps what is freed, so a node would otherwise stay at the sum of every thread's peak.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) async fn keep_trimmed() {
    const PERIOD: std::time::Duration = std::time::Duration::from_secs(30);
    /// A larger block is a mapping of its own, and no more stays free at the end of a thread's heap,
    /// which a trim does not reach. Left alone, glibc raises both limits with each larger block.
    const LARGE_BYTES: libc::c_int = 1 << 20;

    for limit in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: it sets a number, under the allocator's own lock.
        unsafe { libc::mallopt(limit, LARGE_BYTES) };
    }
    loop {
        tokio::time::sleep(PERIOD).await;
        // SAFETY: it touches only free memory, under the allocator's own locks.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) async fn keep_trimmed() {}
