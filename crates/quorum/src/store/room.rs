//! Rations the log file's reserved space, so that a full disk does not stop the quorum.
//!
//! When the file cannot grow, large entries are refused at once. Small ones, such as the deletions
//! that free space, may use the reserve down to a floor, which is kept for elections.

use super::Store;
use crate::format::ITEM_OVERHEAD;

/// The room that the log file keeps ahead of its records.
pub(super) const RESERVE: usize = 256 << 10;
/// Enough for some two hundred elections.
const FLOOR: usize = 32 << 10;
/// The largest proposal that may use the reserve.
const SMALL_ENTRY: usize = 2 << 10;

/// In bytes.
#[derive(Default)]
pub(super) struct Room {
    /// What the file had left after the last disk job.
    pub in_file: usize,
    /// Queued records.
    pub unwritten: usize,
    /// Admitted entries.
    pub promised: usize,
}

impl Room {
    pub fn new(in_file: usize) -> Self {
        Self { in_file, ..Self::default() }
    }

    pub fn spoken_for(&self) -> usize {
        self.unwritten + self.promised
    }
}

/// Room that is set aside until this is dropped.
pub(crate) struct Promise<'a> {
    store: &'a Store,
    bytes: usize,
}

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        self.store.0.state.lock().room.promised -= self.bytes;
    }
}

impl Store {
    /// Sets aside room for a proposal of `bytes`, unless the disk is too full.
    pub async fn admit(&self, bytes: usize) -> Option<Promise<'_>> {
        let keep = if bytes <= SMALL_ENTRY { FLOOR } else { RESERVE };
        self.set_aside(bytes + ITEM_OVERHEAD, keep).await
    }

    /// The same for entries from the leader. A heartbeat has none, and always passes.
    pub async fn admit_replica(&self, bytes: usize) -> Option<Promise<'_>> {
        match bytes {
            0 => Some(Promise { store: self, bytes }),
            _ => self.set_aside(bytes, FLOOR).await,
        }
    }

    async fn set_aside(&self, bytes: usize, keep: usize) -> Option<Promise<'_>> {
        loop {
            if let Some(promise) = self.promise(bytes, keep) {
                return Some(promise);
            }
            // Others may take the room that was made, but only a full disk is a reason to refuse.
            let grown = self.with_file(move |file, state| {
                let wanted = state.lock().room.spoken_for() + bytes + keep;
                file.reserve(wanted).map(|()| file.room() >= wanted)
            });
            if !grown.await.inspect_err(|error| self.fail(error)).ok()? {
                return None;
            }
        }
    }

    fn promise(&self, bytes: usize, keep: usize) -> Option<Promise<'_>> {
        let room = &mut self.0.state.lock().room;
        if room.spoken_for() + bytes + keep > room.in_file {
            return None;
        }
        room.promised += bytes;
        Some(Promise { store: self, bytes })
    }
}
