//! Marks a thread as one whose work is long and not urgent.
#![allow(unsafe_code)]

/// Linux from 6.12 on lets a thread that wakes interrupt one with a longer time slice. The share of
/// the CPU stays, so unlike a lower priority this starves nothing.
#[cfg(target_os = "linux")]
pub(super) fn give_way() {
    const SLICE_NS: u64 = 20_000_000;

    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: 0,
        sched_flags: libc::SCHED_FLAG_KEEP_POLICY as u64,
        sched_nice: rustix::process::getpriority_process(None).unwrap_or(0),
        sched_priority: 0,
        sched_runtime: SLICE_NS,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads `attributes`, as far as their size. A refusal changes nothing.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn give_way() {}
