//! Spreads the random runs over the cores.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::{Cluster, Failure, simulate};

/// Real time. A task that spins or locks itself up stops the simulated clock.
const MAX_RUN_TIME: Duration = Duration::from_mins(2);

/// The one seed in `SIM_SEED`, or else the first `SIM_SEEDS`, or else the first `default`.
pub fn wanted_seeds(default: u64) -> Range<u64> {
    let number = |name| {
        let text = std::env::var(name).ok()?;
        Some(text.parse::<u64>().unwrap_or_else(|_| panic!("{name} is {text:?}, not a number")))
    };
    number("SIM_SEED").map_or(0..number("SIM_SEEDS").unwrap_or(default), |seed| seed..seed + 1)
}

/// Runs `script` for each seed, and returns the failure of the lowest one that fails.
pub fn first_failure(
    seeds: Range<u64>,
    script: impl AsyncFn(&Arc<Cluster>) + Sync,
) -> Option<Failure> {
    let (next, end) = (AtomicU64::new(seeds.start), AtomicU64::new(seeds.end));
    let work = || {
        let take = || Some(next.fetch_add(1, Relaxed)).filter(|seed| *seed < end.load(Relaxed));
        let failure = std::iter::from_fn(take).find_map(|seed| run_watched(seed, &script).err())?;
        end.fetch_min(failure.seed, Relaxed);
        Some(failure)
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let failures = workers.into_iter().filter_map(|w| w.join().expect("runs catch panics"));
        failures.min_by_key(|failure| failure.seed)
    })
}

fn run_watched(seed: u64, script: impl AsyncFn(&Arc<Cluster>)) -> Result<u64, Failure> {
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(MAX_RUN_TIME) == Err(RecvTimeoutError::Timeout) {
            // A test's captured output would be lost in the exit.
            let complaint = format!("seed {seed} hangs; replay it with SIM_SEED={seed}\n");
            drop(std::io::Write::write_all(&mut std::io::stderr(), complaint.as_bytes()));
            std::process::exit(1);
        }
    });
    simulate(seed, script)
}
