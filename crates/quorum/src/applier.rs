//! Drives the owner's [`Machine`] for openraft.

use std::io;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::Mutex;

use crate::envelope::{seal, unseal};
use crate::format::Image;
use crate::raft::{Entry, LogId, Proposal, Snapshot, SnapshotMeta, StoredMembership, Types};
use crate::scope::Scope;
use crate::store::Store;
use crate::{Failure, Machine, MachineError};

pub(crate) struct Applier {
    /// Never locked: the mutex only supplies the `Sync` that openraft asks for.
    machine: Mutex<Box<dyn Machine>>,
    applied: SnapshotMeta,
    store: Store,
    scope: Scope,
}

impl Applier {
    /// Starts `machine` from the stored snapshot, if there is one.
    pub fn new(machine: Box<dyn Machine>, store: Store, scope: Scope) -> io::Result<Self> {
        let (machine, applied) = (Mutex::new(machine), SnapshotMeta::default());
        let mut applier = Self { machine, applied, store, scope };
        if let Some(snapshot) = applier.store.snapshot() {
            applier.restore(&snapshot.snapshot)?;
        }
        Ok(applier)
    }

    fn apply_entry(&mut self, entry: Entry) -> io::Result<bool> {
        self.applied.last_log_id = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Normal(Proposal(data)) => {
                return self.machine.get_mut().apply(&data).map_err(|error| self.fail(error));
            }
            EntryPayload::Membership(members) => {
                self.applied.last_membership = StoredMembership::new(Some(entry.log_id), members);
            }
            EntryPayload::Blank => {}
        }
        Ok(true)
    }

    fn restore(&mut self, sealed: &[u8]) -> io::Result<()> {
        let image: Image = unseal(sealed).map_err(|_| io::ErrorKind::InvalidData)?;
        self.machine.get_mut().restore(&image.state).map_err(|error| self.fail(error))?;
        self.applied = image.meta();
        Ok(())
    }

    fn fail(&self, error: MachineError) -> io::Error {
        self.scope.stop(Failure::Machine(error.to_string()));
        io::Error::other(error)
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = Bytes;
    type SnapshotBuilder = Capture;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, proposer)) = entries.try_next().await? {
            let accepted = self.apply_entry(entry)?;
            if let Some(proposer) = proposer {
                proposer.send(accepted);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Capture {
        let image = Image::new(&self.applied, self.machine.get_mut().snapshot().into());
        let snapshot = Snapshot { meta: self.applied.clone(), snapshot: seal(&image).into() };
        Capture { snapshot, store: self.store.clone() }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, sealed: Bytes) -> io::Result<()> {
        self.restore(&sealed)?;
        self.store.save_snapshot(Snapshot { meta: meta.clone(), snapshot: sealed }).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.store.snapshot())
    }
}

/// A snapshot that has been taken, and is saved while entries go on being applied.
pub(crate) struct Capture {
    snapshot: Snapshot,
    store: Store,
}

impl RaftSnapshotBuilder<Types> for Capture {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.store.save_snapshot(self.snapshot.clone()).await?;
        Ok(self.snapshot.clone())
    }
}
