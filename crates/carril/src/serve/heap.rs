//! Gives freed memory back to the system.
#![allow(unsafe_code)]

/// glibc keeps what is freed in the middle of each thread's heap, so a node would otherwise stay at
/// the sum of every thread's peak.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) async fn keep_trimmed() {
    const PERIOD: std::time::Duration = std::time::Duration::from_secs(30);

    loop {
        tokio::time::sleep(PERIOD).await;
        // SAFETY: it touches only free memory, under the allocator's own locks.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) async fn keep_trimmed() {}
