//! The node's threads. Each has a runtime of its own, so no task ever moves between them.

use std::io;
use std::num::NonZero;
use std::thread;
use std::time::Duration;

use carril_bulk::{give_way, give_way_always};
use tokio::runtime::{Builder, Handle, Runtime};

const MAX_DEFAULT_NETWORK_THREADS: usize = 16;
const MAX_DISK_THREADS: usize = 128;
/// Jobs go to idle threads in turn, so a longer wait would keep all those of the largest burst, each
/// with its cache of freed memory.
const DISK_THREAD_IDLE: Duration = Duration::from_millis(250);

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
        catch_up.iter().for_each(|thread| drop(thread.spawn(async { give_way_always() })));
        Ok((builder().build()?, Self { network, catch_up, http: spawn("http".to_owned())? }))
    }

    /// With the main thread, and without the `disk` threads.
    pub fn count(&self) -> usize {
        self.network.len() + self.catch_up.len() + 2
    }
}

fn numbered(kind: &str, count: usize) -> io::Result<Vec<Handle>> {
    (0..count).map(|index| spawn(format!("{kind}-{index}"))).collect()
}

/// Its blocking pool starts threads only when it is given jobs.
fn builder() -> Builder {
    let mut builder = Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(MAX_DISK_THREADS).thread_name("disk");
    builder.thread_keep_alive(DISK_THREAD_IDLE);
    builder
}

/// The threads of its blocking pool give way to others, as those of the control runtime do not.
pub(super) fn spawn(name: String) -> io::Result<Handle> {
    let runtime = builder().on_thread_start(give_way).build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name(name)
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}
