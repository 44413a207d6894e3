//! The node's threads. Each has a runtime of its own, so no task ever moves between them.

use std::io;
use std::num::NonZero;
use std::thread;

use tokio::runtime::{Builder, Handle, Runtime};

const MAX_DEFAULT_NETWORK_THREADS: usize = 16;
const MAX_DISK_THREADS: usize = 128;

pub(super) struct Threads {
    pub network: Vec<Handle>,
    pub catch_up: Vec<Handle>,
    pub http: Handle,
}

impl Threads {
    /// Also returns the control runtime, for the calling thread to run. By default one core is left
    /// to it and to the kernel's writeback.
    pub fn start(network_threads: usize) -> io::Result<(Runtime, Self)> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let default = (cores - 1).clamp(1, MAX_DEFAULT_NETWORK_THREADS);
        let count = NonZero::new(network_threads).map_or(default, NonZero::get);
        let (network, catch_up) =
            (numbered("network", count)?, numbered("catch-up", count.div_ceil(2))?);
        Ok((runtime()?, Self { network, catch_up, http: spawn("http".to_owned())? }))
    }
}

fn numbered(kind: &str, count: usize) -> io::Result<Vec<Handle>> {
    (0..count).map(|index| spawn(format!("{kind}-{index}"))).collect()
}

/// Its blocking pool starts threads only when it is given jobs.
fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_DISK_THREADS)
        .thread_name("disk")
        .build()
}

pub(super) fn spawn(name: String) -> io::Result<Handle> {
    let runtime = runtime()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name(name)
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}
