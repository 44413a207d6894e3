//! What the node needs from the operating system beyond files and sockets.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use carril_wire::Timestamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::ServeError;

/// In the data directory. A running node holds it.
pub const LOCK_FILE: &str = ".lock";
/// Stands in where the system sets no limit on descriptors.
const MANY_DESCRIPTORS: u64 = 1 << 20;
const MAX_SPARE_DESCRIPTORS: usize = 1024;

/// Creates the directory if it is missing. The lock lasts as long as the file, or the process.
pub(super) fn lock_data_dir(path: &Path) -> Result<File, ServeError> {
    let unusable = |cause| ServeError::DataDir { path: path.to_owned(), cause };
    let lock =
        create_durably(path).and_then(|()| File::create(path.join(LOCK_FILE))).map_err(unusable)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(ServeError::Locked(path.to_owned())),
        Err(TryLockError::Error(cause)) => Err(unusable(cause)),
    }
}

fn create_durably(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::create_dir_all(&path)?;
    missing
        .iter()
        .filter_map(|folder| folder.parent())
        .try_for_each(|parent| File::open(parent)?.sync_all())
}

/// How the process's descriptors are shared, so that clients cannot take those that the logs, the
/// quorum and the peers need.
pub(super) struct Descriptors {
    pub logs: usize,
    pub clients: usize,
}

impl Descriptors {
    /// Takes as many as the system grants.
    pub fn claim() -> Self {
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        let granted = getrlimit(Resource::Nofile).current.unwrap_or(MANY_DESCRIPTORS);
        let all = granted.min(MANY_DESCRIPTORS) as usize;
        let (logs, spare) = (all / 4, (all / 4).min(MAX_SPARE_DESCRIPTORS));
        Self { logs, clients: all - logs - spare }
    }
}

/// A broken invariant stops the process in every build, so that no task goes on without another.
pub(super) fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

pub(super) fn wall_clock() -> Timestamp {
    Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The standard library keys its hashers from the system's randomness.
pub(super) fn random_seed() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

/// The signals that ask for a clean stop.
pub(super) struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    /// Only this cuts a stop short: SIGTERM often comes twice, to a process group and from a parent.
    pub async fn interrupted(&mut self) {
        self.interrupt.recv().await;
    }

    /// The name of the next one.
    pub async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
        }
    }
}
