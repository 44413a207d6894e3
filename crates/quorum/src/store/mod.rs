//! The member's durable state: a file of log records and a snapshot file, both mirrored in memory.
//!
//! openraft never waits for the disk. Each change is made in memory and queued, and one writer
//! syncs whatever is queued, in order. That holds for votes too, so **nothing may leave the node
//! before [`Store::vote_synced`]**; in return a stalled disk holds up no heartbeat, and a lone
//! voter's election shares one sync with its first entries.

mod adapter;
mod contents;
mod file;
mod recovery;
mod room;
mod snapshot;
mod verify;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use carril_disk::{Disk, DiskError, blocking, when_there_is_space};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::contents::{Contents, Record};
use self::file::LogFile;
use self::recovery::Recovered;
use self::room::Room;
pub use self::verify::{Verified, verify};
use self::writer::Batch;
use crate::format::Position;
use crate::raft::Snapshot;
use crate::scope::Scope;
use crate::{Failure, OpenError};

const LOG_FILE: &str = "log";
const SNAPSHOT_FILE: &str = "snapshot";

#[derive(Clone)]
pub(crate) struct Store(Arc<Shared>);

struct Shared {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    scope: Scope,
    state: Mutex<State>,
    /// Held by the disk job that uses the file, which may outlive the task that began it.
    file: Arc<tokio::sync::Mutex<LogFile>>,
    /// Held in the same way by the job that saves a snapshot.
    saving: Arc<tokio::sync::Mutex<()>>,
    queued: Notify,
    synced: Notify,
}

#[derive(Default)]
struct State {
    contents: Contents,
    snapshot: Option<Snapshot>,
    /// The commit position as openraft knows it. It joins `contents` with the next sync, and is
    /// not worth one of its own.
    committed: Option<Position>,
    batch: Batch,
    room: Room,
    /// Records are numbered as they are queued: the last one, the last synced, the last vote.
    queued: u64,
    synced: u64,
    voted: u64,
}

impl State {
    fn queue(&mut self, record: Record) {
        let frame = file::frame(&record);
        self.room.unwritten += frame.len();
        self.batch.frames.extend(frame);
        self.queued += 1;
        self.contents.apply(record);
    }

    fn queue_commit(&mut self) {
        if self.committed != self.contents.committed {
            self.queue(Record::Commit(self.committed));
        }
    }
}

impl Store {
    /// On a full disk this waits for the space that a new log needs.
    pub async fn open(disk: Arc<dyn Disk>, dir: PathBuf, scope: Scope) -> Result<Self, OpenError> {
        let recover = || {
            let (job_disk, dir) = (disk.clone(), dir.clone());
            blocking(&*disk, move || match recovery::recover(job_disk, &dir) {
                Err(OpenError::Disk(error)) => Err(error),
                outcome => Ok(outcome),
            })
        };
        let Recovered { file, contents, snapshot, repairs } =
            when_there_is_space(recover).await??;
        let (committed, room) = (contents.committed, Room::new(file.room()));
        let state = Mutex::new(State { contents, snapshot, committed, room, ..State::default() });
        let (file, saving) = (Arc::new(file.into()), Arc::default());
        let (queued, synced) = (Notify::new(), Notify::new());
        let store =
            Self(Arc::new(Shared { disk, dir, scope, state, file, saving, queued, synced }));
        store.change(|state| repairs.into_iter().for_each(|record| state.queue(record)));
        store.0.scope.spawn(store.clone().write_forever());
        Ok(store)
    }

    pub fn is_blank(&self) -> bool {
        let contents = &self.0.state.lock().contents;
        contents.vote.is_none() && contents.last().is_none()
    }

    pub fn last(&self) -> Option<Position> {
        self.0.state.lock().contents.last()
    }

    /// The size of the entries held in memory.
    pub fn log_bytes(&self) -> usize {
        self.0.state.lock().contents.bytes()
    }

    /// Waits until the current vote, and all that came before it, is on disk.
    pub async fn vote_synced(&self) {
        let number = self.0.state.lock().voted;
        self.synced_through(number).await;
    }

    /// Waits until everything so far is on disk.
    pub async fn sync(&self) {
        let number = self.change(|state| {
            state.queue_commit();
            state.queued
        });
        self.synced_through(number).await;
    }

    /// Waits for the disk jobs that have begun.
    pub async fn idle(&self) {
        drop(self.0.file.lock().await);
        drop(self.0.saving.lock().await);
    }

    async fn synced_through(&self, number: u64) {
        loop {
            let synced = self.0.synced.notified();
            if self.0.state.lock().synced >= number {
                return;
            }
            synced.await;
        }
    }

    /// Changes the state and wakes the writer.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let output = change(&mut self.0.state.lock());
        self.0.queued.notify_one();
        output
    }

    fn fail(&self, error: &DiskError) {
        self.0.scope.stop(Failure::Disk(error.to_string()));
    }
}

#[cfg(test)]
mod tests;
