//! Keeps the latest snapshot.

use std::io;

use carril_disk::{DiskError, blocking, remove_if_present, replace_file, when_there_is_space};

use super::{SNAPSHOT_FILE, Shared, Store};
use crate::raft::Snapshot;

impl Store {
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.0.state.lock().snapshot.clone()
    }

    /// Saves `snapshot` unless a later one is there. On a full disk this waits for space.
    pub async fn save_snapshot(&self, snapshot: Snapshot) -> io::Result<()> {
        // A crash must not leave a snapshot from a term that the vote on disk has not reached.
        self.sync().await;
        let saved = when_there_is_space(|| self.try_to_save(snapshot.clone())).await;
        saved.inspect_err(|error| self.fail(error)).map_err(io::Error::other)
    }

    async fn try_to_save(&self, snapshot: Snapshot) -> Result<(), DiskError> {
        let (turn, shared) = (self.0.saving.clone().lock_owned().await, self.0.clone());
        blocking(&*self.0.disk, move || {
            let _turn = turn;
            save(&shared, snapshot)
        })
        .await
    }
}

fn save(shared: &Shared, snapshot: Snapshot) -> Result<(), DiskError> {
    let saved = shared.state.lock().snapshot.as_ref().and_then(|saved| saved.meta.last_log_id);
    if saved > snapshot.meta.last_log_id {
        return Ok(());
    }
    let path = shared.dir.join(SNAPSHOT_FILE);
    let written = replace_file(&*shared.disk, &path, &snapshot.snapshot);
    if written.as_ref().is_err_and(DiskError::awaits_space) {
        remove_if_present(&*shared.disk, &path.with_added_extension("tmp"))?;
    }
    written.map(|()| shared.state.lock().snapshot = Some(snapshot))
}
