//! Keeps work that is long and not urgent out of the way of live traffic.
//!
//! A low priority is not enough: a thread that has the core may keep it until the next tick, and
//! the kernel does the network's and the disk's part at its own priority. So while records arrive,
//! bulk work goes in small pieces and rests between them.
//!
//! Cores belong to the whole process, and so does the budget. Only a thread that has called
//! [`give_way`] ever rests, which none does in a simulation.

mod budget;
mod priority;

use std::cell::Cell;
use std::io::IoSlice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use budget::Budget;

/// About a tenth of a millisecond of copying.
const PIECE_BYTES: usize = 256 << 10;
/// Smaller pieces are gathered, since a rest has a cost of its own.
const MIN_BOOKED_BYTES: usize = PIECE_BYTES / 2;

static BUDGET: Mutex<Budget> = Mutex::new(Budget::UNLIMITED);
static LIVE_BYTES: AtomicU64 = AtomicU64::new(0);
static IS_PACED: AtomicBool = AtomicBool::new(false);
static RESTED_MICROS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static GIVES_WAY: Cell<bool> = const { Cell::new(false) };
    /// Set during bulk work.
    static UNBOOKED: Cell<Option<Unbooked>> = const { Cell::new(None) };
    static RESTED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

#[derive(Clone, Copy)]
struct Unbooked {
    bytes: usize,
    since_cpu: Duration,
}

impl Unbooked {
    fn nothing() -> Self {
        let since_cpu = clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default();
        Self { bytes: 0, since_cpu }
    }
}

/// How many cores' worth of time bulk work gets beside live traffic. `None` sets no limit.
pub fn set_share(cores: Option<f64>) {
    BUDGET.lock().set_share(cores);
}

/// Lowers this thread's priority, and lets it rest in [`at_leisure`].
pub fn give_way() {
    priority::lower();
    GIVES_WAY.set(true);
}

/// Like [`give_way`], for a thread that does nothing but bulk work.
pub fn give_way_always() {
    give_way();
    UNBOOKED.set(Some(Unbooked::nothing()));
}

/// Runs `job` as bulk work. It must hold no lock where it calls [`count`].
pub fn at_leisure<T>(job: impl FnOnce() -> T) -> T {
    let outer = UNBOOKED.replace(GIVES_WAY.get().then(Unbooked::nothing));
    let outcome = job();
    UNBOOKED.set(outer);
    outcome
}

/// Whether this thread is doing bulk work.
#[inline]
pub fn is_under_way() -> bool {
    UNBOOKED.get().is_some()
}

/// Whether it is, and has to rest.
#[inline]
pub fn is_paced() -> bool {
    is_under_way() && IS_PACED.load(Relaxed)
}

/// The most bytes to handle before the next [`count`].
#[inline]
pub fn piece() -> usize {
    if is_paced() { PIECE_BYTES } else { usize::MAX }
}

/// How many of `slices` fit whole into the next [`piece`].
#[inline]
pub fn slices_in_piece(slices: &[IoSlice<'_>]) -> usize {
    let mut room = piece();
    slices.iter().map_while(|it| room.checked_sub(it.len()).map(|left| room = left)).count()
}

/// Tells that so many bytes have been handled. In bulk work, that may block for a rest.
#[inline]
pub fn count(bytes: usize) {
    if let Some(unbooked) = UNBOOKED.get() {
        match unbooked.bytes.saturating_add(bytes) {
            MIN_BOOKED_BYTES.. => book(unbooked.since_cpu),
            bytes => UNBOOKED.set(Some(Unbooked { bytes, ..unbooked })),
        }
    }
}

/// Tells that so many bytes of new records have arrived.
#[inline]
pub fn count_live(bytes: usize) {
    LIVE_BYTES.fetch_add(bytes as u64, Relaxed);
}

/// A moment on a clock that stands still while this thread rests.
pub fn without_rests(now: Instant) -> Instant {
    now - RESTED.get()
}

/// The sum of all threads' rests.
pub fn rested() -> Duration {
    Duration::from_micros(RESTED_MICROS.load(Relaxed))
}

fn book(since_cpu: Duration) {
    let next = Unbooked::nothing();
    UNBOOKED.set(Some(next));
    let (worked, mut budget) = (next.since_cpu.saturating_sub(since_cpu), BUDGET.lock());
    let now = Instant::now();
    let rest = budget.book(now, worked, LIVE_BYTES.load(Relaxed));
    drop(budget);
    IS_PACED.store(rest.is_some(), Relaxed);
    if let Some(rest) = rest.filter(|rest| !rest.is_zero()) {
        std::thread::sleep(rest);
        let slept = now.elapsed();
        RESTED.set(RESTED.get() + slept);
        RESTED_MICROS.fetch_add(slept.as_micros() as u64, Relaxed);
    }
}
