//! The task that syncs queued records, all that are waiting with one sync.

use bytes::Bytes;
use carril_disk::{DiskError, blocking, when_there_is_space};
use openraft::storage::IOFlushed;
use parking_lot::Mutex;

use super::contents::Contents;
use super::file::LogFile;
use super::room::RESERVE;
use super::{State, Store};
use crate::raft::Types;

/// What the next sync will cover.
#[derive(Default)]
pub(super) struct Batch {
    pub frames: Vec<u8>,
    pub waiting: Vec<IOFlushed<Types>>,
    /// Entries were purged, so a new file would be smaller.
    pub has_purge: bool,
}

impl Store {
    pub(super) async fn write_forever(self) {
        loop {
            self.0.queued.notified().await;
            if let Err(error) = self.write_batch().await {
                return self.fail(&error);
            }
        }
    }

    async fn write_batch(&self) -> Result<(), DiskError> {
        let Some((batch, number, trimmed)) = self.take_batch() else { return Ok(()) };
        let frames = Bytes::from(batch.frames);
        when_there_is_space(|| self.append_frames(frames.clone())).await?;
        self.0.state.lock().synced = number;
        self.0.synced.notify_waiters();
        batch.waiting.into_iter().for_each(|append| append.io_completed(Ok(())));
        let Some(contents) = trimmed else { return Ok(()) };
        self.with_file(move |file, state| {
            let room = state.lock().room.spoken_for() + RESERVE;
            file.rewrite(&contents, room)
        })
        .await
    }

    /// The batch, the number of its last record and, if it purges, the contents as of that record.
    fn take_batch(&self) -> Option<(Batch, u64, Option<Contents>)> {
        let mut state = self.0.state.lock();
        if state.batch.frames.is_empty() && state.batch.waiting.is_empty() {
            return None;
        }
        state.queue_commit();
        let trimmed = state.batch.has_purge.then(|| state.contents.clone());
        Some((std::mem::take(&mut state.batch), state.queued, trimmed))
    }

    async fn append_frames(&self, frames: Bytes) -> Result<(), DiskError> {
        self.with_file(move |file, state| {
            file.append(&frames)?;
            let room = &mut state.lock().room;
            room.unwritten -= frames.len();
            room.in_file = file.room();
            Ok(())
        })
        .await
    }

    /// Runs `job` on the log file, off the network threads.
    pub(super) async fn with_file<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut LogFile, &Mutex<State>) -> T + Send + 'static,
    ) -> T {
        let (mut file, shared) = (self.0.file.clone().lock_owned().await, self.0.clone());
        blocking(&*self.0.disk, move || {
            let output = job(&mut file, &shared.state);
            shared.state.lock().room.in_file = file.room();
            output
        })
        .await
    }
}
