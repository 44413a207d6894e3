//! Lowers a thread's standing with the scheduler.
#![allow(unsafe_code)]

/// Linux from 6.12 on lets a thread that wakes interrupt one with a longer time slice, unless it has
/// just had more than its share. The lower priority makes that rare, and on a saturated core still
/// leaves a third of what another thread gets.
#[cfg(target_os = "linux")]
pub(crate) fn lower() {
    use rustix::process::{getpid, getpriority_process};

    const SLICE_NS: u64 = 20_000_000;
    const NICER_BY: i32 = 5;

    // That of the main thread, since this one may have inherited a lower one.
    let usual = getpriority_process(Some(getpid())).unwrap_or(0);
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: 0,
        sched_flags: libc::SCHED_FLAG_KEEP_POLICY as u64,
        sched_nice: usual + NICER_BY,
        sched_priority: 0,
        sched_runtime: SLICE_NS,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads `attributes`, as far as their size. A refusal changes nothing.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn lower() {}
