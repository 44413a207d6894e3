//! One log's folder: the names in it, and what the log, its readers and its jobs all have to know.

use std::io::{ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use carril_disk::{Disk, DiskError, File, Naming, remove_if_present};
use carril_wire::Offset;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::checkpoint::Ledger;
use crate::{LogError, Store};

/// No log gets this far, and sums of offsets below it cannot overflow.
pub(crate) const MAX_OFFSET: Offset = Offset(1 << 62);

/// The files that make up a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Records,
    Index,
    IndexDraft,
    OpeningState,
    Aborts,
    /// Its name says that all earlier segments were trimmed.
    First,
}

impl Kind {
    pub(crate) const ALL: [Self; 6] = [
        Self::Records,
        Self::Index,
        Self::IndexDraft,
        Self::OpeningState,
        Self::Aborts,
        Self::First,
    ];

    /// Only `.log` is Kafka's, whose tools would misread the others under its names.
    fn extension(self) -> &'static str {
        ["log", "marks", "marks.tmp", "state", "aborts", "first"][self as usize]
    }

    pub(crate) fn name(self, base: Offset) -> String {
        format!("{:020}.{}", base.0, self.extension())
    }

    pub(crate) fn parse(name: &str) -> Option<(Offset, Self)> {
        let base = Offset(name.get(..20)?.parse().ok()?);
        let kind = Self::ALL.into_iter().find(|kind| kind.name(base) == name)?;
        Self::can_name(base).then_some((base, kind))
    }

    pub(crate) fn can_name(base: Offset) -> bool {
        (Offset(0)..=MAX_OFFSET).contains(&base)
    }
}

pub(crate) struct Folder {
    pub(crate) store: Store,
    pub(crate) path: PathBuf,
    /// Held by a sync from beginning to end.
    pub(crate) ledger: Mutex<Ledger>,
    pub(crate) has_checkpoint: AtomicBool,
    has_unsynced_names: AtomicBool,
    /// Read-held by whoever changes files, so that `close` can wait for them.
    gate: RwLock<()>,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    /// Rises when records are taken back. Older jobs and findings are void.
    generation: u64,
    damaged_from: Option<Offset>,
    failure: Option<Arc<DiskError>>,
    is_closed: bool,
}

impl Folder {
    pub(crate) fn new(store: Store, path: PathBuf) -> Self {
        Self {
            store,
            path,
            ledger: Mutex::default(),
            has_checkpoint: AtomicBool::new(false),
            // A process that crashed may have left some.
            has_unsynced_names: AtomicBool::new(true),
            gate: RwLock::default(),
            health: Mutex::default(),
        }
    }

    pub(crate) fn disk(&self) -> &dyn Disk {
        self.store.disk()
    }

    pub(crate) fn path_of(&self, base: Offset, kind: Kind) -> PathBuf {
        self.path.join(kind.name(base))
    }

    /// While the guard lives, the folder's path leads to this log's files.
    pub(crate) fn enter(&self) -> Result<RwLockReadGuard<'_, ()>, LogError> {
        let guard = self.gate.read_recursive();
        self.check_writable().map(|()| guard)
    }

    pub(crate) fn close(&self) {
        self.health.lock().is_closed = true;
        drop(self.gate.write());
    }

    pub(crate) fn check_open(&self) -> Result<(), LogError> {
        if self.health.lock().is_closed { Err(LogError::Closed) } else { Ok(()) }
    }

    pub(crate) fn check_writable(&self) -> Result<(), LogError> {
        match &*self.health.lock() {
            Health { is_closed: true, .. } => Err(LogError::Closed),
            Health { failure: Some(failure), .. } => Err(LogError::Failed(failure.clone())),
            _ => Ok(()),
        }
    }

    pub(crate) fn failure(&self) -> Option<Arc<DiskError>> {
        self.health.lock().failure.clone()
    }

    /// Ends all writing, for good.
    pub(crate) fn fail(&self, error: DiskError) -> LogError {
        tracing::error!(%error, "a log takes no more writes");
        LogError::Failed(self.health.lock().failure.get_or_insert(Arc::new(error)).clone())
    }

    pub(crate) fn generation(&self) -> u64 {
        self.health.lock().generation
    }

    /// Waits for a running sync, voids all jobs, and forgets damage at or past `healthy_from`.
    pub(crate) fn next_generation(&self, healthy_from: Offset) {
        let _no_sync_runs = self.ledger.lock();
        let mut health = self.health.lock();
        health.generation += 1;
        health.damaged_from.take_if(|offset| *offset >= healthy_from);
    }

    pub(crate) fn damaged_from(&self) -> Option<Offset> {
        self.health.lock().damaged_from
    }

    pub(crate) fn forget_damage_before(&self, offset: Offset) {
        self.health.lock().damaged_from.take_if(|damaged| *damaged < offset);
    }

    /// Takes note of `error` if it is damage to records that the log still has.
    pub(crate) fn report(&self, generation: u64, error: LogError) -> LogError {
        let LogError::Damaged { offset, .. } = error else { return error };
        let mut health = self.health.lock();
        if health.generation != generation {
            return LogError::Stale;
        }
        if health.damaged_from.is_none_or(|known| offset < known) {
            health.damaged_from = Some(offset);
            tracing::error!(%error, "stored records are damaged");
        }
        error
    }

    pub(crate) fn open_or_create(&self, path: &Path) -> Result<Arc<dyn File>, LogError> {
        let _inside = self.enter()?;
        let opened = match self.disk().open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.create(path),
            opened => opened,
        };
        Ok(opened.naming("create", path)?)
    }

    fn create(&self, path: &Path) -> std::io::Result<Arc<dyn File>> {
        match self.disk().create(path) {
            // An append and a checkpoint can both come to create the active segment.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.disk().open(path),
            created => created,
        }
        .inspect(|_| self.note_changed_names())
    }

    pub(crate) fn remove(&self, path: &Path) -> Result<(), LogError> {
        remove_if_present(self.disk(), path)?;
        self.note_changed_names();
        Ok(())
    }

    pub(crate) fn note_changed_names(&self) {
        self.has_unsynced_names.store(true, SeqCst);
    }

    /// Only for the holder of the ledger, or another could count on a sync that is still running.
    pub(crate) fn sync_names(&self) -> Result<(), LogError> {
        if !self.has_unsynced_names.swap(false, SeqCst) {
            return Ok(());
        }
        self.sync_dir(&self.path).inspect_err(|_| self.note_changed_names())
    }

    pub(crate) fn sync_dir(&self, dir: &Path) -> Result<(), LogError> {
        let synced = self.disk().sync_dir(dir).naming("sync", dir);
        synced
            .map_err(|error| if error.lacks_descriptor() { error.into() } else { self.fail(error) })
    }

    /// Overwrites the start of a file that can be written again as a whole, so that a lack of
    /// space is no lasting failure even when the sync reports it.
    pub(crate) fn overwrite(&self, path: &Path, bytes: &[u8]) -> Result<(), LogError> {
        let file = self.open_or_create(path)?;
        file.write_at(&[IoSlice::new(bytes)], 0).naming("write", path)?;
        let synced = file.sync().naming("sync", path);
        synced.map_err(|error| if error.is_full() { error.into() } else { self.fail(error) })
    }

    /// A new folder, named like this one, for bytes that are set aside.
    pub(crate) fn new_aside(&self) -> Result<PathBuf, LogError> {
        let aside = self.store.new_incident()?.join(self.path.file_name().unwrap_or_default());
        self.disk().create_dir(&aside).naming("create", &aside)?;
        Ok(aside)
    }
}
