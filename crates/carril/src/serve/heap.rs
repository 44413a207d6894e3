//! Gives freed memory back to the system.
#![allow(unsafe_code)]

/// glibc keeps what is freed, so a node would otherwise stay at the sum of every thread's peak.
/// There is a heap for each of the `lasting_threads`, and those that come and go share them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) async fn keep_trimmed(lasting_threads: usize) {
    const PERIOD: std::time::Duration = std::time::Duration::from_secs(30);
    // Left alone, glibc raises both of these with each larger block that is freed.
    const OWN_MAPPING_BYTES: libc::c_int = 1 << 20;
    /// What may stay free at the end of a thread's heap, which a trim does not reach.
    const FREE_END_BYTES: libc::c_int = 256 << 10;

    for (limit, value) in [
        (libc::M_MMAP_THRESHOLD, OWN_MAPPING_BYTES),
        (libc::M_TRIM_THRESHOLD, FREE_END_BYTES),
        (libc::M_ARENA_MAX, lasting_threads.try_into().unwrap_or(libc::c_int::MAX)),
    ] {
        // SAFETY: it sets a number, under the allocator's own lock.
        unsafe { libc::mallopt(limit, value) };
    }
    loop {
        tokio::time::sleep(PERIOD).await;
        // SAFETY: it touches only free memory, under the allocator's own locks.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) async fn keep_trimmed(_: usize) {}
