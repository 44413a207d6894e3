//! Partitions that need attention at some time. One that is not on it costs nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use carril_wire::{PartitionId, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Replica;
use crate::clock::Clock;

#[derive(Default)]
pub(crate) struct Agenda {
    entries: Mutex<Entries>,
    earlier: Notify,
}

#[derive(Default)]
struct Entries {
    by_time: BTreeSet<(Timestamp, PartitionId)>,
    by_partition: BTreeMap<PartitionId, (Timestamp, Weak<Replica>)>,
}

/// A partition's own note of its entry, which spares every append the agenda's lock.
#[derive(Default)]
pub(crate) struct Booking(Option<Timestamp>);

impl Agenda {
    /// Has the partition come up at `time`, unless it comes up sooner anyway. Whoever attends to it
    /// then resets its booking.
    pub fn book(&self, replica: &Arc<Replica>, booking: &mut Booking, time: Timestamp) {
        if booking.0.is_some_and(|booked| booked <= time) {
            return;
        }
        booking.0 = Some(time);
        let (id, mut entries) = (replica.id(), self.entries.lock());
        entries.remove(id);
        entries.by_partition.insert(id, (time, Arc::downgrade(replica)));
        entries.by_time.insert((time, id));
        if entries.by_time.first() == Some(&(time, id)) {
            self.earlier.notify_one();
        }
    }

    pub fn cancel(&self, id: PartitionId) {
        self.entries.lock().remove(id);
    }

    /// Waits for the next partition that is due, and takes it off.
    pub async fn next(&self, clock: &Clock) -> Weak<Replica> {
        loop {
            match self.take_due(clock.steady()) {
                Ok(replica) => return replica,
                Err(next) => tokio::select! {
                    biased;
                    () = self.earlier.notified() => {}
                    () = clock.sleep_until(next) => {}
                },
            }
        }
    }

    fn take_due(&self, now: Timestamp) -> Result<Weak<Replica>, Option<Timestamp>> {
        let mut entries = self.entries.lock();
        let (time, id) = *entries.by_time.first().ok_or(None)?;
        if time > now {
            return Err(Some(time));
        }
        Ok(entries.remove(id).unwrap_or_default())
    }
}

impl Entries {
    fn remove(&mut self, id: PartitionId) -> Option<Weak<Replica>> {
        let (time, replica) = self.by_partition.remove(&id)?;
        self.by_time.remove(&(time, id));
        Some(replica)
    }
}
