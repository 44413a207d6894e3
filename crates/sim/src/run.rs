//! One run: a script and the audit, on a runtime whose clock moves only while all tasks wait.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tracing::Level;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::trace::{self, Violation};
use crate::{Cluster, Invariant};

/// A run that broke an invariant.
pub struct Failure {
    pub seed: u64,
    violation: Violation,
}

/// Runs `script` on an empty cluster, and returns the hash of all that happened. With `SIM_TRACE`
/// set, it prints the faults, the metadata changes, the clients' outcomes and the brokers' logs.
pub fn simulate(seed: u64, script: impl AsyncFnOnce(&Arc<Cluster>)) -> Result<u64, Failure> {
    let _printing = std::env::var_os("SIM_TRACE").map(|_| print_trace());
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().expect("it needs no resources");
    let story = runtime.block_on(async {
        trace::begin();
        let cluster = Cluster::new(seed);
        let work = async {
            tokio::select! {
                biased;
                () = cluster.audit_until_violation() => {}
                () = script(&cluster) => cluster.audit(),
            }
        };
        // The panic is in the story.
        drop(AssertUnwindSafe(work).catch_unwind().await);
        let story = trace::end();
        cluster.machines().iter().for_each(|machine| machine.kill());
        story
    });
    let hash = trace::digest(&story);
    story.violation.map_or(Ok(hash), |violation| Err(Failure { seed, violation }))
}

impl Failure {
    pub fn invariant(&self) -> Invariant {
        self.violation.invariant
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Violation { at, invariant, detail } = &self.violation;
        write!(f, "seed {} broke {invariant:?} after {at:?}: {detail}", self.seed)
    }
}

fn print_trace() -> DefaultGuard {
    let timer: fn(&mut Writer<'_>) -> fmt::Result =
        |out| write!(out, "{:8.3}", trace::elapsed().as_secs_f64());
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_timer(timer);
    let targets = Targets::new().with_targets([("sim", Level::INFO), ("carril", Level::DEBUG)]);
    let printer = tracing_subscriber::registry().with(lines.with_test_writer()).with(targets);
    tracing::subscriber::set_default(printer)
}
